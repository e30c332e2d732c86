"""Asks their owners whether acts still stand, and whether their recipients may know of them."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import grpc

from circulo.interaction.v1.comment_pb2 import Comment
from circulo.internal.graph.v1.graph_pb2 import CheckNoticesRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.interaction.v1.interaction_pb2 import GetTalliesRequest, TallyQuery
from circulo.internal.interaction.v1.interaction_pb2_grpc import InteractionInternalServiceStub
from circulo.internal.notification.v1.notification_pb2 import Notice
from circulo.notification.v1 import notification_pb2 as pb
from circulo_core.errors import NotFound
from circulo_core.graph_facts import GraphFacts
from circulo_core.loaders import CommentLoader, LoadedPost, PostLoader
from circulo_core.sources import is_comment, is_community, is_post, source_id, user_source
from circulo_core.visibility import Profiles, Viewer, may_meet, may_see
from notification_svc.store import Act


@dataclass(frozen=True)
class Standing:
    """An act that hasn't been undone, with what it is about."""

    act: Act
    post: LoadedPost | None = None
    comment: Comment | None = None
    reaction_kind: str = ""

    def sources(self) -> list[str]:
        actor, ref = user_source(self.act.actor_id), self.act.ref
        if self.post:
            return [
                actor,
                user_source((self.comment or self.post.post).author_id),
                *self.post.origin.profiles,
            ]
        return [actor, ref] if ref else [actor]


@dataclass(frozen=True)
class Shown:
    standing: Standing
    viewer: Viewer
    profiles: Profiles

    def is_allowed(self) -> bool:
        viewer, profiles, post = self.viewer, self.profiles, self.standing.post
        actor, ref = user_source(self.standing.act.actor_id), self.standing.act.ref
        comment = self.standing.comment
        if actor in viewer.mutes or not may_meet(viewer, actor, profiles):
            return False
        if comment and not may_meet(viewer, user_source(comment.author_id), profiles):
            return False
        if post:
            # A moderator sees across a block where they go to look, but isn't notified across one.
            return post.origin.author not in viewer.blocks and may_see(
                viewer, post.origin, profiles
            )
        if ref and self.standing.act.kind == pb.NOTIFICATION_KIND_REQUEST and viewer.is_suspended:
            return False
        return not is_community(ref) or profiles[ref] is not None


class Checks:
    def __init__(
        self,
        graph: grpc.aio.Channel,
        facts: GraphFacts,
        post: grpc.aio.Channel,
        interaction: grpc.aio.Channel,
    ) -> None:
        self._graph = GraphInternalServiceStub(graph)
        self._interaction = InteractionInternalServiceStub(interaction)
        self._facts = facts
        self._posts = PostLoader(post, outline_large=False)
        self._comments = CommentLoader(interaction)

    async def shown(self, acts: Collection[Act]) -> list[Shown]:
        """Those that may be shown now, newest first."""
        of_graph = [act for act in acts if not (is_post(act.ref) or is_comment(act.ref))]
        of_posts = [act for act in acts if is_post(act.ref) or is_comment(act.ref)]
        by_user = defaultdict[str, list[Standing]](list)
        for each in await self._in_graph(of_graph) + await self._under_posts(of_posts):
            by_user[each.act.user_id].append(each)
        # Facts last: text that was written after a revocation meets that revocation.
        allowed = await asyncio.gather(*(self._allowed(*item) for item in by_user.items()))
        return sorted(
            (each for some in allowed for each in some), key=lambda s: -s.standing.act.position
        )

    async def _in_graph(self, acts: Sequence[Act]) -> list[Standing]:
        if not acts:
            return []
        notices = [
            Notice(kind=a.kind, user_id=a.user_id, actor_id=a.actor_id, ref=a.ref) for a in acts
        ]
        response = await self._graph.CheckNotices(CheckNoticesRequest(notices=notices))
        return [Standing(act) for act, stands in zip(acts, response.stands, strict=True) if stands]

    async def _under_posts(self, acts: Sequence[Act]) -> list[Standing]:
        kinds = await self._reaction_kinds(
            [a for a in acts if a.kind == pb.NOTIFICATION_KIND_REACTION]
        )
        loaded = await self._comments.load({source_id(a.ref) for a in acts if is_comment(a.ref)})
        comments = {id_: comment for id_, (comment, is_removed) in loaded.items() if not is_removed}
        post_ids = {source_id(act.ref) for act in acts if is_post(act.ref)}
        posts = await self._posts.load(post_ids | {c.post_id for c in comments.values()})
        standing = []
        for act in acts:
            comment = comments.get(source_id(act.ref)) if is_comment(act.ref) else None
            post = posts.get(comment.post_id if comment else source_id(act.ref))
            if post is None or (is_comment(act.ref) and comment is None) or kinds.get(act) == "":
                continue
            mentioned = (comment or post.post).mentioned_user_ids
            if act.kind != pb.NOTIFICATION_KIND_MENTION or act.user_id in mentioned:
                standing.append(Standing(act, post, comment, kinds.get(act, "")))
        return standing

    async def _reaction_kinds(self, acts: Sequence[Act]) -> dict[Act, str]:
        if not acts:
            return {}
        queries = [TallyQuery(user_id=act.actor_id, reacted_refs=[act.ref]) for act in acts]
        response = await self._interaction.GetTallies(GetTalliesRequest(queries=queries))
        found = zip(acts, response.results, strict=True)
        return {act: each.own[0].kind if each.own else "" for act, each in found}

    async def _allowed(self, user_id: str, standing: Sequence[Standing]) -> list[Shown]:
        try:
            facts = await self._facts.about(
                user_id, {s for each in standing for s in each.sources()}
            )
        except NotFound:
            return []
        return [shown for each in standing if (shown := Shown(each, *facts)).is_allowed()]
