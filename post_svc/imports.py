"""Loads posts in bulk, as history."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import grpc
from sqlalchemy import Connection

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.internal.graph.v1.graph_pb2 import EnsureUsersRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.post.v1.imports_pb2 import ImportPostsResponse
from circulo.post.v1.post_pb2 import Post
from circulo_core.api.wire import Rows
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.domain.idempotency import Added
from circulo_core.domain.import_rows import Kept, Outcome, differs
from circulo_core.domain.moderation_state import imported_removal
from circulo_core.domain.removal import Decision
from circulo_core.domain.sources import post_source, source_id, user_source
from circulo_core.domain.visibility import Profiles
from circulo_core.events.log import IMPORT_STEP
from circulo_core.runtime.clock import Clock, is_too_far_ahead
from circulo_core.runtime.pacing import work_of
from circulo_core.storage.database import Database
from circulo_core.storage.import_slices import (
    STANDING_WORK,
    checked,
    read_in_chunks,
    write_in_slices,
)
from post_svc import drafts, store, writes
from post_svc.tables import log

# Above this many new posts, rebuilding the feeds that they belong in is cheaper than fan-out.
BULK_ROWS = 500


class PostImport:
    def __init__(
        self, database: Database, graph: grpc.aio.Channel, facts: GraphFacts, clock: Clock
    ) -> None:
        self._database = database
        self._graph = GraphInternalServiceStub(graph)
        self._facts = facts
        self._clock = clock

    async def run(self, rows: Rows[Post]) -> ImportPostsResponse:
        post_ids, work, kept_ids = [], [], set()
        async for post in checked(rows):
            post_ids.append(post.post_id)
            work.append(_work_of(post))
            if post.standing != STANDING_DELETED:
                kept_ids.add(post.post_id)
        stored = await read_in_chunks(self._database, store.body_sizes, set(post_ids))
        # A row is compared with the stored post of its id, which may be far larger than the row.
        for index, post_id in enumerate(post_ids):
            work[index] += work_of(stored[post_id]) if post_id in stored else 0
        is_bulk = len(kept_ids - stored.keys()) > BULK_ROWS
        report = await write_in_slices(rows, work, partial(self._write, is_bulk))
        return ImportPostsResponse(report=report)

    async def _write(self, is_bulk: bool, rows: Sequence[Post]) -> list[Outcome]:
        """Stores a slice. Its event commits with its posts, so a later crash loses none of them."""
        now, outcomes = self._clock(), dict[int, Outcome]()
        kept: dict[int, Post] = {}
        deleted: dict[int, Post] = {}
        for index, post in enumerate(rows):
            if is_too_far_ahead(post.create_time, now):
                outcomes[index] = left_out.ROW_OUTCOME_FUTURE_TIME
            else:
                (deleted if post.standing == STANDING_DELETED else kept)[index] = post
        if deleted:
            retired = await self._database.write(writes.retire, self._clock, [*deleted.values()])
            outcomes.update(zip(deleted, retired, strict=True))
        if kept:
            outcomes |= await self._add(kept, now, is_bulk)
        return [outcomes[index] for index in range(len(rows))]

    async def _add(self, rows: Mapping[int, Post], now: float, is_bulk: bool) -> dict[int, Outcome]:
        profiles = await self._profiles(rows.values())
        outcomes: dict[int, Outcome] = {}
        accepted: dict[int, writes.Draft] = {}
        for index, post in rows.items():
            if profiles[user_source(post.author_id)] is None:
                outcomes[index] = left_out.ROW_OUTCOME_DELETED
            elif source := profiles[post_source(post.author_id, post.community_id)]:
                accepted[index] = drafts.draft(post, source, now)
            else:
                outcomes[index] = left_out.ROW_OUTCOME_UNKNOWN_COMMUNITY
        removed = (index for index in accepted if rows[index].standing)
        removals = {i: imported_removal(rows[i], rows[i].community_id) for i in removed}

        def store_all(connection: Connection) -> dict[int, Outcome]:
            most_events = 0 if is_bulk else len(accepted)
            added = writes.add(connection, self._clock, list(accepted.values()), most_events)
            return {
                index: self._settle(connection, accepted[index].post, each, removals.get(index))
                for index, each in zip(accepted, added, strict=True)
            }

        return outcomes | await self._database.write(store_all)

    async def _profiles(self, posts: Collection[Post]) -> Profiles:
        """The profiles of the posts' authors and communities. It creates the unknown authors."""
        authors = {user_source(post.author_id) for post in posts}
        sources = authors | {post_source(post.author_id, post.community_id) for post in posts}
        profiles = await self._facts.bare_profiles(sources)
        if not (absent := [author for author in authors if profiles[author] is None]):
            return profiles
        # The graph logs nothing for these users, and this call may yet be cut short.
        await self._database.write(log.append_changes, self._clock(), [IMPORT_STEP])
        await self._graph.EnsureUsers(EnsureUsersRequest(user_ids=map(source_id, absent)))
        return {**profiles, **await self._facts.bare_profiles(absent)}

    def _settle(
        self, connection: Connection, row: Post, added: Added, removal: Decision | None
    ) -> Outcome:
        if removal and added.outcome is Kept.ADDED:
            writes.moderate(connection, self._clock, removal, is_import=True)
        stored = store.records(connection, [row.post_id]).get(row.post_id) if removal else None
        if stored and stored.body and not stored.removed_by:
            return differs(row_is_stricter=True)
        if added.outcome == left_out.ROW_OUTCOME_DIFFERS:
            post = Post.FromString(added.body)
            is_misplaced = bool(row.community_id) and row.community_id != post.community_id
            return differs(row_is_stricter=is_misplaced or row.visibility > post.visibility)
        return added.outcome


def _work_of(post: Post) -> int:
    is_removed = post.standing and post.standing != STANDING_DELETED
    return 3 + len(post.tags) // 4 + len(post.mentioned_user_ids) // 2 + STANDING_WORK * is_removed
