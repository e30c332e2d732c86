"""Pauses a server that runs in the test's process, in the middle of one of its steps."""

import asyncio
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def pausing(net, seam, *, before=None, after=None):
    """Holds the next call of `seam` while `before` runs, and its answer while `after` runs.

    A seam is `store.METHOD` of the feed store, or `SERVICE.RPC` of an internal service.
    """
    owner, name = seam.split(".")
    if owner == "store":
        store = net.process.runtime.feed_store()
        methods, real = vars(store), getattr(store, name)
    else:
        name = f"/circulo.internal.{owner}.v1.{owner.title()}InternalService/{name}"
        methods = net.process.runtime.local_methods
        real = methods[name]
    began, ended = [], []

    async def paused(*arguments):
        if began:
            return await real(*arguments)
        began.append(seam)
        if before:
            await asyncio.to_thread(before)
        answer = await real(*arguments)
        if after:
            await asyncio.to_thread(after)
        ended.append(seam)
        return answer

    with patch.dict(methods, {name: paused}):
        yield
    assert ended, f"the pause at {seam} was never reached, or failed"
