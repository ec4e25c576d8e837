"""Puts the front tier together and runs it."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from random import SystemRandom

from aiohttp import web

from takt.errors import TaktError
from takt.settings import Settings
from takt_frontend.adapters import discovery
from takt_frontend.adapters.account_store import AccountStore
from takt_frontend.adapters.database import open_database
from takt_frontend.http import status, translate
from takt_frontend.http.app import make_app
from takt_frontend.services.detection import Detector
from takt_frontend.services.fleet import Fleet
from takt_frontend.services.keys import ADMIN, Keys, new_key
from takt_frontend.services.sharing import Sharing
from takt_frontend.services.translation import Translator

DRAIN_S = 25.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Front:
    url: str
    key_file: Path
    fleet: Fleet

    async def wait_ready(self) -> None:
        while not self.fleet.ready:  # noqa: ASYNC110  (the fleet is plain policy, with no event to wait on)
            await asyncio.sleep(0.02)


@asynccontextmanager
async def running(settings: Settings, workers: Sequence[str]) -> AsyncIterator[Front]:
    """Serves inside the block. Leaving it stops listening, and lets requests under way finish."""
    async with AsyncExitStack() as stack:
        accounts = AccountStore(await stack.enter_async_context(open_database(settings)))
        key_file = settings.home / "admin.key"
        if not any(key.admin for key in await accounts.keys()):
            await _create_admin(accounts, key_file)
        keys = Keys(accounts)
        await keys.refresh()

        clock = time.monotonic
        fleet = Fleet(queue_limit=settings.max_queue_sentences, clock=clock, random=SystemRandom())
        detector = Detector()
        translator = Translator(
            fleet,
            Sharing(settings.cache_bytes),
            detector,
            max_sentences=settings.max_queue_sentences,
            clock=clock,
        )
        routes = [
            *translate.routes(translator, detector, max_items=settings.max_items),
            *status.routes(fleet),
        ]
        app = make_app(routes, keys, max_body_bytes=settings.max_body_bytes, clock=clock)

        await stack.enter_async_context(_background(keys.keep_fresh()))
        await stack.enter_async_context(_background(discovery.follow(fleet, workers)))
        url = await stack.enter_async_context(_listening(app, settings))
        yield Front(url, key_file, fleet)


async def _create_admin(accounts: AccountStore, key_file: Path) -> None:
    # The file comes first: a stored key that nobody has would lock the operator out.
    key = new_key()
    with os.fdopen(os.open(key_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key + "\n")
    await accounts.add_key(ADMIN, key)


@asynccontextmanager
async def _background(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            log.critical("a background task ended", exc_info=task.exception())
            # Without it this replica would look well and serve wrongly.
            os._exit(1)

    task = asyncio.create_task(work)
    task.add_done_callback(report)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


@asynccontextmanager
async def _listening(app: web.Application, settings: Settings) -> AsyncIterator[str]:
    # aiohttp's own log quotes the malformed lines of a request, which may hold a key.
    silent = logging.Logger("aiohttp", logging.CRITICAL)
    runner = web.AppRunner(
        app, access_log=None, logger=silent, handler_cancellation=True, shutdown_timeout=DRAIN_S
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=2048).start()
        except OSError as error:
            raise TaktError(f"cannot listen on {settings.host}:{settings.port}: {error.strerror}") from error
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
