"""The runs that make a profile, sized so that each takes about the same time on any worker."""

import math
from collections.abc import Callable, Sequence
from random import Random
from statistics import fmean

import msgspec

from takt.contract import Options
from takt_perf.analyzer import calls, fitting
from takt_perf.analyzer.calls import Call, Unsettled
from takt_perf.analyzer.fitting import Samples
from takt_perf.analyzer.runner import Runner
from takt_perf.profile import Point
from takt_perf.simulator.costs import Costs

PASSES = 3
"""A machine's speed drifts, so the kinds of run take turns."""
CLOSED_SHARE = 0.25
"""A run at a concurrency needs no long wait for a queue to settle, so it takes this share of the time."""
_MAX_TEXTS = 5000
_JOINED_CHARACTERS = 500
_LONE_CALLS = 6
_LEAST_CALLS = 40


class Sweeps:
    def __init__(
        self,
        runner: Runner,
        texts: Sequence[str],
        seconds: float,
        progress: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._runner = runner
        self._random = Random(0)
        self._texts = self._random.sample(texts, min(len(texts), _MAX_TEXTS))
        self._seconds = seconds
        self._progress = progress
        self._config = runner.target.config
        self.samples = Samples(self._config.slots)
        self.saturating = 2 * self._config.slots
        """Callers enough that a freed slot always finds a row waiting."""
        progress("Warming up")
        warm = runner.closed(self._texts, self.saturating, 2 * self.saturating, 0)
        self._rough_per_s = len(warm) / max(call.answered_s for call in warm)

    def calibrate(self) -> Costs:
        for number in range(PASSES):
            self._progress(f"Full slots and lone calls, pass {number + 1} of {PASSES}")
            self.take_samples()
        return self.costs()

    def take_samples(self) -> None:
        samples = self.samples
        samples.mix.append(self.saturate(self._texts))
        samples.lone.append(self._runner.closed(self._shuffled(self._texts), 1, _LONE_CALLS, 0))
        if not self._runner.target.is_clock:
            samples.bands += map(self.saturate, _bands(self._texts))
            cut = msgspec.json.encode(Options(max_output_tokens=1))
            samples.cut.append(self._runner.closed(self._shuffled(self._texts), 1, _LEAST_CALLS, 0, cut))

    def costs(self) -> Costs:
        return (fitting.fixed_round if self._runner.target.is_clock else fitting.fit)(self.samples)

    def saturate(self, texts: Sequence[str]) -> list[Call]:
        shorter = 1 if self._runner.target.is_clock else fmean(map(len, self._texts)) / fmean(map(len, texts))
        return self._closed(texts, self.saturating, self._rough_per_s * shorter)

    def at_concurrency(self, concurrency: int) -> Point:
        self._progress(f"Concurrency {concurrency}")
        lone_s = fmean(call.latency_s for run in self.samples.lone for call in run)
        rate_per_s = min(self.samples.capacity_per_s(), concurrency / lone_s)
        try:
            return calls.at_concurrency(self._closed(self._texts, concurrency, rate_per_s), concurrency)
        except Unsettled as error:
            return Point(concurrency=concurrency, settled=False, why=error.detail)

    def at_rate(self, rate_per_s: float) -> Point:
        """A queue that grows for a while by chance gets a second run, twice as long."""
        capacity = self.samples.capacity_per_s()
        for seconds in (self._seconds, 2 * self._seconds) if rate_per_s < capacity else (self._seconds,):
            self._progress(f"{rate_per_s:.4g} a second")
            count = max(_LEAST_CALLS, round(min(rate_per_s, capacity) * seconds))
            try:
                run = self._runner.poisson(self._shuffled(self._texts), rate_per_s, count, count / rate_per_s)
                point = calls.at_rate(run, rate_per_s, self._config.round_ms / 1000)
                if rate_per_s < capacity:
                    return point
                why = "the rate is past the worker's capacity, so its queue can only grow"
            except Unsettled as error:
                why = error.detail
        return Point(rate_per_s=rate_per_s, settled=False, why=why)

    def _closed(self, texts: Sequence[str], concurrency: int, rate_per_s: float) -> list[Call]:
        seconds = CLOSED_SHARE * self._seconds
        count = concurrency + max(math.ceil(rate_per_s * seconds), 2 * concurrency, _LONE_CALLS)
        return self._runner.closed(self._shuffled(texts), concurrency, count, count / rate_per_s)

    def _shuffled(self, texts: Sequence[str]) -> list[str]:
        return self._random.sample(texts, len(texts))


def _bands(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """The shortest third, and the longer half in pairs, so that even uniform data gives two lengths."""
    ordered = sorted(texts, key=len)
    longer = ordered[len(ordered) // 2 :]
    pairs = zip(longer, reversed(longer), strict=True)
    joined = [f"{one} {other}" if len(one + other) < _JOINED_CHARACTERS else one for one, other in pairs]
    return ordered[: math.ceil(len(ordered) / 3)], joined
