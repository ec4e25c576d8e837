"""What the service can do right now."""

from collections.abc import Mapping

from babel import Locale
from msgspec import Struct

from takt.errors import Unavailable
from takt.rollouts import Rollout
from takt_frontend.http.routes import Call, Route
from takt_frontend.services.fleet import Fleet
from takt_frontend.services.routing import Routes


class Language(Struct):
    code: str
    name: str


class Pair(Struct):
    source: str
    target: str
    model: str


class LanguagesReply(Struct):
    languages: list[Language]
    pairs: list[Pair]


class Status(Struct):
    status: str


def routes(fleet: Fleet, rollouts: Mapping[str, Rollout]) -> list[Route]:
    names = dict(Locale("en").languages)

    async def languages(call: Call) -> LanguagesReply:
        """The pairs that can be translated, and the names of their languages."""
        pairs = Routes(fleet, rollouts).pairs()
        codes = sorted({code for pair in pairs for code in pair})
        return LanguagesReply(
            [Language(code, names.get(code, code)) for code in codes],
            [Pair(source, target, model) for (source, target), model in pairs.items()],
        )

    async def health(call: Call) -> Status:
        """Answers while the process is alive."""
        return Status("ok")

    async def ready(call: Call) -> Status:
        """Answers 200 while a model has passed its probe, and 503 otherwise."""
        if not fleet.ready:
            raise Unavailable("no worker has a model ready", code="no_worker", retry_after_s=1)
        return Status("ready")

    return [
        Route("GET", "/v1/languages", languages, LanguagesReply),
        Route("GET", "/healthz", health, Status, access="open"),
        Route("GET", "/readyz", ready, Status, access="open"),
    ]
