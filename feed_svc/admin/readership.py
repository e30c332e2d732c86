"""Counts the people who read each day, for a metric, and how often they read, for planning."""

from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from circulo_core.runtime import metrics
from circulo_core.runtime.clock import DAY, HOUR, Clock

if TYPE_CHECKING:
    from redis.asyncio import Redis

_READERS = metrics.meter.create_gauge("circulo.feed.readers", "", "Distinct readers today (UTC).")
_MOST_READERS = 200_000


class Readership:
    def __init__(self, redis: "Redis | None", clock: Clock) -> None:
        self._redis = redis
        self._clock = clock
        self._began = clock()
        self._readers: set[bytes] = set()
        self._unsent: set[bytes] = set()
        self._opens = 0
        # The pages that this replica serves a day for each reader. 0 during its first hour.
        self.opens_a_day = 0.0

    def note_open(self, viewer_id: str) -> None:
        reader = blake2b(viewer_id.encode(), digest_size=8).digest()
        if self._redis:
            self._unsent.add(reader)
        if len(self._readers) < _MOST_READERS:
            self._readers.add(reader)
            self._opens += 1

    async def update(self) -> bool:
        now, readers = self._clock(), len(self._readers)
        # Early in a day the rate comes out too high, so an existing estimate stays for 12 hours.
        if readers and now - self._began > (12 * HOUR if self.opens_a_day else HOUR):
            self.opens_a_day = self._opens / readers * DAY / (now - self._began)
        if now // DAY != self._began // DAY:
            self._began, self._readers, self._opens = now, set(), 0
        _READERS.set(await self._count_in_redis(self._redis, now) if self._redis else readers)
        return False

    async def _count_in_redis(self, redis: "Redis", now: float) -> int:
        """Counts today's readers of all replicas in a HyperLogLog, to within about 1%."""
        from circulo_core.runtime.redis_client import reaching_redis

        key, unsent, self._unsent = f"circulo:readers:{now // DAY:.0f}", self._unsent, set()
        pipeline: Any = redis.pipeline()
        with reaching_redis():
            replies = await pipeline.pfadd(key, *unsent).expire(key, 2 * DAY).pfcount(key).execute()
        return int(replies[-1])
