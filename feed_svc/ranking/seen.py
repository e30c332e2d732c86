"""Stores, reads and erases the marks of the posts that each viewer has been shown."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

import grpc
import numpy as np

from circulo.internal.graph.v1.graph_pb2 import ListTombstonesRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo_core.domain.post_summary import post_codes
from circulo_core.domain.sources import is_user, post_ref, source_id
from circulo_core.errors import Unavailable
from circulo_core.events.erasure import ErasureProgress
from circulo_core.runtime import metrics
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.breaker import Breaker
from circulo_core.runtime.clock import Clock
from circulo_core.storage.database import Database
from circulo_core.storage.feedstore import FeedStore, SeenMarks
from feed_svc import store
from feed_svc.caches.columns import NO_CODES, Codes
from feed_svc.metrics import QUERIES

logger = logging.getLogger(__name__)

# Erasure waits this long for marks that were under way when their user was deleted.
_LANDING_SECONDS = 0.2


class SeenPosts:
    """No log tells of a mark, so nothing is cached: each ranked walk reads its viewer's marks."""

    def __init__(self, feed_store: FeedStore, clock: Clock, read_timeout: float) -> None:
        self._store = feed_store
        self._clock = clock
        self._read_timeout = read_timeout
        self._breaker = Breaker("the feed store", slowest_answer=read_timeout / 4)
        self._is_failing = False
        self._last_micros = 0
        self._add = Batcher(self._add_all, capacity=256, concurrency=4)
        # Gives a viewer's codes in ascending order, or none if the store fails or is slow.
        self.read = Batcher(self._read_all, capacity=128, concurrency=8)

    async def mark(self, user_id: str, post_ids: Sequence[str]) -> None:
        if post_ids:
            self._last_micros = max(int(self._clock() * 1e6), self._last_micros + 1)
            codes = np.array(post_codes(map(post_ref, post_ids)), "<u4")
            await self._add(SeenMarks(user_id, self._last_micros, codes.tobytes()))

    async def _add_all(self, marks: list[SeenMarks]) -> list[None]:
        await self._store.add_seen(marks)
        return [None] * len(marks)

    async def _read_all(self, user_ids: list[str]) -> list[Codes]:
        if metrics.is_on:
            QUERIES.add(1, {"to": "feedstore"})
        read = partial(self._store.read_seen, user_ids)
        try:
            found = await self._breaker.call(read, self._read_timeout)
        except (Unavailable, TimeoutError) as error:
            if not self._is_failing:
                logger.warning("seen marks are ignored: %s", str(error) or "they came too late")
            self._is_failing = True
            return [NO_CODES] * len(user_ids)
        self._is_failing = False
        return [np.sort(np.frombuffer(codes, "<u4")) if codes else NO_CODES for codes in found]


class SeenErasure:
    """Every replica runs it. Erasing twice is harmless, so they don't coordinate."""

    def __init__(self, feed_store: FeedStore, database: Database, graph: grpc.aio.Channel) -> None:
        self._store = feed_store
        self._database = database
        self._graph = GraphInternalServiceStub(graph)
        self._progress = ErasureProgress(graph, "feed")

    async def step(self) -> bool:
        after = await self._database.read(store.erased_position)
        new = (await self._graph.ListTombstones(ListTombstonesRequest(after=after))).tombstones
        if new:
            await asyncio.sleep(_LANDING_SECONDS)
            await self._store.erase_seen([source_id(t.source) for t in new if is_user(t.source)])
            await self._database.write(store.set_erased_position, new[-1].position)
        await self._progress.report(new[-1].position if new else after)
        return bool(new)
