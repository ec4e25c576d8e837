"""Puts together the translator and the choice of model versions."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from takt.settings import Settings
from takt_frontend.adapters.database import Database
from takt_frontend.adapters.discovery import Discovery
from takt_frontend.http import status
from takt_frontend.http.routes import Route
from takt_frontend.services.detection import Detector
from takt_frontend.services.fleet import Fleet
from takt_frontend.services.sharing import Sharing
from takt_frontend.services.translation import Translator


class Translating(NamedTuple):
    translator: Translator
    routes: list[Route]


@asynccontextmanager
async def running(
    settings: Settings, database: Database, fleet: Fleet, discovery: Discovery, detector: Detector
) -> AsyncIterator[Translating]:
    sharing = Sharing(settings.cache_bytes, fleet.metrics)
    translator = Translator(
        fleet, sharing, detector, max_sentences=settings.max_queue_sentences, clock=fleet.clock
    )
    yield Translating(translator, status.routes(fleet))
