"""`takt keys`: accounts and their keys."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import click

from takt.settings import Settings
from takt_cli.options import settings_options

if TYPE_CHECKING:
    from takt_frontend.adapters.account_store import AccountStore

R = TypeVar("R")


@click.group()
def keys() -> None:
    """Create, list and revoke keys. A running service follows within seconds."""


@keys.command()
@click.argument("name")
@settings_options("home")
def create(settings: Settings, name: str) -> None:
    """Print a new key for the account NAME, which is created if need be. A key is shown only once."""
    from takt_frontend.services.keys import new_key

    key = new_key()
    _with_store(settings, lambda store: store.add_key(name, key))
    click.echo(key)


@keys.command("list")
@settings_options("home")
def list_keys(settings: Settings) -> None:
    """Show each key's id, account and state."""
    records = _with_store(settings, lambda store: store.keys())
    click.echo(f"{'ID':14}{'CREATED':12}{'STATE':9}ACCOUNT")
    for key in records:
        state = "revoked" if key.revoked_at else "active"
        click.echo(f"{key.id:14}{key.created_at:%Y-%m-%d}  {state:9}{key.account}")


@keys.command()
@click.argument("which")
@settings_options("home")
def revoke(settings: Settings, which: str) -> None:
    """Revoke a key. WHICH is its id, the key itself, or an account's name for all of its keys."""
    for key_id in _with_store(settings, lambda store: store.revoke(which)):
        click.echo(f"Revoked {key_id}")


def _with_store(settings: Settings, act: Callable[["AccountStore"], Awaitable[R]]) -> R:
    from takt_frontend.adapters.account_store import AccountStore
    from takt_frontend.adapters.database import open_database

    async def run() -> R:
        async with open_database(settings) as database:
            return await act(AccountStore(database))

    return asyncio.run(run())
