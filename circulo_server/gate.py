"""Admits the calls of a busy process in groups, so that a group shares each batched query.

gRPC hands over one call every few turns of the event loop. Without the gate, calls would therefore
be at different stages, and each would make its own queries.
"""

import asyncio
from contextvars import Context

# With this many calls in progress, calls overlap enough that waiting to form a group pays off.
_BUSY = 3
# A much larger group of ranked pages would miss its deadline.
_FULL = 32
MOST_SECONDS = 0.05
_POLL_SECONDS = 0.001


class Gate:
    def __init__(self) -> None:
        self._waiting: list[asyncio.Future[None]] = []
        # The running calls of the last group, and those that have since entered without waiting.
        self._inside: set[asyncio.Task[object] | None] = set()
        self._opener: asyncio.Task[None] | None = None

    async def __aenter__(self) -> None:
        if self._waiting or len(self._inside) >= _BUSY:
            if not self._waiting:
                self._opener = asyncio.create_task(self._open_when_ready(), context=Context())
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
        self._inside.add(asyncio.current_task())

    async def __aexit__(self, *_: object) -> None:
        self._inside.discard(asyncio.current_task())

    async def _open_when_ready(self) -> None:
        """Opens when the last group is nearly done and arrivals stop, or when full or overdue."""
        end = asyncio.get_running_loop().time() + MOST_SECONDS
        while asyncio.get_running_loop().time() < end and len(self._waiting) < _FULL:
            before = len(self._waiting)
            await asyncio.sleep(_POLL_SECONDS)
            if len(self._waiting) == before and len(self._inside) < _BUSY:
                break
        waiting, self._waiting, self._inside = self._waiting, [], set()
        for call in waiting:
            if not call.done():
                call.set_result(None)
