"""Starts delivery over for shards that have lost their place in the post log."""

import asyncio
from collections.abc import Sequence

import grpc

from circulo.internal.post.v1.post_pb2 import AppendResetRequest, AppendResetResponse
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.domain.sources import SHARDS
from circulo_core.storage.feedstore import FeedStore


class Resets:
    """Both lanes share one, since every reset empties the caches of every feed replica."""

    def __init__(self, feeds: FeedStore, post: grpc.aio.Channel) -> None:
        self._feeds = feeds
        self._post = PostInternalServiceStub(post)
        self._lock = asyncio.Lock()
        # Appended, and not yet in the feed store. Delivery can start from it however late.
        self._unused: AppendResetResponse | None = None

    async def start_over(self, positions_seen: dict[int, int], lost: Sequence[int]) -> None:
        """Skips to the present. The reset voids every checkpoint that relied on what is skipped."""
        async with self._lock:
            positions, version, _ = await self._feeds.delivered()
            if all(positions.get(shard) != positions_seen.get(shard) for shard in lost):
                return
            self._unused = self._unused or await self._post.AppendReset(AppendResetRequest())
            reset = self._unused
            await self._feeds.set_delivered(list(SHARDS), reset.position, version, reset.event_id)
            self._unused = None

    def note_progress(self) -> None:
        """Delivery works, so a reset that was left unused would only take it back."""
        self._unused = None
