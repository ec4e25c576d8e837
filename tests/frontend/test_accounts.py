import asyncio
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from takt.errors import InvalidRequest, NotFound, TaktError
from takt.settings import Settings
from takt_frontend.adapters import tables
from takt_frontend.adapters.account_store import AccountStore
from takt_frontend.adapters.database import open_database
from takt_frontend.services.keys import digest, new_key


@pytest.fixture
async def database(tmp_path):
    async with open_database(Settings(home=tmp_path)) as database:
        yield database


async def test_the_migrations_make_todays_tables(database):
    async with database.transaction() as connection:
        changes = await connection.run_sync(
            lambda sync: compare_metadata(MigrationContext.configure(sync), tables.metadata)
        )
    assert changes == []


async def test_an_account_holds_several_keys_and_only_their_hashes(database, tmp_path):
    store = AccountStore(database)
    old, new = new_key(), new_key()
    old_id = await store.add_key("shop", old)
    await store.add_key("shop", new)
    assert await store.revoke(old_id) == [old_id]
    assert {hashed: account.name for hashed, account in (await store.accounts_by_digest()).items()} == {
        digest(new): "shop"
    }
    assert not any(new.encode() in path.read_bytes() for path in tmp_path.iterdir())
    with pytest.raises(NotFound):
        await store.revoke(old_id)


@pytest.mark.parametrize("name", ["", "two words", "x" * 65, "-flag", "line\n"])
async def test_a_bad_name_is_refused(database, name):
    with pytest.raises(InvalidRequest, match="name"):
        await AccountStore(database).add_key(name, new_key())


async def test_a_newer_database_is_refused_by_name(database, tmp_path):
    def advance():
        with closing(sqlite3.connect(tmp_path / "takt.db")) as connection, connection:
            connection.execute("UPDATE alembic_version SET version_num = '9999'")

    await asyncio.to_thread(advance)
    with pytest.raises(TaktError, match="newer release"):
        async with open_database(Settings(home=tmp_path)):
            pass
