"""Loads the viewers and profiles that visibility depends on, in batched calls to the graph."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import grpc

from circulo.internal.graph.v1.graph_pb2 import GetFactsRequest, ListRelationsRequest, ViewerQuery
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo_core.domain.sources import user_source
from circulo_core.domain.visibility import ADMIN, ANONYMOUS, Profile, Profiles, Viewer
from circulo_core.errors import NotFound, Suspended
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.pacing import Pacer

# With the largest profiles, a batch's answer stays under 64 MB.
BATCH_SOURCES = 256
_WHOLE_VIEWER_WEIGHT = 4
# Viewers with this many relations are loaded one at a time and in parts, so that nobody else waits.
HEAVY_RELATIONS = 10_000


class _Question(NamedTuple):
    viewer: ViewerQuery | None
    sources: Collection[str]
    with_suspended: bool = False

    def weight(self) -> int:
        return len(self.sources) or _WHOLE_VIEWER_WEIGHT


class _Answer(NamedTuple):
    viewer: Viewer | None
    profiles: Profiles
    # The viewer has too many relations for one answer, and came without them.
    is_over_limit: bool


class GraphFacts:
    """Caches nothing: each result comes from a call to the graph that began after the request."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._graph = GraphInternalServiceStub(channel)
        self._ask = Batcher(
            self._get_facts, capacity=BATCH_SOURCES, concurrency=4, weigh=_Question.weight
        )
        self._heavy_load = asyncio.Lock()

    async def whole_viewer(self, viewer_id: str) -> Viewer | None:
        query = ViewerQuery(viewer_id=viewer_id, whole=True, limit=HEAVY_RELATIONS)
        viewer, _, is_over_limit = await self._ask(_Question(query, ()))
        if viewer and is_over_limit:
            async with self._heavy_load:
                return await self._with_relations(viewer)
        return viewer

    async def profiles(self, sources: Collection[str], with_suspended: bool = False) -> Profiles:
        return (await self._ask(_Question(None, sources, with_suspended))).profiles

    async def deleted(self, sources: Collection[str]) -> set[str]:
        """Which of `sources` were deleted. A source that never existed isn't included."""
        if not sources:
            return set()
        response = await self._graph.GetFacts(
            GetFactsRequest(sources=sources, without_content=True)
        )
        return set(response.deleted_sources)

    async def bare_profiles(self, sources: Collection[str]) -> Profiles:
        """Profiles without content, so that many fit one call. Includes suspended users."""
        response = await self._graph.GetFacts(
            GetFactsRequest(sources=sources, without_content=True)
        )
        return dict.fromkeys(sources) | {p.source: Profile.of(p) for p in response.profiles}

    async def about(
        self,
        viewer_id: str,
        sources: Collection[str],
        called: str = "viewer",
        with_suspended: bool = False,
    ) -> tuple[Viewer, Profiles]:
        """The viewer, with only their relations to `sources`, and the profiles of `sources`."""
        query = ViewerQuery(viewer_id=viewer_id, about=sources) if viewer_id else None
        viewer, profiles, _ = await self._ask(_Question(query, sources, with_suspended))
        if viewer is None:
            raise NotFound(called, viewer_id)
        return viewer, profiles

    async def actor(
        self, actor_id: str, sources: Collection[str] = (), with_suspended: bool = False
    ) -> tuple[Viewer, Profiles]:
        """Like `about`, for a user who is about to write. Raises `Suspended` if they may not."""
        actor, profiles = await self.about(actor_id, sources, "actor", with_suspended)
        if actor.is_suspended:
            raise Suspended(actor_id)
        return actor, profiles

    async def actors(
        self, asked: Sequence[tuple[str, Collection[str]]]
    ) -> list[tuple[Viewer, Profiles] | NotFound]:
        """Like `about` for each actor id and its sources, in one call and without any content."""
        questions = [_Question(ViewerQuery(viewer_id=id_, about=its), its) for id_, its in asked]
        answers = await self._get_facts(questions, without_content=True)
        return [
            (actor, profiles) if actor else NotFound("actor", actor_id)
            for (actor_id, _), (actor, profiles, _) in zip(asked, answers, strict=True)
        ]

    async def reviewer(self, request: Any, sources: Collection[str]) -> tuple[Viewer, Profiles]:
        """The actor or viewer of a request with `as_admin`, and suspended users' profiles too."""
        if request.as_admin:
            return ADMIN, await self.profiles(sources, with_suspended=True)
        if hasattr(request, "actor_id"):
            return await self.actor(request.actor_id, sources, with_suspended=True)
        return await self.about(request.viewer_id, sources, with_suspended=True)

    async def _with_relations(self, viewer: Viewer) -> Viewer:
        """Pages through all relations. `subscriptions` was read first, so a missed follow shows."""
        names = {"sources": {user_source(viewer.user_id)}}
        names |= {name: set() for name in ("blocks", "mutes", "bans", "moderates", "invitations")}
        request, pacer = ListRelationsRequest(viewer_id=viewer.user_id), Pacer()
        while request.viewer_id:
            response = await self._graph.ListRelations(request)
            for name, known in names.items():
                known.update(getattr(response.relations, name))
            request = response.next
            await pacer.rest()
        if viewer.is_suspended:
            names["moderates"].clear()
        frozen: dict[str, Any] = {name: frozenset(names.pop(name)) for name in list(names)}
        return replace(viewer, **frozen)

    async def _get_facts(
        self, questions: list[_Question], without_content: bool = False
    ) -> list[_Answer]:
        response = await self._graph.GetFacts(
            GetFactsRequest(
                viewers=[question.viewer for question in questions if question.viewer],
                sources={source for question in questions for source in question.sources},
                without_content=without_content,
            )
        )
        profiles = {profile.source: Profile.of(profile) for profile in response.profiles}
        active = {name: profile for name, profile in profiles.items() if not profile.is_suspended}
        viewers = iter(response.viewers)
        answers = []
        for question in questions:
            viewer: Viewer | None = ANONYMOUS
            is_over_limit = False
            if question.viewer:
                facts = next(viewers)
                viewer = Viewer.of(question.viewer.viewer_id, facts) if facts.exists else None
                is_over_limit = facts.is_over_limit
            known = profiles if question.with_suspended else active
            own = {source: known.get(source) for source in question.sources}
            answers.append(_Answer(viewer, own, is_over_limit))
        return answers
