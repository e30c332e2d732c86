"""The keys of a home feed: its feed checkpoint, entries, backlog and pulled sources, merged."""

import secrets

from google.protobuf.message import DecodeError

from circulo.feed.v1.feed_pb2 import DELIVERY_BACKLOG, DELIVERY_PUSHED, DELIVERY_STORED_AT_REBUILD
from circulo.internal.feed.v1.feed_pb2 import FeedCheckpoint
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.visibility import Viewer
from circulo_core.storage.feedstore import StoredFeed
from feed_svc.admin.policy import Policies
from feed_svc.changes import Snapshot
from feed_svc.metrics import Path
from feed_svc.remembered import FeedKeyCache
from feed_svc.stored import FeedStoreDown, StoredFeeds
from feed_svc.timelines import Span, Timelines, Window

CHECKPOINT_KEYS = 200
# A later page finds the keys of the next few too, which costs little more than its own.
READ_AHEAD = 125
# Someone with more sources would be written to all day, so they get no lease.
MOST_LEASED_SOURCES = 10_000
# If more of a viewer's sources have pull markers, one pull is cheaper than a window for each.
MOST_MARKED_SOURCES = 100


class HomeKeys:
    def __init__(
        self,
        stored: StoredFeeds,
        remembered: FeedKeyCache,
        timelines: Timelines,
        policies: Policies,
    ) -> None:
        self._stored = stored
        self.remembered = remembered
        self._timelines = timelines
        self._policies = policies
        self._rebuilding: set[str] = set()

    async def newest(
        self, snapshot: Snapshot, viewer: Viewer, span: Span
    ) -> tuple[list[int], Path]:
        if not self._policies.is_materialized(viewer.user_id):
            return await self._timelines.pull(viewer.sources, span), Path.ROLLOUT
        if (keys := self.remembered.newest(snapshot.epoch, viewer, span)) is not None:
            return keys, Path.STORE_DOWN if self._stored.is_down else Path.REMEMBERED
        ceiling = ABOVE_ALL if span.before > snapshot.high_key else span.before
        wide = span if ceiling == ABOVE_ALL else span._replace(limit=max(span.limit, READ_AHEAD))
        try:
            windows, path = await self._windows(snapshot, viewer, wide)
            if path is Path.REBUILT:
                windows = await self._rebuild(snapshot, viewer, wide.limit)
        except FeedStoreDown:
            windows, path = [], Path.STORE_DOWN
        keys = await self._timelines.merge(windows, viewer.sources, wide)
        if not span.after:
            found = Window.of_newest(keys, wide.limit)
            self.remembered.remember(snapshot.epoch, snapshot.arrived, viewer, found, ceiling)
        return keys[: span.limit], path

    async def stored_windows(self, snapshot: Snapshot, viewer: Viewer, span: Span) -> list[Window]:
        """What a page would merge, if it needed no rebuild. It writes nothing."""
        return (await self._windows(snapshot, viewer, span))[0]

    async def _windows(
        self, snapshot: Snapshot, viewer: Viewer, span: Span
    ) -> tuple[list[Window], Path]:
        """The stored windows of a feed. An empty list means that all sources must be pulled."""
        if len(viewer.sources) > MOST_LEASED_SOURCES:
            return [], Path.MANY_SOURCES
        if self._stored.is_down:
            raise FeedStoreDown
        feed = await self._stored.read(viewer.user_id, span)
        checkpoint = _valid_checkpoint(feed, snapshot, viewer)
        if checkpoint is None:
            return [], Path.REBUILT
        if not snapshot.backlog.is_whole:
            return [], Path.BACKLOG
        if len(marked := viewer.sources & snapshot.backlog.marks) > MOST_MARKED_SOURCES:
            return [], Path.MANY_MARKS
        return [
            Window.of_newest(feed.entries, span.limit, DELIVERY_PUSHED),
            Window(snapshot.backlog.keys_of(viewer.sources), 0, DELIVERY_BACKLOG),
            Window(checkpoint.keys[:], checkpoint.floor, DELIVERY_STORED_AT_REBUILD),
            *await self._timelines.recent_windows(marked),
        ], Path.STORED

    async def _rebuild(self, snapshot: Snapshot, viewer: Viewer, wanted: int) -> list[Window]:
        # A second lease would void the checkpoint that the first is about to get.
        if viewer.user_id in self._rebuilding:
            return []
        self._rebuilding.add(viewer.user_id)
        try:
            # Lease first: a post is then either in the pull, or fanned out after the lease.
            lease_id = secrets.randbits(63)
            await self._stored.write_lease(viewer.user_id, lease_id)
            limit = max(wanted, CHECKPOINT_KEYS)
            keys = await self._timelines.pull(viewer.sources, Span(0, ABOVE_ALL, limit))
            window = Window.of_newest(keys[:CHECKPOINT_KEYS], CHECKPOINT_KEYS)
            checkpoint = FeedCheckpoint(
                lease_id=lease_id,
                epoch=snapshot.epoch,
                graph_server_id=snapshot.graph_server_id,
                subscriptions=viewer.subscriptions,
                keys=window.keys,
                floor=window.floor,
            )
            await self._stored.write_checkpoint(viewer.user_id, checkpoint.SerializeToString())
            return [Window.of_newest(keys, limit)]
        finally:
            self._rebuilding.discard(viewer.user_id)


def _valid_checkpoint(
    feed: StoredFeed, snapshot: Snapshot, viewer: Viewer
) -> FeedCheckpoint | None:
    if feed.checkpoint is None:
        return None
    try:
        checkpoint = FeedCheckpoint.FromString(feed.checkpoint)
    except DecodeError:
        return None
    if checkpoint.graph_server_id not in (0, snapshot.graph_server_id):
        return None
    stamp = (feed.lease_id, snapshot.epoch, viewer.subscriptions)
    return (
        checkpoint
        if (checkpoint.lease_id, checkpoint.epoch, checkpoint.subscriptions) == stamp
        else None
    )
