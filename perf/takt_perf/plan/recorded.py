"""Arrivals from a file of times."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from takt.errors import TaktError
from takt_perf.plan import files

_MOST_BYTES = 50_000_000
_LATEST_S = 1e11
"""As seconds since 1970, the year 5138."""


def read(path: Path) -> list[float]:
    """Seconds from the first arrival, in order. A line has seconds or an ISO 8601 time, under one heading."""
    times: list[float] = []
    per_s, headed = 1, False
    for number, line in enumerate(files.text(path, "the arrivals file", _MOST_BYTES).splitlines(), 1):
        cell = line.partition("# ")[0].strip().strip("\"',;\t ")
        if not cell:
            continue
        time = _seconds(cell, per_s)
        if time is None and not (times or headed) and cell[0].isalpha():
            headed = True
            per_s = 1000 if re.search(r"(\b|_)(ms|millis\w*)\b", cell.lower()) else 1
        elif time is None or not math.isfinite(time):
            raise TaktError(
                f"{path}, line {number}: {cell[:40]!r} is not a time. "
                "Give one a line, as seconds (12.5) or as ISO 8601 (2026-01-31T09:00:12.5)"
            )
        elif abs(time) > _LATEST_S:
            raise TaktError(
                f"{path}, line {number}: {cell[:40]} is too large for seconds; head the file 'ms'"
            )
        else:
            times.append(time)
    if len(times) < 2 or min(times) == max(times):
        raise TaktError(f"{path} needs at least two different times")
    if len(set(times)) < len(times) and all(time.is_integer() for time in times):
        # A log in whole seconds would otherwise pass for one burst a second.
        chance = Random(0)
        times = [time + chance.random() for time in sorted(times)]
    first = min(times)
    return sorted(time - first for time in times)


def replay(times: list[float], rate_per_s: float, count: int, chance: Random) -> list[float]:
    """The busiest `count` arrivals of a recording whose mean rate is brought to `rate_per_s`.

    A few workers see a random share of a faster recording. A slower one is sped up.
    """
    share = rate_per_s * times[-1] / (len(times) - 1)
    kept = [time / max(1.0, share) for time in times if chance.random() < share]
    count = min(count, len(kept))
    if not count:
        return []
    start = min(range(len(kept) - count + 1), key=lambda first: kept[first + count - 1] - kept[first])
    return [time - kept[start] for time in kept[start : start + count]]


def _seconds(cell: str, per_s: int) -> float | None:
    try:
        return float(cell) / per_s
    except ValueError:
        try:
            moment = datetime.fromisoformat(cell.upper())
        except ValueError:
            return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
