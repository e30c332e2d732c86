"""Lists a feed's keys from newest to oldest, in growing rounds, within a request's budget."""

from dataclasses import dataclass

from circulo_core.domain.sources import community_posts_of, source_id
from circulo_core.domain.visibility import may_look_inside
from circulo_core.runtime.pacing import Pacer
from feed_svc.caches.content import Content
from feed_svc.candidates.home import HomeKeys
from feed_svc.candidates.timelines import Timelines
from feed_svc.keys import Keys, Span, as_keys
from feed_svc.query import EVERYTHING, FeedQuery
from feed_svc.reader import Reader

SCAN_BUDGET = 10_000
MOST_KEYS_A_ROUND = 600
# A filter's mask drops most keys before any post is loaded, so its rounds can be this much longer.
_FILTERED_ROUND_FACTOR = 4


@dataclass(frozen=True)
class FeedKeys:
    """Says which timelines each of the three feeds is made of."""

    home: HomeKeys
    timelines: Timelines
    content: Content

    async def newest(self, reader: Reader, query: FeedQuery, span: Span) -> Keys:
        if query.known_keys:
            return query.known_keys.newest(span)
        if not (source := query.community or query.author):
            return await self.home.newest(reader, span)
        if not may_look_inside(reader.viewer, await self.content.profile(reader.viewer, source)):
            return as_keys()
        names = [source, community_posts_of(source_id(source))] if query.author else [source]
        return await self.timelines.newest(names, span)


class Scan:
    def __init__(
        self, source: FeedKeys, reader: Reader, query: FeedQuery, before: int, first_round: int
    ) -> None:
        self._source = source
        self._reader = reader
        self._query = query
        self._limit = first_round
        self._pacer: Pacer | None = None
        self._has_begun = False
        # Every key from this one up has been listed. 0 once the feed has no more.
        self.reached = min(before, reader.snapshot.high_key + 1)

    async def next_keys(self) -> Keys:
        """Empty at the end of the feed, and when the budget is spent."""
        reader, query = self._reader, self._query
        most = MOST_KEYS_A_ROUND * (1 if query.filter is EVERYTHING else _FILTERED_ROUND_FACTOR)
        limit = min(self._limit, most, SCAN_BUDGET - reader.scanned)
        if limit <= 0 or (self._has_begun and not self.reached):
            return as_keys()
        if self._has_begun:
            self._pacer = self._pacer or Pacer()
            await self._pacer.rest()
        keys = await self._source.newest(reader, query, Span(query.after, self.reached, limit))
        reader.scanned += len(keys)
        self.reached = keys[-1] if len(keys) == limit else 0
        self._limit, self._has_begun = 4 * limit, True
        return keys
