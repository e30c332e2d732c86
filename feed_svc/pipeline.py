"""The stages of a feed's page, in order. Each stage is a module of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from circulo.internal.feed.v1.feed_pb2 import FeedCursor
from circulo_core.api import limits
from circulo_core.domain.keys import BELOW_ALL
from circulo_core.runtime import metrics
from feed_svc.admin.policy import Policies
from feed_svc.caches.content import Content, FeedPost
from feed_svc.caches.interactions import Interactions
from feed_svc.caches.invalidation import CacheInvalidator
from feed_svc.keys import as_keys
from feed_svc.metrics import OPENS, Open
from feed_svc.query import FeedQuery
from feed_svc.ranking.placement import best_first, count_behind
from feed_svc.ranking.ranker import Ranker
from feed_svc.ranking.seen import SeenPosts
from feed_svc.ranking.selection import Selector
from feed_svc.ranking.spread import spread
from feed_svc.reader import Reader
from feed_svc.render import Renderer
from feed_svc.visible import VisiblePosts


class Page(NamedTuple):
    # Serialized FeedItems.
    items: Collection[bytes]
    # Where this page began, and where the next one begins.
    cursor: FeedCursor
    next: FeedCursor | None


@dataclass(frozen=True)
class Pipeline:
    logs: CacheInvalidator
    content: Content
    interactions: Interactions | None
    policies: Policies
    selector: Selector
    ranker: Ranker
    seen: SeenPosts
    posts: VisiblePosts
    renderer: Renderer

    async def open(
        self, viewer_id: str, will_render: bool = True, will_rank: bool = False
    ) -> Reader:
        """Catches up with the logs, and then finds the viewer."""
        if metrics.is_on:
            OPENS.add(1)
        notes, snapshot = Open(), await self.logs.catch_up()
        if will_render and self.interactions:
            self.interactions.prefetch_activity(viewer_id)
        # Begun here, the requests of one catch-up share one read.
        seen = self.seen.read(viewer_id) if will_rank else None
        return Reader(snapshot, await self.content.viewer(viewer_id), notes, seen)

    async def page(
        self, reader: Reader, query: FeedQuery, cursor: FeedCursor | None, size: int, ranked: bool
    ) -> Page:
        """Ranks a walk's first page, picks the page's visible posts, and renders them."""
        if cursor is None:
            high_key = reader.snapshot.high_key
            cursor = FeedCursor(high_key=high_key, before=high_key + 1)
            if ranked:
                await self._rank(reader, query, cursor, size)
        elif cursor.head and not cursor.ranking_failed:
            await self._spread_later_page(cursor, size)
        posts, following = await self.pick(reader, query, cursor, size)
        items = await self.renderer.items(reader, posts)
        return Page(items.values(), cursor, following)

    async def _rank(self, reader: Reader, query: FeedQuery, cursor: FeedCursor, size: int) -> None:
        """Stores the ranked keys in the cursor. They are ranked once, and travel in page tokens."""
        variant = self.policies.variant_of(reader.viewer.user_id)
        cursor.variant, cursor.is_unranked = variant.name, variant.chronological
        if variant.chronological:
            return
        candidates, complete_from = await self.selector.select(reader, query)
        posts = None
        if len(candidates.keys) and await self.ranker.needs_posts(variant):
            keys = candidates.keys.tolist()
            posts = await self.posts.first(reader, query, keys, len(keys))
            is_visible = np.isin(candidates.keys, [post.key for post in posts])
            candidates = candidates.only(is_visible.nonzero()[0])
        # The chronological rest can start below the candidates only if they leave nothing out.
        cursor.before = complete_from or cursor.before
        if not len(candidates.keys):
            return
        if scored := await self.ranker.scores(reader, variant, candidates, posts):
            order = best_first(scored.scores, scored.placements)
            cursor.behind = count_behind(scored.placements)
            sources = candidates.summaries["source"].take(order)
            cursor.head = spread(
                candidates.keys.take(order), sources, size, cursor.behind
            ).tobytes()
        else:
            cursor.ranking_failed = True
            cursor.head = candidates.keys.tobytes() if complete_from else b""

    async def _spread_later_page(self, cursor: FeedCursor, size: int) -> None:
        head, served = np.frombuffer(cursor.head, np.int64), cursor.served
        sources = (await self.selector.recent_posts.summaries(head[served:], {}))["source"]
        rest = spread(head[served:], sources, size, cursor.behind)
        cursor.head = head[:served].tobytes() + rest.tobytes()

    async def pick(
        self,
        reader: Reader,
        query: FeedQuery,
        cursor: FeedCursor,
        size: int,
        room: int = limits.PAGE_BYTES,
    ) -> tuple[list[FeedPost], FeedCursor | None]:
        """A page of the ranked keys and then of the chronological rest, and the next cursor."""
        head, scanned_to = as_keys(cursor.head), 0
        posts: list[FeedPost] = []
        # One more than a page, to know whether there is a next one.
        if head:
            posts = await self.posts.first(reader, query, head[cursor.served :], size + 1)
        if len(posts) <= size and not (head and cursor.before == BELOW_ALL):
            count = size + 1 - len(posts)
            tail, scanned_to = await self.posts.newest(reader, query, count, cursor.before, {*head})
            posts += tail
        page = reader.fitting(posts[:size], room) or posts[:1]
        following = FeedCursor()
        following.CopyFrom(cursor)
        following.served = len(head)
        if len(page) == len(posts):
            following.before = scanned_to
        elif (last := page[-1].key) in head:
            following.served = head.index(last) + 1
        else:
            following.before = last
        return page, following if following.before else None
