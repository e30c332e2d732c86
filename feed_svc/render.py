"""Joins visible posts' cached parts, their counts and the viewer's reactions into FeedItems."""

import asyncio
import logging
from functools import lru_cache
from operator import attrgetter
from time import monotonic

import numpy as np

from circulo.feed.v1.feed_pb2 import DEGRADATION_INTERACTIONS, FeedItem
from circulo_core.errors import Unavailable
from feed_svc.caches.columns import KeyArray, PostColumns
from feed_svc.caches.content import FeedPost
from feed_svc.caches.interactions import Interactions
from feed_svc.reader import Reader
from feed_svc.visible import VisiblePosts

logger = logging.getLogger(__name__)

# Mapped over a page's posts, these run no Python for each post.
_key, _ref, _item, _whole_bytes = map(attrgetter, ("key", "ref", "item", "whole_bytes"))


class Renderer:
    def __init__(
        self, posts: VisiblePosts, columns: PostColumns, interactions: Interactions | None
    ) -> None:
        self._posts = posts
        self._columns = columns
        self._interactions = interactions
        self._has_warned = False

    async def items(self, reader: Reader, posts: list[FeedPost]) -> dict[int, bytes]:
        """Visible posts' FeedItems by key, in order. A large post that is gone is left out."""
        if any(map(_whole_bytes, posts)):
            posts = await self._with_whole_posts(reader, posts)
        if not posts:
            return {}
        keys = list(map(_key, posts))
        numbers = await self._numbers(reader, keys, list(map(_ref, posts)))
        parts = zip(map(_item, posts), *reader.profiles_of(posts), numbers, strict=True)
        return dict(zip(keys, map(b"".join, parts), strict=True))

    async def _with_whole_posts(self, reader: Reader, posts: list[FeedPost]) -> list[FeedPost]:
        loaded = await self._posts.content.whole_posts([p.key for p in posts if p.whole_bytes])
        whole = {post.key: post for post in await self._posts.admit(reader, loaded)}
        return [whole.get(p.key, p) for p in posts if not p.whole_bytes or p.key in whole]

    async def _numbers(self, reader: Reader, keys: list[int], refs: list[str]) -> list[bytes]:
        """Each post's counts and the viewer's reaction, as a part of a FeedItem."""
        if self._interactions and DEGRADATION_INTERACTIONS not in reader.degradations:
            try:
                return await self._current_numbers(self._interactions, reader, np.array(keys), refs)
            except (Unavailable, TimeoutError):
                reader.degradations.add(DEGRADATION_INTERACTIONS)
        if not (self._interactions or self._has_warned):
            logger.warning("pages are without counts: there is no --interaction-target")
            self._has_warned = True
        return [b""] * len(keys)

    async def _current_numbers(
        self, interactions: Interactions, reader: Reader, keys: KeyArray, refs: list[str]
    ) -> list[bytes]:
        viewer_id = reader.viewer.user_id
        end, wait = monotonic() + interactions.timeout, interactions.timeout
        activity = await interactions.activity(viewer_id, reader.snapshot.interactions, wait)
        kinds = activity.kinds
        counts, stale = self._columns.counts_of(keys)
        unknown = [] if activity.has_all_reactions else [ref for ref in refs if ref not in kinds]
        if unknown or len(stale):
            stale_refs = [refs[index] for index in stale.tolist()]
            async with asyncio.timeout(end - monotonic()):
                counts[stale], own = await interactions.load_counts(
                    keys[stale], stale_refs, viewer_id, unknown
                )
            if answers := dict(zip(unknown, own, strict=True)):
                interactions.note_own_kinds(viewer_id, activity, answers)
                kinds = answers | kinds
        return list(map(_serialized, *counts.T[:2].tolist(), map(kinds.get, refs)))


@lru_cache(maxsize=10_000)
def _serialized(reactions: int, comments: int, own_kind: str | None) -> bytes:
    item = FeedItem(
        reaction_count=reactions, comment_count=comments, viewer_reaction=own_kind or ""
    )
    return item.SerializeToString()
