import asyncio
import gc
import os
import signal
from collections.abc import Sequence

from circulo_core.runtime.settings import Settings
from circulo_core.storage.database.sqlite import SqliteDatabase
from circulo_server import memory, process, telemetry
from circulo_server.logs import start_logging


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def serve(settings: Settings, named: Sequence[str]) -> None:
    # Otherwise importing NumPy would start a thread for each core, for routines that we never call.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    start_logging()
    stop = stop_signal()
    with telemetry.exporting(named):
        async with process.running(settings, named) as server:
            # By default the collector would walk the caches every few seconds, pausing every call.
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            print(f"Serving {', '.join(server.services)} on {server.address}", end="")
            print(f" and {server.http_url}" if server.http_url else "", end="")
            embedded = [s for s in server.runtime.stores.values() if isinstance(s, SqliteDatabase)]
            print(f", with data in {settings.data_dir}" if embedded else "", end="")
            print("" if settings.has_keys else ", and no key: it needs no tokens", flush=True)
            trimming = asyncio.create_task(memory.return_freed_memory(embedded))
            await stop.wait()
            trimming.cancel()
