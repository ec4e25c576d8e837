"""Opens the database and brings its schema up to date."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from takt.errors import TaktError, Unavailable
from takt.settings import Settings


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        try:
            async with self._engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            detail = f"the database {self._engine.url.database} failed: {error.orig}"
            raise Unavailable(detail, code="database_unavailable", retry_after_s=1) from error


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise TaktError(f"cannot use {settings.home} as the home: {error.strerror}") from error
    url = URL.create("sqlite+aiosqlite", database=str(settings.home / "takt.db"))
    engine = create_async_engine(url, hide_parameters=True)
    try:
        database = Database(engine)
        async with database.transaction() as connection:
            await connection.run_sync(_migrate)
        yield database
    finally:
        await engine.dispose()


def _migrate(connection: Connection) -> None:
    # Takes the write lock first, so that processes that start together migrate one after the other.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise TaktError(f"the database was written by a newer release of Takt: {error}") from error
