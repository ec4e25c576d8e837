"""The worker to measure: one that is running already, or a local one that is started for the purpose."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import tritonclient.grpc as triton

from takt import catalog, control
from takt.errors import TaktError
from takt.model_config import ModelConfig
from takt_perf import processes
from takt_perf.bench.isolated import peak_mb
from takt_perf.processes import Started
from takt_worker import clock
from takt_worker.manifest import Manifest

_ASK_S = 5
_CONFIG = "config.pbtxt"


@dataclass(frozen=True)
class Target:
    address: str
    config: ModelConfig
    checkpoint: str | None = None
    started: Started | None = None

    @property
    def is_clock(self) -> bool:
        return self.config.engine == clock.NAME

    def peak_mb(self) -> float | None:
        """Of Triton and its models' processes. Pages that they share count twice."""
        return sum(peak_mb(child.pid) for child in self.started.descendants()) if self.started else None


def running(address: str, model: str) -> Target:
    try:
        with triton.InferenceServerClient(address, channel_args=[("grpc.enable_http_proxy", 0)]) as client:
            statistics = client.get_inference_statistics(client_timeout=_ASK_S).model_stats
            loaded = sorted({each.name for each in statistics} - {control.MODEL})
            if model not in loaded:
                raise TaktError(f"the worker at {address} has no model {model}, only: {', '.join(loaded)}")
            parameters = client.get_model_config(model, client_timeout=_ASK_S).config.parameters
    except triton.InferenceServerException as error:
        raise TaktError(f"no worker answers at {address}: {error.message()}") from error
    values = {key: value.string_value for key, value in parameters.items()}
    return Target(address, ModelConfig.from_parameters(model, values))


@contextmanager
def local(
    model: str, slots: int, repository: Path, scratch: Path, progress: Callable[[str], None]
) -> Iterator[Target]:
    """Serves this model alone, with these slots, whatever its entry says."""
    checkpoint = None
    arguments: tuple[object, ...] = ("--clock", slots)
    if model != clock.NAME:
        version = _latest_version(repository / model, scratch, progress)
        checkpoint = Manifest.read(version / catalog.WEIGHTS).checkpoint
        _link(version, scratch / "repository" / model, slots)
        arguments = ("--repository", scratch / "repository")
    progress(f"Starting a worker for {model} with {slots} slots")
    with processes.start("worker", *arguments, home=scratch / "worker") as started:
        address = started.grpc()
        yield Target(address, running(address, model).config, checkpoint, started)


def _latest_version(entry: Path, scratch: Path, progress: Callable[[str], None]) -> Path:
    if entry.name == catalog.STARTER_MODEL and not catalog.versions(entry):
        progress(f"Exporting {catalog.STARTER_CHECKPOINT} to {entry.parent}")
        processes.run("export", catalog.STARTER_CHECKPOINT, "--repository", entry.parent, home=scratch)
    if not (versions := catalog.versions(entry)):
        raise TaktError(
            f"{entry.parent} has no model {entry.name}: run takt export CHECKPOINT --name {entry.name},"
            " or name a running worker with --triton"
        )
    return entry / str(versions[-1])


def _link(version: Path, entry: Path, slots: int) -> None:
    try:
        text = (version.parent / _CONFIG).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TaktError(f"cannot read {error.filename}: {error.strerror}") from error
    parameters = re.findall(r'key:\s*"(\w+)"\s*value\s*:?\s*\{\s*string_value:\s*"([^"]*)"', text)
    config = ModelConfig.from_parameters(entry.name, dict(parameters))
    if config.slots != slots:
        text = msgspec.structs.replace(config, slots=slots).render()
    (entry / version.name).mkdir(parents=True)
    (entry / _CONFIG).write_text(text, encoding="utf-8")
    for name in ("model.py", catalog.WEIGHTS):
        (entry / version.name / name).symlink_to((version / name).absolute())
