"""Which workers have which models, and so which lanes there are. Pure policy: it is handed a clock."""

from collections.abc import Callable, Mapping
from random import Random

from takt.model_config import ModelConfig
from takt_frontend.services import health
from takt_frontend.services.instance import Instance
from takt_frontend.services.lane import Lane
from takt_frontend.services.metrics import LaneMetrics, Metrics
from takt_frontend.services.runs import Link, ModelVersion

TICK_S = 0.05
FORGET_S = 60.0
"""How long a model stays known after its last worker has left, so that callers get 503 and not 400."""


class Fleet:
    def __init__(
        self, metrics: Metrics, *, queue_limit: int, clock: Callable[[], float], random: Random
    ) -> None:
        self.lanes: dict[ModelVersion, Lane] = {}
        self.metrics = metrics
        self._queue_limit = queue_limit
        self.clock = clock
        self._random = random
        self._ticked = clock()
        self.lag_s = 0.0
        """How late this process has been getting round to things."""
        self._emptied: dict[ModelVersion, float] = {}

    @property
    def ready(self) -> bool:
        return any(lane.ready for lane in self.lanes.values())

    def update(self, address: str, link: Link, models: Mapping[ModelVersion, ModelConfig]) -> None:
        """Takes what a worker says it has. A worker that leaves has nothing; its rows still finish."""
        for key, config in models.items():
            if key not in self.lanes:
                self.lanes[key] = Lane(
                    key,
                    config,
                    LaneMetrics(self.metrics, key),
                    limit=self._queue_limit,
                    clock=self.clock,
                    random=self._random,
                )
            lane = self.lanes[key]
            instance = lane.instances.setdefault(address, Instance(address, link, config, self.clock()))
            instance.link, instance.listed = link, True
            lane.config = instance.config = config
        for key, lane in self.lanes.items():
            if key not in models and (gone := lane.instances.get(address)):
                gone.listed = gone.up = False

    def tick(self) -> None:
        now = self.clock()
        late_s, self._ticked = now - self._ticked - TICK_S, now
        self.lag_s += 0.2 * (min(max(late_s, 0.0), TICK_S) - self.lag_s)
        for lane in list(self.lanes.values()):
            for instance in list(lane.instances.values()):
                if late_s > TICK_S:
                    # This process was held up, so the silence may be its own deafness.
                    instance.heard = min(now, instance.heard + late_s)
                health.watch(lane, instance, self.clock)
                if not instance.listed and not instance.in_flight:
                    del lane.instances[instance.address]
            lane.lag_s = self.lag_s
            lane.pump()
            self._forget(lane, now)

    def _forget(self, lane: Lane, now: float) -> None:
        if lane.instances:
            self._emptied.pop(lane.key, None)
        elif now - self._emptied.setdefault(lane.key, now) > FORGET_S:
            lane.close()
            del self.lanes[lane.key], self._emptied[lane.key]
