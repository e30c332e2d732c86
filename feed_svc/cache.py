"""A cache, bounded in bytes, that never keeps or shares a value older than its last eviction."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from itertools import compress
from operator import not_
from typing import Generic, TypeVar

from circulo_core.errors import Unavailable
from circulo_core.runtime import metrics, tracing
from circulo_core.runtime.batching import chunks
from feed_svc.fifo_cache import FifoCache
from feed_svc.metrics import CACHE_LOOKUPS

K = TypeVar("K")
V = TypeVar("V")

# A fill outlives its callers, so without a time limit a slow service's queue would only grow.
FILL_SECONDS = 15


class Cache(Generic[K, V]):
    """`load` takes up to `chunk` keys, and leaves out those that don't exist; they read as None."""

    def __init__(
        self,
        load: Callable[[list[K]], Awaitable[Mapping[K, V | None]]],
        *,
        name: str,
        chunk: int,
        size_of: Callable[[V], int],
        max_bytes: int,
    ) -> None:
        self._load = load
        self._name = name
        self._chunk = chunk
        self._values = FifoCache[K, V | None](
            lambda value: size_of(value) if value else 0, max_bytes
        )
        self._fills: dict[K, asyncio.Task[Mapping[K, V | None]]] = {}

    async def get(self, keys: Collection[K]) -> dict[K, V | None]:
        return dict(zip(keys, await self.values(keys), strict=True))

    async def values(self, keys: Collection[K]) -> list[V | None]:
        """Returns the values in the order of `keys`."""
        values = list(map(self._values.get, keys))
        missing = [] if all(values) else self._missing(keys, values)
        if metrics.is_on:
            for result, count in (("hit", len(keys) - len(missing)), ("miss", len(missing))):
                if count:
                    CACHE_LOOKUPS.add(count, {"cache": self._name, "result": result})
        if missing:
            self._start_fills([key for _, key in missing if key not in self._fills])
            for place, key, fill in [(place, key, self._fills[key]) for place, key in missing]:
                # Shielded, because other requests wait for the same fill.
                loaded = fill.result() if fill.done() else await asyncio.shield(fill)
                values[place] = loaded.get(key)
        return values

    def _missing(self, keys: Collection[K], values: list[V | None]) -> list[tuple[int, K]]:
        empty = compress(enumerate(keys), map(not_, values))
        return [(place, key) for place, key in empty if key not in self._values]

    def evict(self, key: K) -> None:
        """A fill under way still answers those who already wait for it, and nobody else."""
        self._values.drop(key)
        self._fills.pop(key, None)

    def clear(self) -> None:
        self._values.clear()
        self._fills.clear()

    def _start_fills(self, keys: list[K]) -> None:
        for chunk in chunks(keys, self._chunk):
            fill = asyncio.create_task(self._fill(chunk), context=tracing.trace_alone())
            # Marks a failure as seen, in case all who waited have left.
            fill.add_done_callback(lambda task: task.cancelled() or task.exception())
            self._fills.update(dict.fromkeys(chunk, fill))

    async def _fill(self, keys: list[K]) -> Mapping[K, V | None]:
        this = asyncio.current_task()
        try:
            async with asyncio.timeout(FILL_SECONDS):
                loaded = await self._load(keys)
        except TimeoutError:
            raise Unavailable("the graph or post service") from None
        finally:
            current = [key for key in dict.fromkeys(keys) if self._fills.get(key) is this]
            for key in current:
                del self._fills[key]
        for key in current:
            self._values.put(key, loaded.get(key))
        return loaded
