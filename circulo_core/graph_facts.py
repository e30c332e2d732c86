"""Asks the graph for the facts of visibility, one call for many requests."""

from collections.abc import Collection
from dataclasses import dataclass

import grpc

from circulo.internal.graph.v1.graph_pb2 import GetFactsRequest, ViewerQuery
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo_core.batching import Batcher
from circulo_core.errors import NotFound, Suspended
from circulo_core.visibility import ANONYMOUS, Profile, Profiles, Viewer

# With the largest profiles, a batch's answer stays under 64 MB.
BATCH_SOURCES = 256
_WHOLE_VIEWER_WEIGHT = 4
# Viewers with this many relations are loaded one at a time, so that nobody else waits for them.
HEAVY_RELATIONS = 10_000
_HEAVY = Viewer()


@dataclass(frozen=True)
class _Question:
    viewer: ViewerQuery | None
    sources: Collection[str]
    with_suspended: bool = False

    def weight(self) -> int:
        return len(self.sources) or _WHOLE_VIEWER_WEIGHT


class GraphFacts:
    """Answers are never older than the question."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._graph = GraphInternalServiceStub(channel)
        self._ask = Batcher(
            self._get_facts, capacity=BATCH_SOURCES, concurrency=4, weigh=_Question.weight
        )
        self._ask_alone = Batcher(self._get_facts, capacity=1, concurrency=1)

    async def whole_viewer(self, viewer_id: str) -> Viewer | None:
        query = ViewerQuery(viewer_id=viewer_id, whole=True, limit=HEAVY_RELATIONS)
        viewer, _ = await self._ask(_Question(query, ()))
        if viewer is _HEAVY:
            query = ViewerQuery(viewer_id=viewer_id, whole=True)
            viewer, _ = await self._ask_alone(_Question(query, ()))
        return viewer

    async def profiles(self, sources: Collection[str], with_suspended: bool = False) -> Profiles:
        _, profiles = await self._ask(_Question(None, sources, with_suspended))
        return profiles

    async def deleted(self, sources: Collection[str]) -> set[str]:
        """Those that did exist, as opposed to never."""
        if not sources:
            return set()
        response = await self._graph.GetFacts(GetFactsRequest(sources=sources))
        return set(response.deleted_sources)

    async def about(
        self,
        viewer_id: str,
        sources: Collection[str],
        called: str = "viewer",
        with_suspended: bool = False,
    ) -> tuple[Viewer, Profiles]:
        """The profiles of these sources, and the viewer's relations with them alone."""
        query = ViewerQuery(viewer_id=viewer_id, about=sources) if viewer_id else None
        viewer, profiles = await self._ask(_Question(query, sources, with_suspended))
        if viewer is None:
            raise NotFound(called, viewer_id)
        return viewer, profiles

    async def actor(
        self, actor_id: str, sources: Collection[str] = (), with_suspended: bool = False
    ) -> tuple[Viewer, Profiles]:
        """As `about`, for someone who is about to write, which a suspended user may not."""
        actor, profiles = await self.about(actor_id, sources, "actor", with_suspended)
        if actor.is_suspended:
            raise Suspended(actor_id)
        return actor, profiles

    async def _get_facts(self, questions: list[_Question]) -> list[tuple[Viewer | None, Profiles]]:
        response = await self._graph.GetFacts(
            GetFactsRequest(
                viewers=[question.viewer for question in questions if question.viewer],
                sources={source for question in questions for source in question.sources},
            )
        )
        profiles = {profile.source: Profile.of(profile) for profile in response.profiles}
        active = {p.source: profiles[p.source] for p in response.profiles if not p.is_suspended}
        viewers = iter(response.viewers)
        answers: list[tuple[Viewer | None, Profiles]] = []
        for question in questions:
            viewer: Viewer | None = ANONYMOUS
            if question.viewer:
                facts = next(viewers)
                viewer = Viewer.of(question.viewer.viewer_id, facts) if facts.exists else None
                viewer = _HEAVY if facts.is_over_limit else viewer
            known = profiles if question.with_suspended else active
            answers.append((viewer, {source: known.get(source) for source in question.sources}))
        return answers
