"""Estimates how many of an audience read, and how much sources post."""

from collections import Counter
from collections.abc import Collection
from itertools import islice

import grpc

from circulo.internal.graph.v1.graph_pb2 import Audience, ReadAudiencesRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo.internal.post.v1.post_pb2 import POST_EVENT_KIND_CREATED
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.domain.sources import is_user, source_id
from circulo_core.runtime.clock import DAY
from circulo_core.runtime.delivery_costs import Traffic
from circulo_core.storage.feedstore import FeedStore

_SAMPLE = 100
_SOURCES_A_CALL = 50
_EVENTS = 5_000


class Sampler:
    def __init__(self, feeds: FeedStore, graph: grpc.aio.Channel, post: grpc.aio.Channel) -> None:
        self._feeds = feeds
        self._graph = GraphInternalServiceStub(graph)
        self._post = PostInternalServiceStub(post)

    async def audiences(self, sources: Collection[str], sample: int = 0) -> dict[str, Audience]:
        response = await self._graph.ReadAudiences(
            ReadAudiencesRequest(sources=sources, sample=sample)
        )
        return dict(zip(sources, response.audiences, strict=True))

    async def readers(self, sources: Collection[str]) -> dict[str, tuple[int, float]]:
        """Each one's audience, and its lease holders, judged by its latest members."""
        found, rest = {}, iter(sources)
        while some := list(islice(rest, _SOURCES_A_CALL)):
            audiences = await self.audiences(some, _SAMPLE)
            authors = {source: source_id(source) for source in some if is_user(source)}
            members = {user_id for audience in audiences.values() for user_id in audience.user_ids}
            holders = await self._feeds.lease_holders([*members, *authors.values()])
            for source, audience in audiences.items():
                share = len(holders.intersection(audience.user_ids)) / (len(audience.user_ids) or 1)
                found[source] = (
                    audience.size,
                    share * audience.size + (authors.get(source) in holders),
                )
        return found

    async def recent_traffic(self, now: float) -> list[Traffic]:
        log = await self._post.ReadLog(ReadLogRequest(after=-1))
        after, head = max(log.head - _EVENTS, log.resume_after), log.head
        posts, began = Counter[str](), now
        while after < head and (
            events := (await self._post.ReadLog(ReadLogRequest(after=after, limit=_EVENTS))).events
        ):
            after += len(events)
            for event in (event for event in events if event.kind == POST_EVENT_KIND_CREATED):
                posts[event.source] += 1
                began = min(began, event.commit_millis / 1000)
        days = max(now - began, 1) / DAY
        found = await self.readers(posts)
        return [Traffic(*found[source], count / days) for source, count in posts.items()]
