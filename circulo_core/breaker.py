"""A circuit breaker, which keeps callers from waiting for an optional part that doesn't answer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from time import monotonic
from typing import TypeVar

from circulo_core.errors import Unavailable

T = TypeVar("T")

# One slow call can be a pause of our own process.
SLOW_FAILURES = 3
TRIAL_SECONDS = 0.5
# A failure this long ago says nothing about the present.
_MEMORY_SECONDS = 10


class Breaker:
    """It opens after several slow failures in a row, and any success closes it.

    A failure that comes quickly holds nobody up, and doesn't count. While the breaker is open,
    calls fail at once, and now and then one is made in the background as a trial.
    """

    def __init__(self, part: str) -> None:
        self._part = part
        self._failures = 0
        self._failure_time = 0.0
        self._trial: asyncio.Task[None] | None = None

    @property
    def is_open(self) -> bool:
        return (
            self._failures >= SLOW_FAILURES and monotonic() < self._failure_time + _MEMORY_SECONDS
        )

    def trip(self) -> None:
        self._failures, self._failure_time = SLOW_FAILURES, monotonic()

    async def call(self, request: Callable[[], Awaitable[T]], timeout: float) -> T:
        """Raises `Unavailable` while it is open, and `TimeoutError` past the time-out."""
        if not self.is_open:
            return await self.attempt(request, timeout)
        if not self._trial and monotonic() >= self._failure_time + TRIAL_SECONDS:
            self._trial = asyncio.create_task(self._try(request, timeout), context=Context())
        raise Unavailable(self._part)

    async def attempt(self, request: Callable[[], Awaitable[T]], timeout: float) -> T:
        """Makes the call even while the breaker is open."""
        began = monotonic()
        try:
            async with asyncio.timeout(timeout):
                answer = await request()
        except Exception:
            # Calls that were under way together fail together, and count as one.
            if began >= self._failure_time and monotonic() - began >= timeout / 2:
                self._failures, self._failure_time = self._failures + 1, monotonic()
            raise
        self._failures = 0
        return answer

    async def _try(self, request: Callable[[], Awaitable[object]], timeout: float) -> None:
        with suppress(Exception):
            await self.attempt(request, timeout)
        self._trial = None
