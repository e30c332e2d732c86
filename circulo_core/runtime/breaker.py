"""A circuit breaker, which keeps callers from waiting for a slow optional dependency."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from math import inf
from time import monotonic
from typing import TypeVar

from circulo_core.errors import Unavailable

T = TypeVar("T")

# Slow calls in a row that open the breaker. A single one may be a pause of our own process.
SLOW_CALLS = 3
TRIAL_SECONDS = 0.5
# An open breaker closes by itself this long after the last slow call, which is then out of date.
_MEMORY_SECONDS = 10


class Breaker:
    """Opens after several slow calls in a row, and closes on a quick answer.

    A quick failure delays nobody, so it doesn't count. While the breaker is open, calls fail at
    once, and now and then a call is made in the background as a trial.
    """

    def __init__(self, part: str, slowest_answer: float = inf) -> None:
        self._part = part
        self._slowest_answer = slowest_answer
        self._slow_calls = 0
        self._slow_time = 0.0
        self._trial: asyncio.Task[None] | None = None

    @property
    def is_open(self) -> bool:
        return self._slow_calls >= SLOW_CALLS and monotonic() < self._slow_time + _MEMORY_SECONDS

    def trip(self) -> None:
        self._slow_calls, self._slow_time = SLOW_CALLS, monotonic()

    def close(self) -> None:
        self._slow_calls = 0

    async def call(self, request: Callable[[], Awaitable[T]], timeout: float) -> T:
        """Raises `Unavailable` while the breaker is open, and `TimeoutError` after `timeout`."""
        if not self.is_open:
            return await self._attempt(request, timeout)
        if not self._trial and monotonic() >= self._slow_time + TRIAL_SECONDS:
            self._trial = asyncio.create_task(self._try(request, timeout), context=Context())
        raise Unavailable(self._part)

    async def _attempt(self, request: Callable[[], Awaitable[T]], timeout: float) -> T:
        began = monotonic()
        try:
            async with asyncio.timeout(timeout):
                answer = await request()
        except Exception:
            if monotonic() - began >= timeout / 2:
                self._note_slow_call(began)
            raise
        if monotonic() - began > self._slowest_answer:
            self._note_slow_call(began)
        else:
            self.close()
        return answer

    def _note_slow_call(self, began: float) -> None:
        # Calls that were under way together are slow together, and count as one.
        if began >= self._slow_time:
            self._slow_calls, self._slow_time = self._slow_calls + 1, monotonic()

    async def _try(self, request: Callable[[], Awaitable[object]], timeout: float) -> None:
        with suppress(Exception):
            await self._attempt(request, timeout)
        self._trial = None
