"""How many people read each day, and how often. Feed counts; fan-out and metrics ask."""

from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from circulo_core.runtime import metrics
from circulo_core.runtime.clock import DAY, HOUR, Clock

if TYPE_CHECKING:
    from redis.asyncio import Redis

_READERS = metrics.meter.create_gauge("circulo.feed.readers", "", "Since midnight, UTC.")
_MOST_READERS = 200_000


class Readership:
    """Through Redis, all processes count together, to about 1%. Otherwise each counts alone."""

    def __init__(self, redis: "Redis | None", clock: Clock) -> None:
        self._redis = redis
        self._clock = clock
        self._began = clock()
        self._readers: set[bytes] = set()
        self._opens = 0
        # For each reader. 0 until there has been an hour to tell from.
        self.opens_a_day = 0.0

    def note_open(self, viewer_id: str) -> None:
        if len(self._readers) < _MOST_READERS:
            self._readers.add(blake2b(viewer_id.encode(), digest_size=8).digest())
            self._opens += 1

    async def update(self) -> bool:
        now = self._clock()
        if self._redis:
            readers, opens, began = await self._count_in_redis(self._redis, now)
        else:
            readers, opens, began = len(self._readers), self._opens, self._began
            if now // DAY != began // DAY:
                self._began, self._readers, self._opens = now, set(), 0
        _READERS.set(readers)
        # Early in a day few have read, and each of them seems to read all the time.
        if readers and now - began > (12 * HOUR if self.opens_a_day else HOUR):
            self.opens_a_day = opens / readers * DAY / (now - began)
        return False

    async def _count_in_redis(self, redis: "Redis", now: float) -> tuple[int, int, float]:
        from circulo_core.runtime.redis_client import reaching_redis

        readers, opens, began = (
            f"circulo:{n}:{now // DAY:.0f}" for n in ("readers", "opens", "began")
        )
        pipeline: Any = redis.pipeline()
        pipeline.pfadd(readers, *self._readers).pfcount(readers).incrby(opens, self._opens)
        pipeline.set(began, now, nx=True, ex=2 * DAY).get(began)
        pipeline.expire(readers, 2 * DAY).expire(opens, 2 * DAY)
        self._readers, self._opens = set(), 0
        with reaching_redis():
            replies = await pipeline.execute()
        return replies[1], replies[2], float(replies[4])
