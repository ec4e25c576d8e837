"""`takt serve`."""

import asyncio
import shlex
from pathlib import Path

import click

from takt.errors import TaktError
from takt.settings import Settings
from takt_cli import ports, signals
from takt_cli.options import settings_options


@click.command()
@settings_options()
def serve(settings: Settings) -> None:
    """Serve the REST API, on a local Triton or before the workers of --triton."""
    import uvloop

    if settings.triton and settings.clock:
        raise TaktError("--triton starts no worker, so --clock belongs on `takt worker`")
    if not settings.triton and settings.port == settings.grpc_port != 0:
        raise TaktError(f"--port and --grpc-port are both {settings.port}; each needs a port of its own")
    # Only a check, so that a taken port is not first found after an export.
    with ports.reserve(settings.host, settings.port, "--port"):
        pass
    uvloop.run(signals.until_stopped(_front_alone(settings) if settings.triton else _with_worker(settings)))


async def _front_alone(settings: Settings) -> None:
    from takt_frontend import server

    async with server.running(settings, settings.triton) as front:
        click.echo(f"Listening at {front.url}; waiting for a worker that has a model.", err=True)
        await front.wait_ready()
        click.echo(_greeting(front.url, front.key_file))
        await asyncio.Event().wait()


async def _with_worker(settings: Settings) -> None:
    from takt_cli import supervisor

    async with supervisor.running(settings) as local:
        # Only now, so that the front tier's libraries load while Triton loads its models.
        from takt_frontend import server

        async with server.running(settings, [local.address]) as front:
            await local.wait_ready()

            async def greet() -> None:
                await front.wait_ready()
                click.echo(
                    f"Triton is serving gRPC at {local.address}\n{_greeting(front.url, front.key_file)}"
                )

            greeting = asyncio.ensure_future(greet())
            try:
                await local.watch()
            finally:
                greeting.cancel()


def _greeting(url: str, key_file: Path) -> str:
    return (
        f"Takt is serving at {url}\n"
        f'  curl {url}/v1/translate -H "Authorization: Bearer $(cat {shlex.quote(str(key_file))})"'
        " -H 'Content-Type: application/json'"
        """ -d '{"text": "The house is small.", "source": "en", "target": "de"}'"""
    )
