"""A local worker: its port, its repository and the Triton that serves it."""

import contextlib
import os
import sys
from collections.abc import AsyncIterator
from typing import NoReturn

import click
import msgspec

from takt import catalog
from takt.errors import TaktError
from takt.settings import Settings
from takt_cli import child, ports, triton, triton_files


class Supervisor:
    def __init__(self, server: triton.Triton, settings: Settings) -> None:
        self._triton = server
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.grpc_host, settings.grpc_host)
        self.address = ports.join(host, settings.grpc_port)
        """Where a caller on this machine reaches the worker."""

    async def wait_ready(self) -> None:
        await self._triton.wait_ready()

    async def watch(self) -> NoReturn:
        """Looks after Triton for as long as it can serve."""
        raise TaktError(await self._triton.wait_ended())


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Supervisor]:
    """Fills an empty repository, and starts Triton without waiting for its models."""
    with (
        ports.reserve(settings.grpc_host, settings.grpc_port, "--grpc-port") as port,
        triton_files.new_run(settings.home) as run,
    ):
        settings = msgspec.structs.replace(settings, grpc_port=port)
        if settings.clock:
            from takt_worker import clock

            run.models.mkdir()
            clock.write_entry(run.models, settings.clock)
        else:
            run.models.symlink_to(settings.repository_path)
            if not catalog.exported_models(run.models):
                await _export(settings, catalog.STARTER_CHECKPOINT)
        async with triton.running(settings, run, catalog.exported_models(run.models)) as server:
            yield Supervisor(server, settings)


async def _export(settings: Settings, checkpoint: str) -> None:
    """In a child process, so that torch never enters this one."""
    click.echo(f"{settings.repository_path} has no model yet; exporting {checkpoint}.", err=True)
    command = [sys.executable, "-P", "-m", "takt_cli", "export", checkpoint]
    # What the operator set for exports of their own, such as a name, is not meant for this one.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("TAKT_EXPORT_", "TAKT_CONFIG"))
    }
    environment |= {"TAKT_HOME": str(settings.home), "TAKT_REPOSITORY": str(settings.repository_path)}
    with child.spawn(command, env=environment, stdout=sys.stderr) as export:
        try:
            status = await export.wait()
        finally:
            await export.stop(patience_s=5)
    if status:
        raise TaktError(
            f"there is no model to serve: the export of {checkpoint} {child.describe_exit(status)}"
        )
