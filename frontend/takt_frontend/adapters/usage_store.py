"""Usage in SQL, by account and month."""

from sqlalchemy import insert, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from takt_frontend.adapters.database import Database
from takt_frontend.adapters.tables import usage, usage_revision, usage_writers
from takt_frontend.services.ledger import Batch, Entry, Usage


class SqlUsage:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def exchange(self, batch: Batch, since: int, month: str) -> tuple[int, dict[Entry, Usage]]:
        async with self._database.transaction() as connection:
            if batch.usage:
                await _add(connection, batch)
            revision = (await connection.execute(select(usage_revision.c.number))).scalar_one()
            if revision == since:
                return revision, {}
            # A revision that went back means a restored backup or a failover: read everything again.
            changed = usage.c.revision > (since if since < revision else 0)
            rows = await connection.execute(select(usage).where(changed, usage.c.month >= month))
            return revision, {(row.account, row.month): Usage(row.requests, row.characters) for row in rows}

    async def of_month(self, month: str) -> dict[str, Usage]:
        async with self._database.transaction() as connection:
            rows = await connection.execute(select(usage).where(usage.c.month == month))
            return {row.account: Usage(row.requests, row.characters) for row in rows}


async def _add(connection: AsyncConnection, batch: Batch) -> None:
    # Writers take turns from here on, so revisions are committed in order, and a repeat sees its first try.
    revise = update(usage_revision).values(number=usage_revision.c.number + 1)
    revision = await connection.scalar(revise.returning(usage_revision.c.number))
    writer = usage_writers.c.id == batch.writer
    last = await connection.scalar(select(usage_writers.c.batch).where(writer))
    if last is None:
        await connection.execute(insert(usage_writers).values(id=batch.writer, batch=batch.number))
    elif last < batch.number:
        await connection.execute(update(usage_writers).where(writer).values(batch=batch.number))
    else:
        return
    new = sqlite.insert(usage) if connection.dialect.name == "sqlite" else postgresql.insert(usage)
    sums = {name: usage.c[name] + new.excluded[name] for name in ("requests", "characters")}
    await connection.execute(
        new.on_conflict_do_update(index_elements=["account", "month"], set_={**sums, "revision": revision}),
        [
            {
                "account": account,
                "month": month,
                "requests": used.requests,
                "characters": used.characters,
                "revision": revision,
            }
            for (account, month), used in batch.usage.items()
        ],
    )
