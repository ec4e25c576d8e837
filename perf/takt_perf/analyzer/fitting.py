"""Fits a worker's costs to its runs, each of which is one equation in the times of `Costs`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from statistics import median

import numpy as np

from takt_perf.analyzer.calls import Call, steady_part
from takt_perf.simulator.arrivals import MAX_TOKENS
from takt_perf.simulator.costs import Costs

_LEAST_STEP_S = 1e-6


@dataclass
class Samples:
    slots: int
    mix: list[list[Call]] = field(default_factory=list)
    """Runs with full slots on the sentences as they are."""
    bands: list[list[Call]] = field(default_factory=list)
    """Such runs on shorter or longer ones. They tell what attention costs."""
    lone: list[list[Call]] = field(default_factory=list)
    """Runs of one call at a time. They tell a step's fixed cost from that of its rows."""
    cut: list[list[Call]] = field(default_factory=list)
    """The same with one token of output. They tell encoding from decoding."""

    def capacity_per_s(self) -> float:
        return median(capacity_per_s(run, self.slots) for run in self.mix)

    def lengths(self) -> list[int]:
        return [call.stats.source_tokens for run in self.mix for call in run]

    def transit_s(self) -> float:
        calls = (call for run in self.lone for call in run)
        return max(0, median(call.latency_s - call.running_s - call.stats.waiting_us / 1e6 for call in calls))


def capacity_per_s(saturated: Sequence[Call], slots: int) -> float:
    span_s, shares = steady_part(saturated, slots)
    return sum(shares) / span_s


def fixed_round(samples: Samples) -> Costs:
    """For the clock, whose round is the same for any rows."""
    round_s = samples.slots / samples.capacity_per_s()
    return Costs(step_s=round_s, tokens_per_step=MAX_TOKENS, transit_s=samples.transit_s())


def fit(samples: Samples) -> Costs:
    crews = _crews(samples)
    equations = []
    for run in samples.mix + samples.bands:
        span_s, shares = steady_part(run, samples.slots)
        equations.append(np.array(shares) @ _work(run, samples.slots / crews) / (crews * span_s))
    for run in samples.lone + samples.cut:
        equations.append(_work(run, 1).sum(axis=0) / sum(call.running_s for call in run))
    step_s, row_s, attention_s, encode_s = _solve(np.array(equations))
    outputs = sum(call.stats.output_tokens for run in samples.mix for call in run)
    return Costs(
        step_s=max(step_s, _LEAST_STEP_S),
        row_s=row_s,
        attention_s=attention_s,
        encode_s=encode_s,
        output_ratio=max(1, outputs) / sum(samples.lengths()),
        crews=crews,
        transit_s=samples.transit_s(),
    )


def _work(run: Sequence[Call], rows_per_step: float) -> "np.ndarray[tuple[int, int], np.dtype[np.float64]]":
    """For each call: steps, steps of a row, source tokens attended to, and source tokens encoded."""
    sizes = ((call.stats.source_tokens, max(1, call.stats.output_tokens)) for call in run)
    return np.array([(steps / rows_per_step, steps, steps * tokens, tokens) for tokens, steps in sizes])


def _solve(equations: "np.ndarray[tuple[int, int], np.dtype[np.float64]]") -> list[float]:
    """The times, none negative, that bring every row nearest to 1. With four, trying all subsets is quick."""
    count, unknowns = equations.shape
    candidates = []
    for size in range(1, unknowns + 1):
        for used in map(list, combinations(range(unknowns), size)):
            times = np.zeros(unknowns)
            times[used] = np.linalg.lstsq(equations[:, used], np.ones(count), rcond=None)[0]
            if times.min() >= 0:
                candidates.append((float(np.square(equations @ times - 1).sum()), times.tolist()))
    best: list[float] = min(candidates)[1]
    return best


def _crews(samples: Samples) -> int:
    """No config states them. But a worker's busy time is the mean of its crews', and a lone row takes one."""
    ratio = median(
        before.stats.running_us / max(1, after.stats.busy_us - before.stats.busy_us)
        for run in samples.cut
        for before, after in pairwise(run)
    )
    divisors = (count for count in range(1, samples.slots + 1) if not samples.slots % count)
    return min(divisors, key=lambda count: abs(count - ratio))
