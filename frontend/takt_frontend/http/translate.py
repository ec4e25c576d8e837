"""Translating and detecting."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from takt.contract import Priority
from takt.errors import InvalidRequest, TooLarge
from takt_frontend.http.routes import Call, Route
from takt_frontend.services.detection import Detection, Detector
from takt_frontend.services.ledger import Ledger
from takt_frontend.services.pauses import Pauses
from takt_frontend.services.rates import Rates
from takt_frontend.services.sharing import Terms
from takt_frontend.services.translation import Translation, Translator

MAX_TIMEOUT_MS = 3_600_000

Code = Annotated[str, Meta(min_length=1, max_length=35, examples=["de"])]


class TranslateRequest(Struct, forbid_unknown_fields=True):
    """Without `source`, or with `auto`, each text's language is detected."""

    text: str | list[str]
    target: Code
    source: Code | None = None
    format: Literal["text"] = "text"
    priority: Literal["interactive", "bulk"] = "interactive"
    timeout_ms: Annotated[int, Meta(ge=1, le=MAX_TIMEOUT_MS)] = 10_000
    cache: bool = True


class TranslateReply(Struct):
    translations: list[Translation]
    characters: int


class DetectRequest(Struct, forbid_unknown_fields=True):
    text: str | list[str]


class DetectReply(Struct):
    detections: list[Detection]


def routes(
    translator: Translator, detector: Detector, ledger: Ledger, rates: Rates, *, max_items: int
) -> list[Route]:
    def texts_of(text: str | list[str]) -> list[str]:
        if isinstance(text, list) and len(text) > max_items:
            raise TooLarge(f"text has {len(text)} items, and the limit is {max_items}", code="too_many_items")
        return [text] if isinstance(text, str) else text

    async def translate(call: Call) -> TranslateReply:
        """Translates a text, or a list of texts. The translations come back as a list, in the same order."""
        body: TranslateRequest = call.body
        if call.request.headers.get("Accept") == "text/event-stream":
            raise InvalidRequest("replies are not streamed; accept application/json")
        texts = texts_of(body.text)
        priority = Priority[body.priority.upper()]
        deadline = call.timeline.arrived + body.timeout_ms / 1000
        terms = Terms(call.account.name, priority, deadline, body.cache, call.timeline)
        source = None if body.source is None or body.source.lower() == "auto" else body.source
        characters = sum(map(len, texts))
        # A client that hangs up cancels this handler, so it is not billed either.
        with ledger.reserve(call.account, characters):
            await rates.take(call.account, characters)
            return TranslateReply(await translator.translate(texts, source, body.target, terms), characters)

    async def detect(call: Call) -> DetectReply:
        """Tells the language of a text, or of each text in a list."""
        texts = texts_of(call.body.text)
        await rates.take(call.account, sum(map(len, texts)))
        pauses = Pauses()
        detections = []
        for text in texts:
            detections.append(detector.detect(text))
            await pauses.pause()
        return DetectReply(detections)

    return [
        Route("POST", "/v1/translate", translate, TranslateReply, TranslateRequest),
        Route("POST", "/v1/detect", detect, DetectReply, DetectRequest),
    ]
