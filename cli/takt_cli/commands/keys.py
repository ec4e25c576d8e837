"""`takt keys`: accounts, their keys and their limits."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec
from msgspec import UNSET, UnsetType

from takt.settings import Settings
from takt_cli.options import Callback, settings_options
from takt_frontend.services.accounts import MAX_LIMIT, Account, Change, Limit, Limits

if TYPE_CHECKING:
    from takt_frontend.adapters.account_store import AccountStore

R = TypeVar("R")

_store_options = settings_options("home", "database_url")


def _change_options(command: Callback) -> Callback:
    for name in reversed(Limits.__struct_fields__):
        text = f"Most {name.replace('_', ' ')}; none lifts the limit."
        flag = f"--{name.replace('_', '-')}"
        command = click.option(flag, metavar="N|none", callback=_limit, help=text)(command)
    return click.option(
        "--admin/--no-admin",
        default=None,
        callback=lambda ctx, param, admin: UNSET if admin is None else admin,
        help="Whether the account may use /v1/admin.",
    )(command)


def _limit(ctx: click.Context, param: click.Parameter, text: str | None) -> int | UnsetType | None:
    if text is None:
        return UNSET
    if text.lower() == "none":
        return None
    try:
        return int(msgspec.convert(text, Limit, strict=False))
    except msgspec.ValidationError:
        raise click.BadParameter(f"give a whole number from 1 to {MAX_LIMIT:.0e}, or none") from None


@click.group()
def keys() -> None:
    """Manage keys, and the limits of their accounts. A running service follows within seconds."""


@keys.command()
@click.argument("name")
@_change_options
@_store_options
def create(settings: Settings, name: str, **change: Any) -> None:
    """Print a new key for the account NAME, which is created if need be. A key is shown only once."""
    from takt_frontend.services.keys import new_key

    key = new_key()
    _with_store(settings, lambda store: store.add_key(name, key, Change(**change)))
    click.echo(key)


@keys.command()
@click.argument("name")
@_change_options
@_store_options
def update(settings: Settings, name: str, **change: Any) -> None:
    """Change the limits or the admin right of the account NAME. What is not named stays."""
    account = _with_store(settings, lambda store: store.update(name, Change(**change)))
    click.echo(f"{name}: {_terms(account)}")


@keys.command("list")
@_store_options
def list_keys(settings: Settings) -> None:
    """Show each key's id and state, and its account with the limits."""

    async def show(store: "AccountStore") -> None:
        records = await store.keys()
        terms = {account.name: _terms(account) for account in await store.accounts()}
        width = max(map(len, ["ACCOUNT", *terms])) + 2
        click.echo(f"{'ID':14}{'CREATED':12}{'STATE':9}{'ACCOUNT':{width}}TERMS")
        for key in records:
            state = "revoked" if key.revoked_at else "active"
            click.echo(
                f"{key.id:14}{key.created_at:%Y-%m-%d}  {state:9}{key.account:{width}}{terms[key.account]}"
            )

    _with_store(settings, show)


@keys.command()
@click.argument("which")
@_store_options
def revoke(settings: Settings, which: str) -> None:
    """Revoke a key. WHICH is its id, the key itself, or an account's name for all of its keys."""
    for key_id in _with_store(settings, lambda store: store.revoke(which)):
        click.echo(f"Revoked {key_id}")


def _terms(account: Account) -> str:
    limits = msgspec.structs.asdict(account.limits)
    words = ", ".join(f"{limit} {name.replace('_', ' ')}" for name, limit in limits.items() if limit)
    return ("admin, " if account.admin else "") + (words or "no limits")


def _with_store(settings: Settings, act: Callable[["AccountStore"], Awaitable[R]]) -> R:
    from takt_frontend.adapters.account_store import AccountStore
    from takt_frontend.adapters.database import open_database

    if not settings.database_url and not (settings.home / "takt.db").exists():
        click.echo(f"{settings.home} had no database yet, so one is made. Is --home right?", err=True)

    async def run() -> R:
        async with open_database(settings) as database:
            return await act(AccountStore(database))

    return asyncio.run(run())
