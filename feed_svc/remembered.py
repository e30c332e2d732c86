"""Keys of the home feeds that were opened lately, kept up to date from the post log."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Set
from itertools import compress
from typing import NamedTuple

from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.visibility import Viewer
from circulo_core.runtime.clock import MINUTE, Clock
from feed_svc.fifo_cache import FifoCache
from feed_svc.timelines import Span, Window

# With more posts than this to look through, reading the feed store is cheaper.
MOST_ARRIVALS = 4_000
MOST_KEYS = 250
# After this an open reads the feed store again, which is what gives a reader their next lease.
SECONDS = 10 * MINUTE


class Arrivals:
    """The latest posts that this process has read of in the log, numbered in that order."""

    def __init__(self) -> None:
        self.count = 0
        self._sources: list[str] = []
        self._keys: list[int] = []

    def add(self, source: str, key: int) -> None:
        self.count += 1
        self._sources.append(source)
        self._keys.append(key)
        if len(self._keys) > 2 * MOST_ARRIVALS:
            del self._sources[:MOST_ARRIVALS], self._keys[:MOST_ARRIVALS]

    def skip(self) -> None:
        """Records that posts were missed, which makes every earlier count unusable."""
        self.count, self._sources, self._keys = self.count + 1, [], []

    def keys_since(self, count: int, sources: Set[str]) -> list[int] | None:
        """The keys that these sources added after `count`, or None if some are no longer held."""
        if (start := len(self._keys) - (self.count - count)) < 0:
            return None
        return list(compress(self._keys[start:], map(sources.__contains__, self._sources[start:])))


class _Feed(NamedTuple):
    """Holds every key from `floor` up to below `ceiling`, among the first `arrived` posts."""

    stamp: tuple[int, int]
    expire_time: float
    arrived: int
    ascending: "array[int]"
    floor: int
    ceiling: int


class FeedKeyCache:
    """Cached keys are valid as long as a feed checkpoint is: until a reset or a new subscription.

    A viewer has up to two runs of keys: the newest, and the run that a later page last read.
    """

    def __init__(self, arrivals: Arrivals, clock: Clock, max_bytes: int) -> None:
        self._arrivals = arrivals
        self._clock = clock
        self._feeds = FifoCache[tuple[str, bool], _Feed](
            lambda feed: 400 + 8 * len(feed.ascending), max_bytes
        )

    def newest(self, epoch: int, viewer: Viewer, span: Span) -> list[int] | None:
        """Returns None unless the cache holds every key that the span asks for."""
        keys = self._read(epoch, viewer, span, is_top=True)
        return self._read(epoch, viewer, span, is_top=False) if keys is None else keys

    def remember(
        self, epoch: int, arrived: int, viewer: Viewer, found: Window, ceiling: int
    ) -> None:
        keys, floor = _with(array("q", sorted(found.keys)), found.floor, ())
        stamp, expire_time = (epoch, viewer.subscriptions), self._clock() + SECONDS
        feed = _Feed(stamp, expire_time, arrived, keys, floor, ceiling)
        self._feeds.put((viewer.user_id, ceiling == ABOVE_ALL), feed)

    def _read(self, epoch: int, viewer: Viewer, span: Span, is_top: bool) -> list[int] | None:
        feed = self._feeds.get((viewer.user_id, is_top))
        if not feed or feed.stamp != (epoch, viewer.subscriptions) or span.before > feed.ceiling:
            return None
        later = self._arrivals.keys_since(feed.arrived, viewer.sources)
        if later is None or self._clock() >= feed.expire_time:
            return None
        if feed.arrived < self._arrivals.count:
            keys, floor = _with(feed.ascending, feed.floor, (k for k in later if k < feed.ceiling))
            feed = feed._replace(arrived=self._arrivals.count, ascending=keys, floor=floor)
            self._feeds.put((viewer.user_id, is_top), feed)
        start, end = (
            bisect_right(feed.ascending, span.after),
            bisect_left(feed.ascending, span.before),
        )
        if end - start < span.limit and feed.floor > span.after + 1:
            return None
        return feed.ascending[max(start, end - span.limit) : end].tolist()[::-1]


def _with(ascending: "array[int]", floor: int, more: Iterable[int]) -> tuple["array[int]", int]:
    keys = ascending[:]
    for key in more:
        place = bisect_left(keys, key)
        if key >= floor and (place == len(keys) or keys[place] != key):
            keys.insert(place, key)
    return (keys[-MOST_KEYS:], keys[-MOST_KEYS]) if len(keys) > MOST_KEYS else (keys, floor)
