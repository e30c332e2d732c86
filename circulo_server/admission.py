"""Refuses public calls when too many are in progress or have been kept waiting, and ends streams.

Calls between services are bounded by their callers' batches, and health checks are never refused.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from time import monotonic, time

from circulo.reasons import Reason
from circulo_core.api.auth.caller import expired
from circulo_core.errors import ApiError, Unavailable

CALLS_A_PROBE = 100
# How long a server that is stopping waits for the calls in progress.
GRACE_SECONDS = 10


class Admission:
    """When the event loop is the bottleneck, calls queue inside gRPC, where we can't count them.

    So the server sends itself a `probe` call now and then. Calls ahead of it have waited longer.
    """

    def __init__(
        self,
        max_in_flight: int,
        max_streams: int,
        max_wait: float,
        probe: Callable[[], Awaitable[object]],
    ) -> None:
        self._room = max_in_flight
        self._max_streams = max_streams
        self._streams: set[asyncio.Timeout] = set()
        self._max_wait = max_wait
        self._send_probe = probe
        self._probe: asyncio.Future[object] | None = None
        self._probe_time = 0.0
        self._calls = 0
        self._is_stopping = False

    def __enter__(self) -> None:
        if self._is_backed_up() or self._room <= 0:
            raise ApiError(Reason.OVERLOADED, "the server has too many calls; back off and retry")
        self._room -= 1

    def __exit__(self, *_: object) -> None:
        self._room += 1

    @contextmanager
    def standing_aside(self) -> Iterator[None]:
        """Frees a call's in-flight slot while it waits behind other calls of the same caller."""
        self._room += 1
        try:
            yield
        finally:
            self._room -= 1

    @asynccontextmanager
    async def stream(self, expiry: float) -> AsyncIterator[None]:
        """Ends the stream when the caller's token expires or the server stops."""
        if self._is_stopping:
            raise _stopping()
        if len(self._streams) >= self._max_streams:
            raise ApiError(Reason.OVERLOADED, "the server has too many streams; back off and retry")
        try:
            async with asyncio.timeout(min(expiry - time(), 1e9)) as end:
                self._streams.add(end)
                yield
        except TimeoutError:
            if not end.expired():
                raise
            raise (_stopping() if self._is_stopping else expired()) from None
        finally:
            self._streams.discard(end)

    def end_streams(self) -> None:
        """Streams never end by themselves, and so would delay a shutdown."""
        self._is_stopping = True
        for end in self._streams:
            if not end.expired():
                end.reschedule(0)

    def _is_backed_up(self) -> bool:
        self._calls += 1
        # Behind fewer calls than this, a late probe shows a pause and not a queue.
        if self._calls < CALLS_A_PROBE:
            return False
        if self._probe is None or self._probe.done():
            self._probe = asyncio.ensure_future(self._send_probe())
            self._probe_time, self._calls = monotonic(), 0
            return False
        return monotonic() - self._probe_time > self._max_wait


def _stopping() -> Unavailable:
    return Unavailable("this replica, which is stopping,")
