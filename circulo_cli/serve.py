"""`circulo serve`."""

import asyncio
import logging
import signal

from circulo_cli import node
from circulo_core.settings import Settings


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def serve(settings: Settings) -> None:
    start_logging()
    stop = stop_signal()
    async with node.running(settings) as server:
        print(f"Serving on {server.address}, with data in {settings.data_dir}", flush=True)
        await stop.wait()
