"""Chooses between pushing and pulling each source by cost. Either choice keeps feeds exact."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import exp

from cachetools import LRUCache

from circulo_core.runtime.clock import DAY, HOUR, Clock
from circulo_core.runtime.delivery_costs import USUAL_OPENS_A_DAY, Traffic
from circulo_core.runtime.readership import Readership
from fanout_svc.traffic import Sampler

# Over a lease's three days, a busier source alone would write a third of the entries that are read.
BUSY_POSTS_A_DAY = 60
# A choice stands until the other is this much cheaper, so that it doesn't flap.
MARGIN = 1.5
# Below both of these, finding out costs more than pushing.
SMALL_AUDIENCE, QUIET_POSTS_A_DAY = 200, 4
# Listing more members than this many thresholds would miss the delivery window, however few read.
MOST_LISTED = 10
_SAMPLE_SECONDS = 6 * HOUR


@dataclass(slots=True)
class _Known:
    # Each post adds 1, and it decays over a day.
    posts_a_day: float = 0
    post_time: float = 0
    readers: float = 0
    sample_time: float = -DAY
    is_pulled: bool = False


class Chooser:
    def __init__(
        self, sampler: Sampler, readership: Readership, entry_cost: float, clock: Clock
    ) -> None:
        self._sampler = sampler
        self._readership = readership
        self._entry_cost = entry_cost
        self._clock = clock
        self._known: LRUCache[str, _Known] = LRUCache(200_000)

    async def to_pull(self, keys: Mapping[str, Sequence[int]], threshold: int) -> list[str]:
        now = self._clock()
        audiences = await self._sampler.audiences(keys)
        weighed = {}
        for source, posts in keys.items():
            known = self._known.setdefault(source, _Known())
            known.posts_a_day *= exp(min(known.post_time - now, 0) / DAY)
            known.posts_a_day, known.post_time = known.posts_a_day + len(posts), now
            is_small = audiences[source].size < min(SMALL_AUDIENCE, threshold)
            if known.is_pulled or not (is_small and known.posts_a_day < QUIET_POSTS_A_DAY):
                weighed[source] = known
        stale = [s for s, known in weighed.items() if now > known.sample_time + _SAMPLE_SECONDS]
        for source, (_, readers) in (await self._sampler.readers(stale)).items():
            weighed[source].readers, weighed[source].sample_time = readers, now
        for source, known in weighed.items():
            traffic = Traffic(audiences[source].size, known.readers, known.posts_a_day)
            known.is_pulled = self._should_pull(traffic, known.is_pulled, threshold)
        return [source for source, known in weighed.items() if known.is_pulled]

    def note_readers(self, counted: Mapping[str, int]) -> None:
        """A push counts what a sample only estimates."""
        for source, readers in counted.items():
            if known := self._known.get(source):
                known.readers, known.sample_time = readers, self._clock()

    def _should_pull(self, traffic: Traffic, is_pulled: bool, threshold: int) -> bool:
        leaning = MARGIN if is_pulled else 1
        if (
            traffic.readers * leaning >= threshold
            or traffic.posts_a_day * leaning > BUSY_POSTS_A_DAY
        ):
            return True
        push = traffic.push_cost(self._entry_cost)
        pull = traffic.pull_cost(self._readership.opens_a_day or USUAL_OPENS_A_DAY)
        return push * MARGIN > pull if is_pulled else push > pull * MARGIN
