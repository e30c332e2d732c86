"""Finds the newest keys of a set of timelines: from what is at hand, and below that by pulling."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from heapq import nlargest
from itertools import chain, groupby, islice
from typing import NamedTuple, Self

import grpc

from circulo.feed.v1.feed_pb2 import DELIVERY_PULLED, Delivery
from circulo.internal.post.v1.post_pb2 import ListRecentKeysRequest, Pull, PullKeysRequest
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.runtime.batching import Batcher, chunks
from circulo_core.runtime.pacing import Pacer
from feed_svc.cache import Cache

RECENT_KEYS = 200
_BATCH_TIMELINES = 256
_PULL_WEIGHT = 2_000
MOST_TIMELINES_A_PULL = 10_000
_PULLS_AT_ONCE = 4
_HEAVY_PULLS_AT_ONCE = 1


class Window(NamedTuple):
    """Keys from one part of a feed. From `floor` up, that part has no keys but these."""

    keys: Sequence[int]
    floor: int = 0
    delivery: Delivery.ValueType = DELIVERY_PULLED

    @classmethod
    def of_newest(
        cls, keys: Sequence[int], limit: int, delivery: Delivery.ValueType = DELIVERY_PULLED
    ) -> Self:
        """From the answer to "the newest `limit` keys"."""
        return cls(keys, min(keys) if len(keys) >= limit else 0, delivery)


class Span(NamedTuple):
    """Asks for the newest `limit` keys between two others."""

    after: int
    before: int
    limit: int


class Timelines:
    def __init__(self, post: grpc.aio.Channel, max_bytes: int) -> None:
        self._post = PostInternalServiceStub(post)
        self._pull = Batcher[Pull, list[int]](
            self._pull_all,
            capacity=_PULL_WEIGHT,
            concurrency=_PULLS_AT_ONCE,
            weigh=lambda pull: len(pull.timelines) + pull.limit // 4,
        )
        # Heavy pulls have their own queue, so that they can't take every place.
        self._pull_alone = Batcher(self._pull_all, capacity=1, concurrency=_HEAVY_PULLS_AT_ONCE)
        self.recent = Cache[str, Window](
            Batcher(self._load_recent, capacity=_BATCH_TIMELINES, concurrency=4, weigh=len),
            name="recent keys",
            chunk=_BATCH_TIMELINES,
            size_of=lambda window: 200 + 44 * len(window.keys),
            max_bytes=max_bytes,
        )

    async def newest(self, names: Collection[str], span: Span) -> list[int]:
        """For a few timelines that many read."""
        return await self.merge(await self.recent_windows(names), names, span)

    async def recent_windows(self, names: Collection[str]) -> list[Window]:
        return [window for window in (await self.recent.get(names)).values() if window]

    async def merge(
        self, windows: Sequence[Window], names: Collection[str], span: Span
    ) -> list[int]:
        """Takes keys from windows that together stand for these timelines, then pulls the rest."""
        floor = max((window.floor for window in windows), default=span.before)
        lowest = max(floor, span.after + 1)
        at_hand = sorted(chain.from_iterable(window.keys for window in windows))
        in_span = at_hand[bisect_left(at_hand, lowest) : bisect_left(at_hand, span.before)]
        keys = [key for key, _ in islice(groupby(reversed(in_span)), span.limit)]
        if len(keys) < span.limit and floor > span.after + 1:
            below = Span(span.after, min(floor, span.before), span.limit - len(keys))
            keys += await self.pull(names, below)
        return keys

    async def pull(self, names: Collection[str], span: Span, quota: int = 0) -> list[int]:
        """From the database, by a read that begins after this call."""
        if len(names) < _PULL_WEIGHT:
            return await self._pull(Pull(timelines=names, quota=quota, **span._asdict()))
        keys: list[int] = []
        pacer = Pacer()
        for some in chunks(names, MOST_TIMELINES_A_PULL):
            keys += await self._pull_alone(Pull(timelines=some, quota=quota, **span._asdict()))
            await pacer.rest()
        return nlargest(span.limit, keys)

    async def _pull_all(self, pulls: list[Pull]) -> list[list[int]]:
        response = await self._post.PullKeys(PullKeysRequest(pulls=pulls))
        return [list(result.keys) for result in response.results]

    async def _load_recent(self, batch: list[list[str]]) -> list[dict[str, Window]]:
        names = list({name for names in batch for name in names})
        request = ListRecentKeysRequest(timelines=names, limit=RECENT_KEYS)
        results = (await self._post.ListRecentKeys(request)).results
        windows = {
            name: Window.of_newest(list(result.keys), request.limit)
            for name, result in zip(names, results, strict=True)
        }
        return [windows] * len(batch)
