"""Asks the other services whether acts still stand, and whether their recipients may see them."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import grpc

from circulo.interaction.v1.comment_pb2 import Comment
from circulo.internal.graph.v1.graph_pb2 import CheckNoticesRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.interaction.v1.interaction_pb2 import GetTalliesRequest, TallyQuery
from circulo.internal.interaction.v1.interaction_pb2_grpc import InteractionInternalServiceStub
from circulo.internal.notification.v1.notification_pb2 import NotificationEvent
from circulo.notification.v1 import notification_pb2 as pb
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.loaders import CommentLoader, LoadedPost, PostLoader
from circulo_core.domain.sources import (
    comment_ref,
    is_comment,
    is_community,
    is_post,
    post_ref,
    source_id,
    user_source,
)
from circulo_core.domain.visibility import Profiles, Viewer, may_know_of, may_meet, may_see
from circulo_core.errors import NotFound
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.pacing import Pacer
from notification_svc.store import Act

# Whole posts and comments are loaded for this many rows at a time, as a row can take 500 KB.
WHOLE_ROWS = 25


class Subject(NamedTuple):
    """What the acts of one notification are about. For a follow, every field is empty."""

    post: LoadedPost | None = None
    comment: Comment | None = None
    community: str = ""

    def authors(self) -> list[str]:
        written = (self.post and self.post.post, self.comment)
        return [user_source(each.author_id) for each in written if each]

    def sources(self) -> list[str]:
        place = self.post.origin.source if self.post else self.community
        return [*self.authors(), place] if place else []


class Recipient(NamedTuple):
    """The graph's facts about an inbox's owner."""

    viewer: Viewer
    profiles: Profiles

    def may_hear_from(self, actor_id: str) -> bool:
        actor = user_source(actor_id)
        return actor not in self.viewer.mutes and may_meet(self.viewer, actor, self.profiles)

    def may_hear_of(self, kind: pb.NotificationKind.ValueType, subject: Subject) -> bool:
        viewer, profiles = self
        if subject.community:
            # A suspended moderator can answer no request.
            is_in_vain = kind == pb.NOTIFICATION_KIND_REQUEST and viewer.is_suspended
            profile = profiles[subject.community]
            return profile is not None and may_know_of(viewer, profile) and not is_in_vain
        if subject.post is None:
            return True
        mentioned = (subject.comment or subject.post.post).mentioned_user_ids
        if kind == pb.NOTIFICATION_KIND_MENTION and viewer.user_id not in mentioned:
            return False
        # A moderator can read across a block, but gets no notification across a block.
        meets_authors = all(may_meet(viewer, author, profiles) for author in subject.authors())
        return meets_authors and may_see(viewer, subject.post.origin, profiles)


class Checks:
    """Call `subjects` before `recipients`, so that new text never meets old permissions."""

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
        self._whole_posts = PostLoader(post, outline_large=False)
        self._post_outlines = PostLoader(post, outline_large=True)
        self._comments = CommentLoader(interaction)

    async def subjects(self, refs: Collection[str], is_whole: bool) -> dict[str, Subject]:
        """Returns the subjects that exist, by ref. Unless `is_whole`, they may lack content."""
        comment_ids = [source_id(ref) for ref in refs if is_comment(ref)]
        comments = await self._load_comments(comment_ids, is_whole)
        post_ids = {source_id(ref) for ref in refs if is_post(ref)}
        loader = self._whole_posts if is_whole else self._post_outlines
        posts = await loader.load(post_ids | {comment.post_id for comment in comments.values()})
        found = {ref: Subject(community=ref) for ref in refs if not ref or is_community(ref)}
        found |= {post_ref(id_): Subject(post) for id_, post in posts.items() if post}
        for id_, comment in comments.items():
            if post := posts.get(comment.post_id):
                found[comment_ref(id_)] = Subject(post, comment)
        return found

    async def standing(self, acts: Sequence[Act]) -> dict[Act, str]:
        """Returns the acts that haven't been undone, each with its reaction kind or else "".

        Comments and mentions always pass here, because their subjects decide whether they stand.
        """
        of_graph = [act for act in acts if not act.ref or is_community(act.ref)]
        reactions = [act for act in acts if act.kind == pb.NOTIFICATION_KIND_REACTION]
        others = set(acts).difference(of_graph, reactions)
        standing = dict.fromkeys([*others, *await self._standing_in_graph(of_graph)], "")
        return standing | await self._standing_reactions(reactions)

    async def recipients(self, sources: Mapping[str, Collection[str]]) -> dict[str, Recipient]:
        """Returns each user's facts about their given sources. A deleted user is left out."""
        found = {}

        async def load(user_id: str) -> None:
            with suppress(NotFound):
                found[user_id] = Recipient(*await self._facts.about(user_id, sources[user_id]))

        await asyncio.gather(*map(load, sources))
        return found

    async def _load_comments(self, ids: Sequence[str], is_whole: bool) -> dict[str, Comment]:
        comments, pacer = {}, Pacer()
        for some in chunks(ids, WHOLE_ROWS):
            for id_, (comment, is_removed) in (await self._comments.load(some)).items():
                if not is_removed:
                    comments[id_] = comment if is_whole else _outline(comment)
            await pacer.rest()
        return comments

    async def _standing_in_graph(self, acts: Sequence[Act]) -> list[Act]:
        if not acts:
            return []
        events = [
            NotificationEvent(kind=a.kind, user_id=a.user_id, actor_id=a.actor_id, ref=a.ref)
            for a in acts
        ]
        response = await self._graph.CheckNotices(CheckNoticesRequest(notices=events))
        return [act for act, stands in zip(acts, response.stands, strict=True) if stands]

    async def _standing_reactions(self, acts: Sequence[Act]) -> dict[Act, str]:
        if not acts:
            return {}
        queries = [TallyQuery(user_id=act.actor_id, reacted_refs=[act.ref]) for act in acts]
        response = await self._interaction.GetTallies(GetTalliesRequest(queries=queries))
        found = zip(acts, response.results, strict=True)
        return {act: each.own_kinds[0] for act, each in found if each.own_kinds[0]}


def _outline(comment: Comment) -> Comment:
    return Comment(
        post_id=comment.post_id,
        author_id=comment.author_id,
        mentioned_user_ids=comment.mentioned_user_ids,
    )
