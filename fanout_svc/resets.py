"""Starts delivery over, for `ResetFeeds` and for shards that lost their offset in the log."""

import asyncio
from collections.abc import Sequence

import grpc

from circulo.internal.post.v1.post_pb2 import AppendResetRequest, AppendResetResponse
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.domain.sources import SHARDS
from circulo_core.storage.feedstore import FeedStore


class Resets:
    """Both lanes share one instance, since every reset empties the caches of every feed replica."""

    def __init__(self, feeds: FeedStore, post: grpc.aio.Channel) -> None:
        self._feeds = feeds
        self._post = PostInternalServiceStub(post)
        self._lock = asyncio.Lock()
        # A reset that is in the log but not yet in the feed store. A retry can use it however late.
        self._unused: AppendResetResponse | None = None

    async def reset(self) -> None:
        """Voids all feed checkpoints. After a restore, also puts `delivered` back on the log."""
        async with self._lock:
            self._unused = None
            await self._skip_to_a_reset()

    async def start_over(self, positions_seen: dict[int, int], lost: Sequence[int]) -> None:
        """Resets, unless another lane or replica has moved the lost shards meanwhile."""
        async with self._lock:
            positions = (await self._feeds.delivered()).positions
            if any(positions.get(shard) == positions_seen.get(shard) for shard in lost):
                await self._skip_to_a_reset()

    def note_progress(self) -> None:
        """Forgets an unused reset: delivery works again, and the reset would move it backwards."""
        self._unused = None

    async def _skip_to_a_reset(self) -> None:
        """Moves all shards to a reset, which voids feed checkpoints that need the skipped posts."""
        reset = self._unused = self._unused or await self._post.AppendReset(AppendResetRequest())
        version = (await self._feeds.delivered()).next_version
        await self._feeds.set_delivered(list(SHARDS), reset.position, version, reset.event_id)
        self._unused = None
