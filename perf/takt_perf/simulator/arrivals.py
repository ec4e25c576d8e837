"""When sentences arrive, and how long they are."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

MAX_TOKENS = 512
SPREAD = 0.45
"""The standard deviation of the logarithm of a sentence's length, about that of news prose."""


class Arrival(NamedTuple):
    at_s: float
    tokens: int


def steady(rate_per_s: float, seconds: float, chance: Random) -> list[float]:
    """Independent callers: a Poisson process."""
    times, now = [], 0.0
    while (now := now + chance.expovariate(rate_per_s)) < seconds:
        times.append(now)
    return times


def bursty(
    rate_per_s: float, seconds: float, chance: Random, *, factor: float, burst_s: float
) -> list[float]:
    """The same mean rate, all of it in bursts of `burst_s` that run at `factor` times that rate."""
    packed = steady(rate_per_s * factor, seconds / factor, chance)
    return [time + time // burst_s * burst_s * (factor - 1) for time in packed]


def with_lengths(
    times: Sequence[float],
    chance: Random,
    *,
    mean_tokens: float,
    long_share: float = 0.0,
    long_factor: float = 10.0,
) -> list[Arrival]:
    """Ordinary sentences average `mean_tokens`, and `long_share` of all are `long_factor` times as long."""

    def tokens() -> int:
        ordinary = chance.lognormvariate(math.log(mean_tokens) - SPREAD**2 / 2, SPREAD)
        return min(MAX_TOKENS, max(3, round(ordinary * (long_factor if chance.random() < long_share else 1))))

    return [Arrival(time, tokens()) for time in times]
