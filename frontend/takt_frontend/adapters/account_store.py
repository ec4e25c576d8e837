"""Accounts and keys in SQL. Only a key's hash is stored."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from takt.errors import InvalidRequest, NotFound
from takt_frontend.adapters import tables
from takt_frontend.adapters.database import Database
from takt_frontend.services.keys import ADMIN, Account, digest

ID_LENGTH = 12
_NAME = re.compile(r"\w[\w.@+-]{0,63}")


class KeyRecord(NamedTuple):
    id: str
    account: str
    admin: bool
    created_at: datetime
    revoked_at: datetime | None


class AccountStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def revision(self) -> int:
        async with self._database.transaction() as connection:
            return int((await connection.execute(select(tables.revision.c.number))).scalar_one())

    async def accounts_by_digest(self) -> dict[str, Account]:
        query = (
            select(tables.keys.c.digest, tables.accounts.c.name, tables.accounts.c.admin)
            .join(tables.accounts)
            .where(tables.keys.c.revoked_at.is_(None))
        )
        async with self._database.transaction() as connection:
            return {row.digest: Account(row.name, row.admin) for row in await connection.execute(query)}

    async def add_key(self, name: str, key: str) -> str:
        """Creates the account too if it is new, and returns the key's id."""
        if not _NAME.fullmatch(name):
            raise InvalidRequest("an account's name is 1 to 64 letters, digits and . @ + - _, without spaces")
        hashed, now = digest(key), datetime.now(UTC)
        async with self._database.transaction() as connection:
            await _revise(connection)
            if not await connection.scalar(
                select(tables.accounts.c.name).where(tables.accounts.c.name == name)
            ):
                await connection.execute(
                    insert(tables.accounts).values(name=name, admin=name == ADMIN, created_at=now)
                )
            await connection.execute(
                insert(tables.keys).values(id=hashed[:ID_LENGTH], account=name, digest=hashed, created_at=now)
            )
        return hashed[:ID_LENGTH]

    async def keys(self) -> list[KeyRecord]:
        key = tables.keys.c
        query = (
            select(key.id, key.account, tables.accounts.c.admin, key.created_at, key.revoked_at)
            .join(tables.accounts)
            .order_by(key.account, key.created_at)
        )
        async with self._database.transaction() as connection:
            return [KeyRecord(*row) for row in await connection.execute(query)]

    async def revoke(self, which: str) -> list[str]:
        """Revokes a key, given whole or by its id, or all keys of an account. Returns their ids."""
        key = tables.keys.c
        query = (
            update(tables.keys)
            .where((key.id == which) | (key.digest == digest(which)) | (key.account == which))
            .where(key.revoked_at.is_(None))
            .values(revoked_at=datetime.now(UTC))
            .returning(key.id)
        )
        async with self._database.transaction() as connection:
            await _revise(connection)
            revoked = list(await connection.scalars(query))
        if not revoked:
            raise NotFound("no working key has that id or belongs to that account; see `takt keys list`")
        return revoked


async def _revise(connection: AsyncConnection) -> None:
    """As a transaction's first statement, this also makes writers take turns."""
    await connection.execute(update(tables.revision).values(number=tables.revision.c.number + 1))
