"""A real `takt serve`, with a home and ports of its own, and the clients that load it."""

import asyncio
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import psutil

from takt.errors import TaktError
from takt_perf.bench.corpus import Corpus
from takt_perf.bench.isolated import Run, peak_mb

_START_S = 120
_STOP_S = 30
_TIMEOUT_MS = 120_000
"""Far past the default, so that a slow machine gives a low figure and not an error."""


class Service:
    def __init__(self, pid: int, url: str, key: str, corpus: Corpus) -> None:
        self._pid = pid
        self._url = f"{url}/v1/translate"
        self._headers = {"Authorization": f"Bearer {key}"}
        self._options = {
            "source": corpus.source,
            "target": corpus.target,
            "cache": False,
            "timeout_ms": _TIMEOUT_MS,
        }

    def run(self, texts: list[str], clients: int) -> Run:
        """Each client sends one text, waits for its answer, and takes the next."""
        try:
            return asyncio.run(self._load(texts, clients))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TaktError(f"the service stopped answering: {error!r}") from error

    def front_tier_mb(self) -> float:
        return peak_mb(self._pid)

    def worker_mb(self) -> float:
        """Triton and its model's process. Pages that they share count twice."""
        return sum(peak_mb(child.pid) for child in psutil.Process(self._pid).children(recursive=True))

    async def _load(self, texts: list[str], clients: int) -> Run:
        outputs = [""] * len(texts)
        waiting = enumerate(texts)

        async def client(session: aiohttp.ClientSession) -> None:
            for index, text in waiting:
                async with session.post(self._url, json={"text": text, **self._options}) as response:
                    body = await response.json()
                if response.status != 200:
                    raise TaktError(f"sentence {index + 1} got status {response.status}: {body['detail']}")
                outputs[index] = body["translations"][0]["text"]

        connector = aiohttp.TCPConnector(limit=clients)
        async with aiohttp.ClientSession(connector=connector, headers=self._headers) as session:
            start = time.perf_counter()
            await asyncio.gather(*(client(session) for _ in range(clients)))
            return Run(outputs, time.perf_counter() - start)


@contextmanager
def serving(weights: Path, home: Path, corpus: Corpus) -> Iterator[Service]:
    entry = weights.parent.parent
    repository = home / "model_repository"
    repository.mkdir(parents=True)
    (repository / entry.name).symlink_to(entry.resolve())
    log = home / "serve.log"
    command = [
        sys.executable,
        "-P",
        "-m",
        "takt_cli",
        "serve",
        f"--home={home}",
        "--port",
        "0",
        "--grpc-port",
        "0",
    ]
    # The operator's own settings could point it at their database or their workers.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TAKT_")}
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        url = _await_url(process, log)
        yield Service(process.pid, url, (home / "admin.key").read_text().strip(), corpus)
    finally:
        process.terminate()
        try:
            process.wait(_STOP_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _await_url(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + _START_S
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"Takt is serving at (http://\S+)\s", log.read_text(errors="replace")):
            return found[1]
        time.sleep(0.1)
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    # The log that it names is in our scratch folder, and goes with that.
    cause = last_line.removeprefix("Error: ").partition(" (log: ")[0]
    raise TaktError(f"takt serve did not start: {cause or 'it printed nothing'}")
