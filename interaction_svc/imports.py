"""Loads reactions and comments in bulk, as history."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence

import grpc
from sqlalchemy import Connection

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.interaction.v1 import imports_pb2 as pb
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.interaction.v1.imports_pb2 import ReactionRow
from circulo.internal.graph.v1.graph_pb2 import EnsureUsersRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo_core.api.wire import Rows
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.loaders import BATCH_POSTS, LoadedPost, PostLoader
from circulo_core.domain.idempotency import Added
from circulo_core.domain.import_rows import Kept, Outcome, differs
from circulo_core.domain.moderation_state import imported_removal
from circulo_core.domain.removal import Decision
from circulo_core.domain.sources import item_ref, source_id, user_source
from circulo_core.events.log import IMPORT_STEP
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import Clock, is_too_far_ahead
from circulo_core.runtime.pacing import work_of
from circulo_core.storage.database import Database
from circulo_core.storage.import_slices import (
    STANDING_WORK,
    checked,
    read_in_chunks,
    write_in_slices,
)
from interaction_svc import reactions, store, threads
from interaction_svc.effects import NewEffects
from interaction_svc.outbox import Outbox
from interaction_svc.reactions import ReactionChange
from interaction_svc.store import StoredReaction
from interaction_svc.tables import log

_REACTION_WORK = 2
_COMMENT_WORK = 3


class InteractionImport:
    def __init__(
        self,
        database: Database,
        graph: grpc.aio.Channel,
        facts: GraphFacts,
        posts: PostLoader,
        outbox: Outbox,
        clock: Clock,
        new_effects: NewEffects,
    ) -> None:
        self._database = database
        self._graph = GraphInternalServiceStub(graph)
        self._facts = facts
        self._posts = posts
        self._outbox = outbox
        self._clock = clock
        self._new_effects = new_effects

    async def reactions(self, rows: Rows[ReactionRow]) -> pb.ImportReactionsResponse:
        comment_ids = [row.comment_id async for row in checked(rows)]
        stored = await self._stored_work(set(comment_ids))
        work = [_REACTION_WORK + stored.get(comment_id, 0) for comment_id in comment_ids]
        report = await write_in_slices(rows, work, self._write_reactions)
        return pb.ImportReactionsResponse(report=report)

    async def comments(self, rows: Rows[Comment]) -> pb.ImportCommentsResponse:
        work, links = [], []
        async for row in checked(rows):
            is_removed = row.standing and row.standing != STANDING_DELETED
            mentions = len(row.mentioned_user_ids) // 2
            work.append(_COMMENT_WORK + mentions + STANDING_WORK * is_removed)
            links.append(
                Comment(comment_id=row.comment_id, parent_comment_id=row.parent_comment_id)
            )
        named = [(link.comment_id, link.parent_comment_id) for link in links]
        stored = await self._stored_work({id_ for ids in named for id_ in ids})
        for index, (own_id, parent_id) in enumerate(named):
            work[index] += stored.get(own_id, 0) + stored.get(parent_id, 0)
        order = threads.parents_first(links)
        report = await write_in_slices(rows, work, self._write_comments, order)
        # An import of the audit trail, which may come next, must find these comments' removals.
        await self._outbox.send()
        return pb.ImportCommentsResponse(report=report)

    async def _stored_work(self, comment_ids: set[str]) -> dict[str, int]:
        """Returns the work of touching each stored comment. Depth counts for an unlisted comment,
        because a reply to it may list every placeholder above it again.
        """
        found = await read_in_chunks(self._database, store.sizes_and_hidden_depths, comment_ids)
        return {id_: work_of(size) + depth for id_, (size, depth) in found.items()}

    async def _write_reactions(self, rows: Sequence[ReactionRow]) -> list[Outcome]:
        comments = await self._database.read(store.get_comments, {r.comment_id for r in rows})
        outcomes: dict[int, Outcome] = {}
        changes: dict[int, ReactionChange] = {}
        async for index, loaded in self._with_posts(rows, outcomes):
            row, comment = rows[index], comments.get(rows[index].comment_id)
            if row.comment_id and not (comment and comment.post_id == row.post_id):
                outcomes[index] = left_out.ROW_OUTCOME_UNKNOWN_COMMENT
            elif comment and not comment.body:
                outcomes[index] = left_out.ROW_OUTCOME_DELETED
            elif row.standing:
                ref = item_ref(row.post_id, row.comment_id)
                changes[index] = ReactionChange(StoredReaction(row.user_id, ref), "", row.post_id)
            else:
                micros = row.create_time.ToMicroseconds() if row.HasField("create_time") else -1
                changes[index] = ReactionChange.of(row.user_id, row.kind, loaded, comment, micros)
        deleted = await self._ensure({rows[index].user_id for index in changes})
        kept = [i for i in sorted(changes) if user_source(rows[i].user_id) not in deleted]
        granted = await self._database.write(
            reactions.apply, self._new_effects, [changes[index] for index in kept], is_import=True
        )
        outcomes.update(zip(kept, granted, strict=True))
        return [outcomes.get(index, left_out.ROW_OUTCOME_DELETED) for index in range(len(rows))]

    async def _write_comments(self, rows: Sequence[Comment]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        drafts, removals = {}, {}
        async for index, loaded in self._with_posts(rows, outcomes):
            drafts[index] = threads.Draft.of(rows[index], loaded, self._clock())
            removals[index] = imported_removal(rows[index], loaded.post.community_id)
        deleted = await self._ensure({draft.comment.author_id for draft in drafts.values()} - {""})
        kept = sorted(drafts)
        # A deleted comment whose post is gone has only its id left.
        retired = [
            index
            for index, row in enumerate(rows)
            if row.standing == STANDING_DELETED
            and (not row.post_id or outcomes.get(index) == left_out.ROW_OUTCOME_DELETED)
        ]
        if retired:
            ids = [rows[index].comment_id for index in retired]
            outcomes.update(
                zip(retired, await self._database.write(threads.retire, ids), strict=True)
            )

        def store_all(connection: Connection) -> list[Outcome]:
            added = threads.add(
                connection, self._new_effects, [drafts[i] for i in kept], True, deleted
            )
            return [
                self._settle(connection, rows[index], each, removals[index])
                for index, each in zip(kept, added, strict=True)
            ]

        outcomes.update(zip(kept, await self._database.write(store_all), strict=True))
        return [outcomes[index] for index in range(len(rows))]

    def _settle(
        self, connection: Connection, row: Comment, added: Added, removal: Decision | None
    ) -> Outcome:
        if removal and added.outcome is Kept.ADDED:
            threads.moderate(connection, self._new_effects, removal, is_import=True)
        is_in_doubt = row.standing or added.outcome == left_out.ROW_OUTCOME_DIFFERS
        stored = store.get_comment(connection, row.comment_id) if is_in_doubt else None
        # Under another post, the stored comment has another audience.
        if stored and stored.shows and (row.standing or stored.post_id != row.post_id):
            return differs(row_is_stricter=True)
        return added.outcome

    async def _with_posts(
        self, rows: Sequence[ReactionRow] | Sequence[Comment], outcomes: dict[int, Outcome]
    ) -> AsyncIterator[tuple[int, LoadedPost]]:
        """Yields each row's index and post. A future time or missing post sets `outcomes`."""
        by_post = defaultdict[str, list[int]](list)
        for index in range(len(rows)):
            if is_too_far_ahead(rows[index].create_time, self._clock()):
                outcomes[index] = left_out.ROW_OUTCOME_FUTURE_TIME
            elif rows[index].post_id:
                by_post[rows[index].post_id].append(index)
        for post_ids in chunks(by_post, BATCH_POSTS):
            posts = await self._posts.load(post_ids)
            for post_id, index in ((id_, index) for id_ in post_ids for index in by_post[id_]):
                if loaded := posts.get(post_id):
                    yield index, loaded
                elif post_id in posts:
                    outcomes[index] = left_out.ROW_OUTCOME_DELETED
                else:
                    outcomes[index] = left_out.ROW_OUTCOME_UNKNOWN_POST

    async def _ensure(self, user_ids: Collection[str]) -> set[str]:
        """Creates the unknown users, and returns the sources of the deleted users."""
        profiles = await self._facts.bare_profiles([*map(user_source, user_ids)])
        if not (absent := [source for source, profile in profiles.items() if profile is None]):
            return set()
        # The graph logs nothing for these users, and this call may yet be cut short.
        await self._database.write(log.append_changes, self._clock(), [IMPORT_STEP])
        await self._graph.EnsureUsers(EnsureUsersRequest(user_ids=map(source_id, absent)))
        return await self._facts.deleted(absent)
