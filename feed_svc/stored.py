"""The feed service's side of the feed store: polling it, and keeping its failures off reads."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from typing import TypeVar

from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.errors import Unavailable
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.breaker import Breaker
from circulo_core.runtime.clock import HOUR, Clock
from circulo_core.runtime.metrics import FEED_STORE_WRITES
from circulo_core.storage.feedstore import FeedStore, StoredFeed
from feed_svc.changes import CacheInvalidator
from feed_svc.metrics import QUERIES
from feed_svc.timelines import Span

T = TypeVar("T")

_POLL_TIMEOUT = 5
# No user has this id, because an id can't begin with a space.
_TRIAL_USER = " trial"


class FeedStoreDown(Exception):
    pass


class StoredFeeds:
    def __init__(
        self, store: FeedStore, changes: CacheInvalidator, clock: Clock, timeout: float
    ) -> None:
        self._timeout = timeout
        self._store = store
        self._changes = changes
        self._clock = clock
        self._marks_read_at = 0.0
        self._breaker = Breaker("the feed store")
        self._read = Batcher(self._read_feeds, capacity=64, concurrency=8)

    @property
    def is_down(self) -> bool:
        """While the store is down, pages skip it, and only the poll tests whether it is back."""
        return self._breaker.is_open

    async def read(self, user_id: str, span: Span) -> StoredFeed:
        return await self._read((user_id, span))

    async def write_lease(self, user_id: str, lease_id: int) -> None:
        await self._guard(self._store.write_lease(user_id, lease_id))
        _note_write("lease")

    async def write_checkpoint(self, user_id: str, checkpoint: bytes) -> None:
        await self._guard(self._store.write_checkpoint(user_id, checkpoint))
        _note_write("cover")

    async def poll(self) -> bool:
        try:
            if self.is_down:
                await self._try_as_a_page_would()
            await self._follow_delivery()
        except FeedStoreDown as error:
            raise Unavailable("the feed store") from error.__cause__
        return False

    async def _try_as_a_page_would(self) -> None:
        """A store can answer the poll's small read, and still hang on feeds or refuse writes."""
        await self._guard(self._store.write_lease(_TRIAL_USER, 0))
        await self._guard(self._store.read_feeds([(_TRIAL_USER, ABOVE_ALL)], 1))
        self._breaker.close()

    async def _follow_delivery(self) -> None:
        """Drops from the backlog what fan-out has delivered, and loads the new pull markers."""
        # `delivered` first: the pull markers and resets up to it are then certain to be seen.
        found = await self._guard(self._store.delivered())
        snapshot = await self._changes.catch_up()
        backlog, delivered = snapshot.backlog, found.positions
        if await self._changes.reset_if_needed() or not backlog.reaches(found, snapshot.position):
            if self._changes.backlog is backlog:
                self._changes.backlog = replace(backlog, is_whole=False)
            return
        # Reloading all pull markers is also what forgets the expired ones.
        if not backlog.is_whole or abs(self._clock() - self._marks_read_at) > HOUR:
            self._marks_read_at = self._clock()
            marks = await self._guard(self._store.pull_markers(), _POLL_TIMEOUT)
        else:
            marks = backlog.marks
            if sources := set(backlog.sources_delivered(delivered)) - marks:
                marks |= await self._guard(self._store.pull_markers(list(sources)), _POLL_TIMEOUT)
        if self._changes.backlog is backlog:
            self._changes.backlog = backlog.past(delivered, marks)

    async def _read_feeds(self, batch: list[tuple[str, Span]]) -> list[StoredFeed]:
        wanted = [(user_id, span.before) for user_id, span in batch]
        limit = max(span.limit for _, span in batch)
        QUERIES.add(1, {"to": "feedstore"})
        return await self._guard(self._store.read_feeds(wanted, limit))

    async def _guard(self, call: Awaitable[T], timeout: float = 0) -> T:
        try:
            async with asyncio.timeout(max(timeout, self._timeout)):
                return await call
        except Exception as error:
            # A page that pulls at once is as exact, so the first failure of any kind is enough.
            self._breaker.trip()
            raise FeedStoreDown from error


def _note_write(kind: str) -> None:
    QUERIES.add(1, {"to": "feedstore"})
    FEED_STORE_WRITES.add(1, {"kind": kind})
