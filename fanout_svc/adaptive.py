"""Remembers which sources adaptive fan-out pulls: very busy sources, and widely read sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import exp

from cachetools import LRUCache

from circulo_core.domain import delivery_rule
from circulo_core.domain.keys import key_millis
from circulo_core.runtime.clock import DAY, HOUR, Clock

# A busy source stays pulled until it falls to this share of the limit, so that it doesn't flap.
_QUIET_SHARE = 2 / 3
_RECOUNT_SECONDS = 6 * HOUR


@dataclass(slots=True)
class _Activity:
    # Each post adds 1, and the sum decays over a day.
    posts_a_day: float = 0
    post_time: float = 0
    is_busy: bool = False
    # The number of lease holders that the last push had found when it ended or gave up.
    readers: int = 0
    count_time: float = 0


class SourceActivity:
    """Tracks posts and readers by source, in memory. A restart costs only a few extra pushes."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._sources: LRUCache[str, _Activity] = LRUCache(200_000)

    def note_posts(self, keys: Mapping[str, Sequence[int]], threshold: int) -> list[str]:
        """Counts new posts by source, and returns the sources to pull with no audience read."""
        now, pulled = self._clock(), []
        for source, posts in keys.items():
            known = self._sources.setdefault(source, _Activity())
            weight = sum(_decay(now - key_millis(key) / 1000) for key in posts)
            known.posts_a_day *= _decay(now - known.post_time)
            known.posts_a_day, known.post_time = known.posts_a_day + weight, now
            limit = delivery_rule.BUSY_POSTS_A_DAY * (_QUIET_SHARE if known.is_busy else 1)
            known.is_busy = known.posts_a_day > limit
            is_counted = now < known.count_time + _RECOUNT_SECONDS
            if known.is_busy or (is_counted and known.readers >= threshold):
                pulled.append(source)
        return pulled

    def note_readers(self, counted: Mapping[str, int]) -> None:
        for source, readers in counted.items():
            if known := self._sources.get(source):
                known.readers, known.count_time = readers, self._clock()


def _decay(age_seconds: float) -> float:
    """Posts count by their own time, so that imported history makes no source busy."""
    return exp(-max(age_seconds, 0) / DAY)
