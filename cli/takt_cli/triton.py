"""One `tritonserver` process, from its start to its end."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from takt.errors import TaktError
from takt.settings import Settings
from takt_cli import child, cores, ports, triton_log
from takt_cli.triton_files import SHM, Run

DRAIN_S = 10
_SHM_BYTES = 4 * 2**20


class Triton:
    def __init__(
        self, process: child.Child, progress: triton_log.Progress, settings: Settings, log: Path, secret: str
    ) -> None:
        self._process = process
        self._progress = progress
        self._settings = settings
        self._log = log
        self.control_headers = {"triton-grpc-protocol-takt-control": secret}
        """What a call must carry to load or unload a model."""

    async def wait_ready(self) -> None:
        """Returns once every model is loaded and the port is open."""
        ended = asyncio.ensure_future(self.wait_ended())
        try:
            while not self._progress.listening:
                if self._progress.failure:
                    raise TaktError(f"{self._progress.failure} (log: {self._log})")
                if self._progress.port_taken:
                    raise ports.taken(self._settings.grpc_host, self._settings.grpc_port, "--grpc-port")
                if ended.done():
                    raise TaktError(f"{ended.result()}; its last words: {self._progress.last_line}")
                await asyncio.sleep(0.02)
        finally:
            ended.cancel()

    async def wait_ended(self) -> str:
        """Returns, once Triton has ended, a line that says how."""
        return f"Triton {child.describe_exit(await self._process.wait())} (log: {self._log})"


@contextlib.asynccontextmanager
async def running(settings: Settings, run: Run, models: Sequence[str]) -> AsyncIterator[Triton]:
    """Starts Triton without waiting for it. Leaving the block drains it and removes its shared memory."""
    log = settings.home / "triton.log"
    progress = triton_log.Progress()
    secret = secrets.token_hex(16)
    with contextlib.ExitStack() as stack:
        stack.callback(run.remove_shm)
        output = stack.enter_context(triton_log.recording(log, progress))
        try:
            process = stack.enter_context(
                child.spawn(
                    _command(settings, run, models, secret),
                    litter=str(SHM / run.shm_prefix),
                    cwd=run.folder,
                    env={**run.environment(), "TAKT_THREADS": str(settings.threads or cores.usable())},
                    stdout=output,
                    stderr=output,
                )
            )
        except OSError as error:
            raise TaktError(f"cannot run {run.server.resolve()}: {error.strerror}") from error
        try:
            yield Triton(process, progress, settings, log, secret)
        finally:
            # One that is still loading has no work to finish, and would not heed the signal until loaded.
            if progress.listening:
                await process.stop(DRAIN_S + 2)


def _command(settings: Settings, run: Run, models: Sequence[str], secret: str) -> list[str]:
    return [
        str(run.server.resolve()),
        f"--model-repository={run.models.name}",
        "--backend-directory=backends",
        "--model-control-mode=explicit",
        *(f"--load-model={model}" for model in models),
        # Our configs are whole, and completing one would start each model's Python twice.
        "--disable-auto-complete-config",
        "--allow-http=false",
        "--allow-metrics=false",
        f"--grpc-address={ports.join(settings.grpc_host, 0).removesuffix(':0')}",
        f"--grpc-port={settings.grpc_port}",
        "--reuse-grpc-port=false",
        # Loading a model runs code, and tracing and logging write files where the caller says.
        # This hides the repository index too: callers list the loaded models by asking for statistics.
        f"--grpc-restricted-protocol=model-repository,shared-memory,trace,logging:takt-control={secret}",
        f"--backend-config=python,shm-region-prefix-name={run.shm_prefix}",
        f"--backend-config=python,shm-default-byte-size={_SHM_BYTES}",
        f"--backend-config=python,shm-growth-byte-size={_SHM_BYTES}",
        "--pinned-memory-pool-byte-size=0",
        f"--exit-timeout-secs={DRAIN_S}",
    ]
