"""Work that goes on beside the requests."""

import asyncio
import os
import traceback
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager


@asynccontextmanager
async def background(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """Runs an endless loop for as long as the block lasts."""

    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            traceback.print_exception(task.exception())
            # Without it this replica would look well and serve wrongly.
            os._exit(1)

    task = asyncio.create_task(work)
    task.add_done_callback(report)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
