"""Reads a plan."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from takt_perf.plan.schema import Plan


def read(path: Path, overrides: Sequence[str] = ()) -> Plan:
    """Each override is `key=value`, such as `models.clock.slots=16`."""
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    for override in overrides:
        key, _, text = override.partition("=")
        *outer, last = key.split(".")
        inner = table
        for name in outer:
            inner = inner.setdefault(name, {})
        inner[last] = text
    return msgspec.convert(table, Plan, strict=False)
