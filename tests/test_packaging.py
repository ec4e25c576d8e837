import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_the_wheel_holds_every_file_of_every_package(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        str(file.relative_to(package.parent))
        for package in (ROOT / "takt", *(found.parent for found in ROOT.glob("*/takt_*/__init__.py")))
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    } | {f"takt_perf/analyzer/shipped/{file.name}" for file in (ROOT / "perf/analyzer").iterdir()}


def test_the_lock_fits_the_ranges():
    lines = [
        line for line in (ROOT / "requirements.lock").read_text().splitlines() if not line.startswith("#")
    ]
    pins = dict(line.split("==") for line in lines)

    def wanted(texts):
        for requirement in map(Requirement, texts):
            if requirement.name != PROJECT["project"]["name"]:
                yield requirement
                continue
            for extra in requirement.extras:
                yield from wanted(PROJECT["project"]["optional-dependencies"][extra])

    texts = [*PROJECT["project"]["dependencies"], *PROJECT["dependency-groups"]["dev"], "takt-translate[all]"]
    unmet = [
        str(need)
        for need in wanted(texts)
        if not (pin := pins.get(canonicalize_name(need.name))) or pin not in need.specifier
    ]
    assert not unmet, "run `make lock`"
    assert [name for name in pins if name.startswith(("nvidia", "cuda"))] == ["nvidia-pytriton"]
