"""Estimates how much sources post and how many people read them, for `circulo plan`."""

from collections import Counter

import grpc

from circulo.fanout.v1.fanout_pb2 import SourceTraffic
from circulo.internal.graph.v1.graph_pb2 import ReadAudiencesRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.post.v1.post_pb2 import POST_EVENT_KIND_CREATED
from circulo_core.clients.logs import post_log
from circulo_core.domain.sources import is_user, source_id
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import DAY
from circulo_core.storage.feedstore import FeedStore

_SAMPLE = 100
_SOURCES_A_CALL = 50
_EVENTS = 5_000


class TrafficSampler:
    def __init__(self, feeds: FeedStore, graph: grpc.aio.Channel, post: grpc.aio.Channel) -> None:
        self._feeds = feeds
        self._graph = GraphInternalServiceStub(graph)
        self._log = post_log(post)

    async def sample(self, now: float) -> list[SourceTraffic]:
        head = (await self._log.read(after=-1)).head
        posts, began = Counter[str](), now
        async for _, event in self._log.scan(max(head - _EVENTS, 0), _EVENTS):
            if event.kind == POST_EVENT_KIND_CREATED:
                posts[event.source] += 1
                began = min(began, event.commit_millis / 1000)
        days = max(now - began, 1) / DAY
        return [
            SourceTraffic(audience=size, readers=readers, posts_a_day=posts[source] / days)
            for sources in chunks(posts, _SOURCES_A_CALL)
            for source, size, readers in await self._estimate_readers(sources)
        ]

    async def _estimate_readers(self, sources: list[str]) -> list[tuple[str, int, float]]:
        """Returns each source, its audience size, and readers estimated from its newest members."""
        request = ReadAudiencesRequest(sources=sources, sample=_SAMPLE)
        audiences = (await self._graph.ReadAudiences(request)).audiences
        authors = {source: source_id(source) for source in sources if is_user(source)}
        members = {user_id for audience in audiences for user_id in audience.user_ids}
        holders = await self._feeds.lease_holders([*members, *authors.values()])
        found = []
        for source, each in zip(sources, audiences, strict=True):
            share = len(holders.intersection(each.user_ids)) / (len(each.user_ids) or 1)
            found.append((source, each.size, share * each.size + (authors.get(source) in holders)))
        return found
