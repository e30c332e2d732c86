"""Keeps long work from holding up the requests that share its event loop and its write lock."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic, thread_time
from typing import TypeVar

T = TypeVar("T")

# A row counts as one more unit of work for each this many of its bytes.
BYTES_A_UNIT = 2_048
_BUSY_SECONDS = 0.01
_REST_SHARE = 0.25
_LONGEST_REST, _LONGEST_BULK_REST = 0.02, 0.05
# Long enough for gRPC to hand over the calls that have arrived.
_POLL_SECONDS = 0.001
_RECENT_SECONDS = 1.0


def work_of(size_in_bytes: int) -> int:
    return 1 + size_in_bytes // BYTES_A_UNIT


def slices(items: Iterable[T], weigh: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Runs of items that weigh up to `limit` together. A heavier item is a run of its own."""
    run: list[T] = []
    weight = 0
    for item in items:
        own = weigh(item)
        if run and weight + own > limit:
            yield run
            run, weight = [], 0
        run.append(item)
        weight += own
    if run:
        yield run


class Pacer:
    """A long loop calls `rest` after each piece of its work.

    A request takes dozens of turns of the event loop, so if the loop yielded a single turn, a
    request would wait for dozens of pieces. A rest is therefore a sleep, in proportion to the work.
    """

    def __init__(self) -> None:
        self._rested_at = thread_time()

    async def rest(self) -> None:
        if (busy := thread_time() - self._rested_at) >= _BUSY_SECONDS:
            await self._pause(busy)
            self._rested_at = thread_time()

    async def _pause(self, busy: float) -> None:
        await asyncio.sleep(min(busy * _REST_SHARE, _LONGEST_REST))


class _Calls:
    count = 0
    _last_end = -_RECENT_SECONDS

    def __enter__(self) -> None:
        self.count += 1

    def __exit__(self, *_: object) -> None:
        self.count -= 1
        self._last_end = monotonic()

    def are_recent(self) -> bool:
        return bool(self.count) or monotonic() - self._last_end < _RECENT_SECONDS


# The server enters this context manager for each public unary call that isn't an import.
ordinary_calls = _Calls()


class BulkPacer(Pacer):
    """For imports and exports, which get half of a busy server's time and all of an idle one's."""

    async def _pause(self, busy: float) -> None:
        end = monotonic() + min(busy, _LONGEST_BULK_REST)
        await asyncio.sleep(_POLL_SECONDS)
        while ordinary_calls.count and monotonic() < end:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)


class StepSize:
    """How much work a job's next step may take on: less after a step that failed or was slow."""

    def __init__(self, largest: int, slow_seconds: float = 0.1) -> None:
        self._largest = self._size = largest
        self._slow_seconds = slow_seconds

    @contextmanager
    def step(self) -> Iterator[int]:
        began = monotonic()
        try:
            yield self._size
        except Exception:
            self._size = max(self._size // 4, 1)
            raise
        if monotonic() - began > self._slow_seconds:
            # On a slow disk or a busy machine every step is slow, and tiny ones would fall behind.
            self._size = max(self._size // 2, min(self._size, self._largest // 8), 1)
        else:
            self._size = min(2 * self._size, self._largest)
