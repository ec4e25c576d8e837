"""Translates texts: detect, split into sentences, route, wait for the answers, and put them together."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from takt.errors import InvalidRequest, TaktError, TooLarge, Unavailable
from takt.languages import normalise
from takt_frontend.services import canary, sentences
from takt_frontend.services.detection import Detector
from takt_frontend.services.fleet import Fleet
from takt_frontend.services.joining import Notice, join
from takt_frontend.services.lane import Lane
from takt_frontend.services.pauses import Pauses
from takt_frontend.services.rollouts import Rollouts
from takt_frontend.services.routing import Routes
from takt_frontend.services.sharing import Answer, Sentence, Sharing, Terms
from takt_frontend.services.shedding import Shedding

CHARACTERS_PER_TOKEN = 16
"""More than any language has. A longer sentence is refused here, without a trip to a worker."""
SURE = 0.7


class Translation(msgspec.Struct, omit_defaults=True):
    """`model` and `version` are null where the text was already in the target language."""

    text: str
    source: str
    target: str
    model: str | None
    version: int | None
    warnings: list[Notice] = []


class _Item(NamedTuple):
    text: str
    source: str
    lane: Lane | None
    spans: list[tuple[int, int]]


class Translator:
    def __init__(
        self,
        fleet: Fleet,
        sharing: Sharing,
        detector: Detector,
        rollouts: Rollouts,
        *,
        max_sentences: int,
        clock: Callable[[], float],
        draw: Callable[[], float],
    ) -> None:
        self._fleet = fleet
        self._sharing = sharing
        self._shedding = Shedding(fleet)
        self._detector = detector
        self._max_sentences = max_sentences
        self._rollouts = rollouts
        self._clock = clock
        self._draw = draw

    async def translate(
        self, texts: Sequence[str], source: str | None, target: str, terms: Terms
    ) -> list[Translation]:
        source, target = None if source is None else normalise(source), normalise(target)
        kind = (
            terms.account,
            terms.priority,
            source,
            target,
            round(terms.deadline - terms.timeline.arrived, 2),
        )
        self._shedding.check(kind)
        try:
            items, ordered = await self._answer(texts, source, target, terms)
        except Unavailable as refusal:
            # That a large request does not fit says nothing of small ones.
            if terms.timeline.sentences == 1:
                self._shedding.refused(kind, refusal)
            raise
        pauses, answers = Pauses(), iter(ordered)
        translations = []
        for item in items:
            translations.append(_join(item, target, [next(answers) for _ in item.spans]))
            await pauses.pause()
        return translations

    async def _answer(
        self, texts: Sequence[str], source: str | None, target: str, terms: Terms
    ) -> tuple[list[_Item], list[Answer]]:
        """What fails on a version that is not the stable one, or no longer is, runs again whole on that."""
        routes = Routes(self._fleet, self._rollouts.latest, self._draw())
        try:
            return await self._attempt(routes, texts, source, target, terms)
        except TaktError as error:
            if not self._rollouts.latest:
                raise
            stable = Routes(self._fleet, self._rollouts.latest)
            if all(stable.version(lane.key.model) == lane.key.version for lane in routes.used):
                raise
            code = error.code
        answered = await self._attempt(stable, texts, source, target, terms)
        if code not in canary.REFUSALS:
            for lane in routes.canaries & routes.used:
                self._rollouts.trials[lane.key.model].failed(code)
        return answered

    async def _attempt(
        self, routes: Routes, texts: Sequence[str], source: str | None, target: str, terms: Terms
    ) -> tuple[list[_Item], list[Answer]]:
        items = await self._split(routes, texts, source, target)
        wanted = [
            Sentence(item.lane, item.source, target, item.text[start:end], index)
            for index, item in enumerate(items)
            if item.lane
            for start, end in item.spans
        ]
        began = self._clock()
        if canaries := routes.canaries & routes.used:
            answers = await canary.attempt(self._sharing, wanted, terms, canaries, self._clock)
        else:
            answers = await self._sharing.answer(wanted, terms)
        # An answer from the cache says nothing of a version, and one from several models not of which.
        if len(routes.used) == 1 and terms.timeline.cached < len(wanted):
            model, version = wanted[0].lane.key
            if trial := self._rollouts.trials.get(model):
                trial.served(version, self._clock() - began)
        return items, answers

    async def _split(
        self, routes: Routes, texts: Sequence[str], source: str | None, target: str
    ) -> list[_Item]:
        given = None if source is None else _lane(routes, source, target)
        served = routes.sources(target) if source is None else []
        pauses = Pauses()
        items = []
        count = 0
        for index, text in enumerate(texts):
            language, lane = source or self._detector.source(text, served), given
            candidates: Iterable[tuple[int, int]] = sentences.spans(text, language)
            if source is None:
                if language == target:
                    language, candidates = await self._strays(text, target, served, pauses)
                try:
                    lane = _lane(routes, language, target)
                except InvalidRequest as error:
                    detail = f"text[{index}] seems to be in {language!r} (set source if not): {error.detail}"
                    raise InvalidRequest(detail, code=error.code) from None
            spans = []
            for start, end in candidates if lane else ():
                if lane and sentences.has_words(text[start:end]):
                    count += 1
                    self._check(index, end - start, count, lane)
                    spans.append((start, end))
                await pauses.pause()
            items.append(_Item(text, language, lane, spans))
            await pauses.pause()
        return items

    async def _strays(
        self, text: str, target: str, served: Sequence[str], pauses: Pauses
    ) -> tuple[str, list[tuple[int, int]]]:
        """In a text that is mostly in the target language, the sentences that are surely in a served one."""
        found: dict[str, list[tuple[int, int]]] = {}
        for start, end in sentences.spans(text, target):
            detected = self._detector.detect(text[start:end])
            if detected.language and detected.language in served and detected.confidence >= SURE:
                found.setdefault(detected.language, []).append((start, end))
            await pauses.pause()
        return max(found.items(), key=lambda each: len(each[1]), default=(target, []))

    def _check(self, index: int, characters: int, count: int, lane: Lane) -> None:
        if count > self._max_sentences:
            detail = f"the request has more than {self._max_sentences} sentences"
            raise TooLarge(detail, code="too_many_sentences")
        if characters > CHARACTERS_PER_TOKEN * lane.config.max_source_tokens:
            raise TooLarge(
                f"text[{index}]: a sentence is too long: it has {characters} characters, "
                f"and the limit is {lane.config.max_source_tokens} tokens",
                code="sentence_too_long",
            )


def _lane(routes: Routes, source: str, target: str) -> Lane | None:
    return None if source == target and routes.speaks(target) else routes.lane(source, target)


def _join(item: _Item, target: str, answers: list[Answer]) -> Translation:
    if item.lane is None:
        return Translation(item.text, item.source, target, None, None)
    text, warnings = join(item.text, item.spans, answers, item.lane.config.characters)
    return Translation(text, item.source, target, *item.lane.key, warnings)
