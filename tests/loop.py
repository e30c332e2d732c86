"""One event loop on a thread, for the servers and stores that tests run in their own process."""

import asyncio
from functools import cache
from threading import Thread


@cache
def _loop():
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


def call_soon(function, *arguments):
    _loop().call_soon_threadsafe(function, *arguments)


def run(awaitable):
    async def wait():
        return await awaitable

    return asyncio.run_coroutine_threadsafe(wait(), _loop()).result(120)
