"""Catches up with the post and graph logs before each answer, which keeps the caches exact."""

from dataclasses import dataclass
from itertools import count
from time import monotonic

import grpc

from circulo.internal.graph.v1 import graph_pb2
from circulo.internal.post.v1 import post_pb2
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.clients.logs import LogTail, graph_log, post_log
from circulo_core.domain.post_events import adds_post
from circulo_core.domain.sources import community_posts_of
from circulo_core.events.watchers import Watchers
from circulo_core.runtime.batching import Batcher
from feed_svc.backlog import Backlog
from feed_svc.content import Content
from feed_svc.remembered import Arrivals
from feed_svc.timelines import Timelines

# Further behind than this, starting afresh is cheaper than reading or holding the events.
LONG_BACKLOG = 20_000
# The topic that every new post wakes, for the stream of someone with too many sources to list.
ANY_POST = "*"


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The post log at one position. Cached graph facts are at least as new."""

    position: int
    high_key: int
    epoch: int
    backlog: Backlog
    # How many new posts this process had read from the log, as `Arrivals` counts them.
    arrived: int
    graph_server_id: int


def relations_of(viewer_id: str) -> str:
    return "v:" + viewer_id


class CacheInvalidator:
    def __init__(
        self,
        post: grpc.aio.Channel,
        graph: grpc.aio.Channel,
        content: Content,
        timelines: Timelines,
    ) -> None:
        self._post = PostInternalServiceStub(post)
        self._post_log = LogTail(post_log(post), self._apply_post_log)
        self._graph_log = LogTail(graph_log(graph), self._apply_graph_log)
        self._content = content
        self._timelines = timelines
        self._graph_server_id = 0
        # The post log's epoch, and its database's server.
        self._post_history = (-1, 0)
        self.backlog = Backlog.empty(0, 0)
        # Set when the graph's log was replaced: stored feeds may rest on changes that it lost.
        self._needs_reset = False
        self.arrivals = Arrivals()
        # Streams, by the sources that they follow and by `relations_of` their viewer.
        self.watchers = Watchers()
        self.read_time = 0.0
        self._read = Batcher(self._read_logs, capacity=100_000, concurrency=1)

    async def catch_up(self) -> Snapshot:
        """Waits for a read of the logs that begins after this call."""
        return await self._read(None)

    async def append_reset(self) -> int:
        """Makes every stored feed rebuild on its next open, and returns the new epoch."""
        await self._post.AppendReset(post_pb2.AppendResetRequest())
        return (await self.catch_up()).epoch

    async def reset_if_needed(self) -> bool:
        """Returns whether it appended a reset. Until then, no page may rely on stored feeds."""
        if was_needed := self._needs_reset:
            await self._post.AppendReset(post_pb2.AppendResetRequest())
            self._needs_reset = False
        return was_needed

    async def _read_logs(self, waiting: list[None]) -> list[Snapshot]:
        self.read_time = monotonic()
        # Posts first: whoever sees a post must see every revocation that came before it.
        log = await self._post_log.catch_up(LONG_BACKLOG)
        await self._graph_log.catch_up(LONG_BACKLOG)
        snapshot = Snapshot(
            log.head,
            log.high_key,
            log.epoch,
            self.backlog,
            self.arrivals.count,
            self._graph_server_id,
        )
        return [snapshot] * len(waiting)

    def _apply_post_log(self, log: post_pb2.ReadLogResponse, has_skipped: bool) -> None:
        if has_skipped or (log.epoch, log.server_id) != self._post_history:
            self._post_history = log.epoch, log.server_id
            self._clear_caches()
        if has_skipped:
            return self._forget_feeds()
        first = self._post_log.position - len(log.events) + 1
        for position, event, event_id in zip(count(first), log.events, log.event_ids):
            self._apply(event, position, event_id)

    def _apply(self, event: post_pb2.PostEvent, position: int, event_id: int) -> None:
        self._content.posts.evict(event.key)
        self.backlog.event_ids[position] = event_id
        if adds_post(event):
            self._timelines.recent.evict(event.source)
            self._timelines.recent.evict(community_posts_of(event.author_id))
            self.watchers.wake([event.source, ANY_POST])
            self.arrivals.add(event.source, event.key)
            self.backlog.add(event.source, position, event.key)
        if len(self.backlog.event_ids) > LONG_BACKLOG:
            self.backlog = Backlog.empty(position, event_id)

    def _apply_graph_log(self, log: graph_pb2.ReadLogResponse, has_skipped: bool) -> None:
        is_new_server = log.server_id != self._graph_server_id
        self._graph_server_id = log.server_id
        self._needs_reset |= log.is_replaced
        if has_skipped or is_new_server:
            self._clear_caches()
        if log.is_replaced or is_new_server:
            self._forget_feeds()
        for event in () if has_skipped else log.events:
            self._evict(event)

    def _clear_caches(self) -> None:
        """A new database server counts too: a cache may hold a write that its log never had."""
        self._content.clear()
        self._timelines.recent.clear()
        self.watchers.wake_all()

    def _forget_feeds(self) -> None:
        """Pages then pull, until the feed store's poll finds that it can be relied on again."""
        self.backlog = Backlog.empty(self._post_log.position, self._post_log.event_id)
        self.arrivals.skip()

    def _evict(self, event: graph_pb2.GraphEvent) -> None:
        for viewer_id in event.viewer_ids:
            self._content.viewers.evict(viewer_id)
        if self.watchers:
            self.watchers.wake(map(relations_of, event.viewer_ids))
        for source in event.sources:
            self._content.profiles.evict(source)
