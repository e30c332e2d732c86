"""Streams of a home feed. The logs that every open reads also say which of them to wake."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import NamedTuple

from circulo.feed.v1.feed_pb2 import WatchHomeFeedResponse
from circulo.internal.feed.v1.feed_pb2 import FeedCursor
from circulo_core.api import limits
from circulo_core.events.watchers import Watch
from circulo_core.runtime.wakeups import Wakeup
from feed_svc.changes import ANY_POST, relations_of
from feed_svc.feeds import Feeds
from feed_svc.filters import Filter
from feed_svc.reader import Reader, Readers
from feed_svc.timelines import Timelines, Window

MESSAGE_POSTS = limits.PAGE_SIZE_MAX
MOST_WATCHED_SOURCES = 2_000
# The feed store's poll reads the logs more often than this, unless that store is down.
_STALE_SECONDS = 0.4


class News(NamedTuple):
    response: WatchHomeFeedResponse
    # Every post up to this key has been sent.
    high_key: int


@dataclass(slots=True)
class _Stream:
    viewer_id: str
    narrowed: Filter
    # Every post up to this key has been sent.
    after: int
    # A feed runs newest first. These keys are where its pages end, to send the oldest page first.
    bounds: list[int] = field(default_factory=list)
    # The epoch and the count of arrivals when it last looked for new posts.
    last_look: tuple[int, int] = (-1, 0)


class Live:
    def __init__(
        self, readers: Readers, feeds: Feeds, timelines: Timelines, posted: Wakeup
    ) -> None:
        self._timelines = timelines
        self._readers = readers
        self._changes = readers.changes
        self._feeds = feeds
        self._posted = asyncio.Event()
        posted.listen(self._posted)

    async def poll(self) -> bool:
        is_due = self._posted.is_set() or monotonic() > self._changes.read_time + _STALE_SECONDS
        self._posted.clear()
        if is_due and self._changes.watchers:
            await self._changes.catch_up()
        return False

    async def watch(
        self, viewer_id: str, narrowed: Filter, after: int | None
    ) -> AsyncGenerator[News, None]:
        watchers = self._changes.watchers
        with watchers.watching() as watch:
            async with watchers.turn(viewer_id):
                high_key = (await self._readers.open(viewer_id)).snapshot.high_key
            stream = _Stream(viewer_id, narrowed, high_key if after is None else after)
            yield News(WatchHomeFeedResponse(), stream.after)
            while True:
                async with watchers.turn(viewer_id):
                    news = await self._advance(stream, watch)
                if news:
                    yield news
                    del news
                if not stream.bounds:
                    await watch.wait()

    async def _advance(self, stream: _Stream, watch: Watch) -> News | None:
        """Looks at one page of new posts, and gives it as a message if it is the oldest."""
        if stream.bounds:
            reader, arrived_keys = await self._readers.open(stream.viewer_id), None
        else:
            reader = await self._follow(watch, stream.viewer_id)
            arrived_keys = self._arrived_keys(stream, reader)
            if reader.snapshot.high_key <= stream.after:
                return None
            stream.bounds.append(reader.snapshot.high_key)

        walk = self._feeds.home(reader, stream.narrowed, stream.after)
        if arrived_keys is not None:
            walk.newest_keys = partial(self._timelines.merge, [Window(arrived_keys)], ())
        cursor = FeedCursor(before=stream.bounds[-1] + 1)
        posts, following = await walk.page(cursor, MESSAGE_POSTS, limits.MESSAGE_BYTES)
        if following and following.before - 1 > stream.after:
            stream.bounds.append(following.before - 1)
            return None
        response = WatchHomeFeedResponse()
        await reader.render(posts, response.items)
        response.degradations.extend(sorted(reader.degradations))
        stream.after = stream.bounds.pop()
        return News(response, stream.after) if response.items else None

    async def _follow(self, watch: Watch, viewer_id: str) -> Reader:
        """Every post after the reader's snapshot that the viewer subscribes to wakes them."""
        while True:
            reader = await self._readers.open(viewer_id)
            sources = reader.viewer.sources
            topics = sources if len(sources) <= MOST_WATCHED_SOURCES else frozenset([ANY_POST])
            if not watch.follow(topics | {relations_of(viewer_id)}):
                return reader

    def _arrived_keys(self, stream: _Stream, reader: Reader) -> list[int] | None:
        """The stream's new keys from this process's read of the log, if that has them all."""
        snapshot, (epoch, arrived) = reader.snapshot, stream.last_look
        stream.last_look = snapshot.epoch, snapshot.arrived
        if epoch != snapshot.epoch:
            return None
        return self._changes.arrivals.keys_since(arrived, reader.viewer.sources)
