"""Exports reactions and comments as rows that can be imported again."""

from collections.abc import AsyncGenerator, Collection, Sequence

from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.events.v1 import events_pb2
from circulo.events.v1.events_pb2 import Event
from circulo.interaction.v1 import imports_pb2 as pb
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.interaction.v1.imports_pb2 import ReactionRow
from circulo.internal.log.v1.log_pb2 import LoadResourcesRequest, LoadResourcesResponse
from circulo_core.api.paging import fitting
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.loaders import BATCH_POSTS, PostLoader
from circulo_core.domain.audit import export_entry
from circulo_core.domain.moderation_state import OF_REMOVAL
from circulo_core.domain.sources import is_comment, item_ref, source_id, user_source
from circulo_core.runtime.clock import Clock, clamp_to_present, timestamp
from circulo_core.storage.database import Database
from interaction_svc import store
from interaction_svc.outbox import Outbox
from interaction_svc.store import StoredComment, StoredReaction, decisions

_OF_REACTIONS = events_pb2.EVENT_KIND_REACTION_SET, events_pb2.EVENT_KIND_REACTION_DELETED


class InteractionExport:
    """Rows that are deleted but not yet erased are left out, or exported as deleted."""

    def __init__(
        self, database: Database, facts: GraphFacts, posts: PostLoader, outbox: Outbox, clock: Clock
    ) -> None:
        self._database = database
        self._facts = facts
        self._posts = posts
        self._outbox = outbox
        self._clock = clock

    async def run(
        self, request: pb.ExportInteractionsRequest
    ) -> AsyncGenerator[pb.ExportInteractionsResponse, None]:
        user_id = request.only_user_id
        await self._database.write(decisions.add, self._clock(), export_entry(user_id))
        await self._outbox.send()
        read = self._database.read
        reaction, comment = StoredReaction("", ""), StoredComment("")
        while reactions := await read(store.reactions_after, user_id, reaction, BATCH_POSTS):
            reaction = reactions[-1]
            rows = await self._reactions(reactions)
            yield pb.ExportInteractionsResponse(
                reactions=[row for row in rows if not row.standing],
                ended_reactions=[row for row in rows if row.standing and not user_id],
            )
        while found := await read(store.comments_after, user_id, comment, BATCH_POSTS):
            comments = fitting(found, lambda row: len(row.body))
            comment = comments[-1]
            exported = await self._comments(comments)
            yield pb.ExportInteractionsResponse(
                comments=[row for row in exported if row.post_id],
                ended_comments=[row for row in exported if not (row.post_id or user_id)],
            )

    async def resources(self, request: LoadResourcesRequest) -> LoadResourcesResponse:
        read, events = self._database.read, request.events
        keys = [(e.actor_id, item_ref(e.post_id, e.comment_id)) for e in events]
        asked = {key for key, e in zip(keys, events, strict=True) if e.kind in _OF_REACTIONS}
        reactions = {
            (row.user_id, item_ref(row.post_id, row.comment_id)): row
            for row in await self._reactions(await read(store.get_reactions, asked))
            if not row.standing
        }
        comment_ids = {event.comment_id for event in events if event.kind not in _OF_REACTIONS}
        stored = await read(store.get_comments, comment_ids)
        comments = {
            row.comment_id: row
            for row in await self._comments([*stored.values()])
            if row.standing != STANDING_DELETED
        }
        return LoadResourcesResponse(
            resources=[
                Event(reaction=reactions.get(key))
                if event.kind in _OF_REACTIONS
                else Event(comment=comments.get(event.comment_id))
                for key, event in zip(keys, events, strict=True)
            ]
        )

    async def _reactions(self, found: Sequence[StoredReaction]) -> list[ReactionRow]:
        ids = {source_id(row.ref) for row in found if is_comment(row.ref)}
        comments = await self._database.read(store.get_comments, ids)
        rows = []
        for user_id, ref, kind, micros, _ in found:
            comment = comments.get(source_id(ref)) if is_comment(ref) else None
            if not is_comment(ref) or (comment and comment.body):
                row = ReactionRow(user_id=user_id, standing=STANDING_DELETED)
                if kind:
                    row = ReactionRow(user_id=user_id, kind=kind, create_time=timestamp(micros))
                row.post_id = comment.post_id if comment else source_id(ref)
                row.comment_id = comment.comment_id if comment else ""
                clamp_to_present(row, self._clock())
                rows.append(row)
        post_ids, deleted = await self._what_is_left(rows, {row.user_id for row in rows})
        return [r for r in rows if r.post_id in post_ids and user_source(r.user_id) not in deleted]

    async def _comments(self, found: Sequence[StoredComment]) -> list[Comment]:
        post_ids, deleted = await self._what_is_left(found, {row.author_id for row in found})
        rows = []
        for row in found:
            if row.post_id not in post_ids:
                row = StoredComment(row.comment_id)
            if row.body and user_source(row.author_id) not in deleted:
                rows.append(row.message())
                rows[-1].standing = OF_REMOVAL[row.removed_by]
            else:
                rows.append(
                    Comment(
                        comment_id=row.comment_id,
                        post_id=row.post_id,
                        parent_comment_id=row.parent_id,
                        create_time=timestamp(row.micros),
                        standing=STANDING_DELETED,
                    )
                )
            clamp_to_present(rows[-1], self._clock())
        return rows

    async def _what_is_left(
        self, rows: Sequence[ReactionRow] | Sequence[StoredComment], user_ids: Collection[str]
    ) -> tuple[set[str], set[str]]:
        """Returns the ids of the rows' posts that still exist, and the sources that are deleted."""
        loaded = await self._posts.load({row.post_id for row in rows} - {""})
        origins = {post_id: each.origin for post_id, each in loaded.items() if each}
        named = {name for origin in origins.values() for name in origin.profiles}
        deleted = await self._facts.deleted(named | {*map(user_source, user_ids)})
        return {
            id_ for id_, origin in origins.items() if deleted.isdisjoint(origin.profiles)
        }, deleted
