"""Keeps the fleet's picture of its workers up to date."""

import asyncio
import logging
from collections.abc import Sequence

from takt.errors import TaktError, Unavailable
from takt.model_config import ModelConfig
from takt_frontend.adapters.triton import TritonLink
from takt_frontend.services.fleet import TICK_S, Fleet
from takt_frontend.services.runs import ModelVersion

POLL_S = 1.0
RETRY_S = 0.1
CLOSE_S = 2.0

log = logging.getLogger(__name__)


async def follow(fleet: Fleet, workers: Sequence[str]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for address in dict.fromkeys(workers):
            tasks.create_task(_follow_worker(fleet, address))
        while True:
            await asyncio.sleep(TICK_S)
            fleet.tick()


async def _follow_worker(fleet: Fleet, address: str) -> None:
    link = TritonLink(address)
    known: set[ModelVersion] | None = None
    try:
        while True:
            try:
                versions = await link.versions()
                if versions != known:
                    fleet.update(address, link, await _configs(link, address, versions))
                    known = versions
            except Unavailable as error:
                if known is not None:
                    log.warning("worker %s does not answer: %s", address, error.detail)
                known = None
            await asyncio.sleep(POLL_S if known else RETRY_S)
    finally:
        fleet.update(address, link, {})
        await link.close(CLOSE_S)


async def _configs(
    link: TritonLink, address: str, versions: set[ModelVersion]
) -> dict[ModelVersion, ModelConfig]:
    configs = {}
    for version in versions:
        try:
            if config := await link.config(version):
                configs[version] = config
        except Unavailable:
            raise
        except TaktError as error:
            log.error("worker %s: %s", address, error.detail)
    return configs
