"""Turns the signals that end a server into a cancellation, so that every `finally` runs."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any


async def until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Runs `work` until Ctrl-C, SIGTERM or SIGHUP. A second signal cuts the draining short."""
    task = asyncio.ensure_future(work)
    loop = asyncio.get_running_loop()
    deaf_until = 0.0

    def stop() -> None:
        # A signal to the process group comes twice under `make run`, since make passes its own on.
        nonlocal deaf_until
        if loop.time() >= deaf_until:
            deaf_until = loop.time() + 0.25
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            loop.add_signal_handler(number, stop)
    with contextlib.suppress(asyncio.CancelledError):
        await task
