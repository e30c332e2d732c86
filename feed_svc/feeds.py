"""The three feeds: which timelines each is made of, and which of their posts it wants."""

from functools import partial

from circulo.feed.v1.feed_pb2 import DEGRADATION_FEED_STORE
from circulo.internal.feed.v1.feed_pb2 import FeedCursor
from circulo_core.domain.sources import community_posts_of, community_source, user_source
from circulo_core.domain.visibility import may_look_inside
from circulo_core.runtime import metrics
from feed_svc.admin.policy import Policies
from feed_svc.filters import Filter, Wanted
from feed_svc.head import Heads
from feed_svc.home import MOST_LEASED_SOURCES, HomeKeys
from feed_svc.metrics import Path
from feed_svc.reader import Reader
from feed_svc.timelines import Span, Timelines
from feed_svc.walk import NewestKeys, Walk


class Feeds:
    def __init__(
        self, timelines: Timelines, home: HomeKeys, heads: Heads, policies: Policies
    ) -> None:
        self._timelines = timelines
        self._home = home
        self._heads = heads
        self._policies = policies

    def home(self, reader: Reader, narrowed: Filter, after: int) -> Walk:
        async def newest_keys(span: Span) -> list[int]:
            keys, path = await self._home.newest(reader.snapshot, reader.viewer, span)
            reader.open.path = reader.open.path or path
            if path is Path.STORE_DOWN:
                reader.degradations.add(DEGRADATION_FEED_STORE)
            return keys

        sources = reader.viewer.sources
        reader.open.has_pulled_sources = len(sources) > MOST_LEASED_SOURCES or (
            metrics.is_on and not reader.snapshot.backlog.marks.isdisjoint(sources)
        )
        return Walk(reader, newest_keys, Wanted(narrowed), after)

    async def community(self, reader: Reader, community_id: str, narrowed: Filter) -> Walk:
        source = community_source(community_id)
        newest_keys = await self._inside(reader, source, [source])
        return Walk(reader, newest_keys, Wanted(narrowed, community=source))

    async def profile(self, reader: Reader, user_id: str, narrowed: Filter) -> Walk:
        source = user_source(user_id)
        newest_keys = await self._inside(reader, source, [source, community_posts_of(user_id)])
        return Walk(reader, newest_keys, Wanted(narrowed, author=source))

    async def begin(self, walk: Walk, page_size: int, ranked: bool) -> FeedCursor:
        """The first page's cursor. Keys are ranked once, here, and then travel in page tokens."""
        high_key = walk.reader.snapshot.high_key
        cursor = FeedCursor(high_key=high_key, before=high_key + 1)
        if ranked:
            variant = self._policies.variant_of(walk.reader.viewer.user_id)
            cursor.variant, cursor.is_unranked = variant.name, variant.chronological
            if not variant.chronological:
                await self._heads.rank(walk, cursor, page_size, variant)
        return cursor

    async def _inside(self, reader: Reader, source: str, names: list[str]) -> NewestKeys:
        is_open = may_look_inside(reader.viewer, await reader.profile(source))
        return partial(self._timelines.newest, names) if is_open else _nothing


async def _nothing(_: Span) -> list[int]:
    return []
