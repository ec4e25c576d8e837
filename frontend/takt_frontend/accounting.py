"""Puts together what concerns accounts."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from takt.settings import Settings
from takt_frontend.adapters.account_store import AccountStore
from takt_frontend.adapters.database import Database
from takt_frontend.background import background
from takt_frontend.http import translate
from takt_frontend.http.routes import Route
from takt_frontend.services.detection import Detector
from takt_frontend.services.keys import ADMIN, Keys, new_key
from takt_frontend.services.translation import Translator


class Accounting(NamedTuple):
    keys: Keys
    key_file: Path
    routes: list[Route]


@asynccontextmanager
async def running(
    settings: Settings, database: Database, translator: Translator, detector: Detector
) -> AsyncIterator[Accounting]:
    accounts = AccountStore(database)
    key_file = settings.home / "admin.key"
    if not any(key.admin for key in await accounts.keys()):
        await _create_admin(accounts, key_file)
    keys = Keys(accounts)
    await keys.refresh()
    async with background(keys.keep_fresh()):
        yield Accounting(keys, key_file, translate.routes(translator, detector, max_items=settings.max_items))


async def _create_admin(accounts: AccountStore, key_file: Path) -> None:
    # The file comes first: a stored key that nobody has would lock the operator out.
    key = new_key()
    with os.fdopen(os.open(key_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key + "\n")
    await accounts.add_key(ADMIN, key)
