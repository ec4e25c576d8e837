"""From a language pair to the lane that serves it."""

from collections.abc import Iterable

from takt.errors import InvalidRequest, Unavailable
from takt.model_config import ModelConfig
from takt_frontend.services.fleet import Fleet
from takt_frontend.services.lane import Lane

MAX_LISTED = 40


class Routes:
    """One request's view of the fleet. It picks one version per model, so a request never mixes versions."""

    def __init__(self, fleet: Fleet) -> None:
        newest = {
            lane.key.model: lane
            for lane in sorted(fleet.lanes.values(), key=lambda lane: (lane.ready, lane.key.version))
            if lane.config.task == "translate"
        }
        # A model made for few pairs does them better than one made for many.
        self._lanes = sorted(
            newest.values(),
            key=lambda lane: (not lane.ready, len(lane.config.sources) * len(lane.config.targets), lane.key),
        )

    def pairs(self) -> dict[tuple[str, str], str]:
        """Each pair, and the model that serves it."""
        served = {pair: lane.key.model for lane in reversed(self._lanes) for pair in lane.config.pairs()}
        return dict(sorted(served.items()))

    def sources(self, target: str) -> list[str]:
        """The languages that can be translated into `target`. Raises if there is none."""
        found = [
            source
            for lane in self._lanes
            if target in lane.config.targets
            for source in lane.config.sources
            if source != target
        ]
        if not found:
            raise self._unknown(f"into {target[:20]!r}")
        return found

    def speaks(self, language: str) -> bool:
        return any(language in lane.config.sources or language in lane.config.targets for lane in self._lanes)

    def lane(self, source: str, target: str) -> Lane:
        for lane in self._lanes:
            if lane.config.serves(source, target):
                return lane
        raise self._unknown(f"{source[:20]!r} into {target[:20]!r}")

    def _unknown(self, wanted: str) -> InvalidRequest | Unavailable:
        if not self._lanes:
            return Unavailable("no worker has a model ready", code="no_worker", retry_after_s=1)
        listed = _listed(lane.config for lane in self._lanes)
        return InvalidRequest(f"no model translates {wanted}; the pairs are {listed}", code="unknown_pair")


def _listed(configs: Iterable[ModelConfig]) -> str:
    pairs = sorted({pair for config in configs for pair in config.pairs()})
    names = ", ".join(f"{source}>{target}" for source, target in pairs[:MAX_LISTED])
    return (
        names
        if len(pairs) <= MAX_LISTED
        else f"{names} and {len(pairs) - MAX_LISTED} more (see /v1/languages)"
    )
