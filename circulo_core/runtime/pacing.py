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
_LONGEST_REST = 0.02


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

    A request takes dozens of turns of the event loop, so yielding a single turn would make it
    wait for dozens of pieces. A rest is therefore a real pause, in proportion to the work.
    """

    def __init__(self) -> None:
        self._rested_at = thread_time()

    async def rest(self) -> None:
        if (busy := thread_time() - self._rested_at) >= _BUSY_SECONDS:
            await asyncio.sleep(min(busy * _REST_SHARE, _LONGEST_REST))
            self._rested_at = thread_time()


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
