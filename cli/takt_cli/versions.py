"""Which versions a worker should have loaded, from what front tiers ask and what it has served before."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from takt import catalog
from takt.control import Holding, Report, Request, Wanted
from takt.errors import TaktError

KEEP_S = 4.0
"""How long a version stays loaded after any front tier has last named it."""


class _Remembered(msgspec.Struct):
    serving: dict[str, int]
    format: Literal[1] = 1


@dataclass
class _Model:
    serving: int | None = None
    """The version that the worker does not give up before another has taken its place."""
    wanted: Wanted = field(default_factory=Wanted)
    loaded: set[int] = field(default_factory=set)
    failed: dict[int, str] = field(default_factory=dict)
    missing: set[int] = field(default_factory=set)
    named: dict[int, float] = field(default_factory=dict)

    @property
    def asked(self) -> set[int]:
        return {version for version in (self.wanted.stable, self.wanted.canary) if version is not None}


class Versions:
    def __init__(self, repository: Path, file: Path, clock: Callable[[], float]) -> None:
        self._repository = repository
        self._file = file
        self._clock = clock
        self._remembered = _read(file)
        self._models: defaultdict[str, _Model] = defaultdict(_Model)
        for name in catalog.exported_models(repository):
            on_disk = self._on_disk(name)
            last = self._remembered.get(name)
            self._models[name].serving = last if last in on_disk else on_disk[-1]

    def restart(self) -> dict[str, int]:
        """What a new Triton starts with. A canary comes later, so that it cannot spoil the start."""
        for model in self._models.values():
            model.loaded = set() if model.serving is None else {model.serving}
        return {name: model.serving for name, model in self._models.items() if model.serving is not None}

    def step_back(self, name: str) -> int | None:
        """Falls back to the version before one that cannot start, if there is any."""
        model = self._models.get(name)
        older = [version for version in self._on_disk(name) if model and version < (model.serving or 0)]
        if model and older:
            model.serving = older[-1]
        return max(older, default=None)

    def ask(self, request: Request) -> Report:
        exported = set(catalog.exported_models(self._repository))
        return Report(
            {name: self._ask(name, wanted) for name, wanted in request.models.items() if name in exported}
        )

    def changes(self) -> dict[str, set[int]]:
        """For each model that is not as it should be, the versions to have next: one new at most."""
        changes = {}
        for name, model in self._models.items():
            recent = {v for v, when in model.named.items() if self._clock() - when < KEEP_S}
            keep = model.loaded & (model.asked | recent | {model.serving}) - model.failed.keys()
            add = sorted(model.asked - model.loaded - model.missing - model.failed.keys())[:1]
            if (versions := keep if keep != model.loaded else keep.union(add)) != model.loaded:
                changes[name] = versions
        return changes

    def loaded(self, name: str) -> set[int]:
        return self._models[name].loaded

    def running(self) -> list[tuple[str, int]]:
        return [(name, v) for name, model in self._models.items() for v in model.loaded - model.failed.keys()]

    def is_serving(self, name: str, version: int) -> bool:
        return self._models[name].serving == version

    def note_loaded(self, name: str, versions: set[int]) -> None:
        self._models[name].loaded = versions

    def note_failed(self, name: str, version: int, why: str) -> None:
        self._models[name].failed[version] = why

    def settle(self) -> None:
        """Makes each stable version that has been loaded the one to start with. Raises `OSError`."""
        stable = {
            name: version
            for name, model in self._models.items()
            if (version := model.wanted.stable) is not None and version in model.loaded - model.failed.keys()
        }
        for name, version in stable.items():
            self._models[name].serving = version
        if not stable.items() <= self._remembered.items():
            self._remembered |= stable
            draft = self._file.with_suffix(f".{os.getpid()}")
            draft.write_bytes(msgspec.json.encode(_Remembered(self._remembered)))
            draft.replace(self._file)

    def _ask(self, name: str, wanted: Wanted) -> Holding:
        model, on_disk = self._models[name], self._on_disk(name)
        named = {wanted.stable, wanted.canary, *wanted.busy}
        if wanted.stable is not None and wanted.revision > model.wanted.revision:
            # One that is still loaded has a dead process, and must be unloaded before it can be tried again.
            model.failed = {v: why for v, why in model.failed.items() if v in model.loaded}
            model.wanted, named = wanted, named | model.loaded
        model.named |= dict.fromkeys(model.loaded & named, self._clock())
        # Not kept among the failures, so that a version whose files come late is loaded then.
        model.missing = model.asked - model.loaded - set(on_disk)
        failed = model.failed | dict.fromkeys(model.missing, "it is not in the repository")
        return Holding(model.wanted.revision, on_disk, sorted(model.loaded), failed)

    def _on_disk(self, name: str) -> list[int]:
        return catalog.versions(self._repository / name)


def _read(file: Path) -> dict[str, int]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Remembered).serving
    except FileNotFoundError:
        return {}
    except (OSError, msgspec.DecodeError) as error:
        raise TaktError(f"cannot read {file} ({error}); without it, the newest versions start") from error
