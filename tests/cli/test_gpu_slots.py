import json

import pytest

from takt.errors import TaktError
from takt_cli import gpu
from tests import processes

T5_SMALL = {"model_type": "t5", "d_model": 512, "d_kv": 64, "d_ff": 2048, "num_heads": 8, "num_layers": 6}


def test_slots_fill_half_of_the_device_up_to_a_cap(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({**T5_SMALL, "vocab_size": 32128}))
    # 2 GB, less 1 GB of working space and 0.121 GB of weights, in slots of 12.7 MB.
    assert gpu.slots(tmp_path, 4) == 69
    assert gpu.slots(tmp_path, 80) == gpu.MOST_SLOTS
    with pytest.raises(TaktError, match=r"needs 1\.1 GB"):
        gpu.slots(tmp_path, 2)


def test_memory_is_that_of_the_smallest_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 81559; echo 23028\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert gpu.memory_gb() == pytest.approx(24.15, abs=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--device=cuda"], "give --device-gb or --slots"), (["--device-gb=24"], "--device cuda or tensorrt")],
)
def test_slots_that_cannot_be_told_are_refused_before_any_download(options, cause, tmp_path):
    done = processes.takt("export", "a/b", *options, env={"PATH": tmp_path, "TAKT_HOME": tmp_path})
    assert done.returncode and cause in done.stderr and "Fetching" not in done.stderr
