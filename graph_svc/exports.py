"""Reads the graph as an export's rows, and its sizes for checks and planning, in chunks."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table

from circulo.bulk.v1.standing_pb2 import STANDING_DELETED, STANDING_SUSPENDED
from circulo.events.v1 import events_pb2
from circulo.events.v1.events_pb2 import Event
from circulo.graph.v1 import admin_pb2 as pb
from circulo.graph.v1.community_pb2 import ROLE_OWNER
from circulo.internal.graph.v1.graph_pb2 import EdgeCursor
from circulo.internal.log.v1.log_pb2 import LoadResourcesRequest, LoadResourcesResponse
from circulo.post.v1.moderation_pb2 import AuditEntry
from circulo_core.api.paging import fitting
from circulo_core.domain.audit import export_entry
from circulo_core.runtime.clock import timestamp
from circulo_core.runtime.pacing import Pacer
from circulo_core.storage.database import Database
from graph_svc import store, tables
from graph_svc.change import EDGE_EVENTS
from graph_svc.nodes import COMMUNITIES, USERS, M, NodeType
from graph_svc.store import (
    ACTIVE,
    BANNED,
    BLOCK,
    ENDED,
    FOLLOW,
    INVITED,
    MEMBER,
    MUTE,
    PENDING,
    EdgeKey,
    Node,
    Side,
)

NODES = 100
# The most that a profile takes besides its `custom`.
_PROFILE_BYTES = 46_000
ROWS = 2_000
_FIELD_OF_KIND = {FOLLOW: "follows", BLOCK: "blocks", MUTE: "mutes", MEMBER: "members"}
_EDGE_KINDS = {event_kind: edge_kind for edge_kind, event_kind in EDGE_EVENTS.items()}


class GraphExport:
    def __init__(self, database: Database, audit: Callable[[AuditEntry], Awaitable[None]]) -> None:
        self._database = database
        self._audit = audit

    async def run(
        self, request: pb.ExportGraphRequest
    ) -> AsyncGenerator[pb.ExportGraphResponse, None]:
        user_id = request.only_user_id
        user = await self._database.read(USERS.stored, user_id) if user_id else None
        await self._audit(export_entry(user_id))
        async for part in self._one_user(user) if user else self._everything():
            yield part

    async def user_ids(
        self, _: pb.ListUserIdsRequest
    ) -> AsyncGenerator[pb.ListUserIdsResponse, None]:
        async for rows in self._sizes(tables.users):
            yield pb.ListUserIdsResponse(user_ids=[row.id for row in rows])

    async def shape(self, _: pb.GetGraphShapeRequest) -> pb.GetGraphShapeResponse:
        shape = pb.GetGraphShapeResponse()
        async for rows in self._sizes(tables.users):
            for _id, followers, sources in rows:
                shape.followers[followers] += 1
                shape.sources[sources] += 1
        async for rows in self._sizes(tables.communities):
            for _id, members in rows:
                shape.members[members] += 1
        return shape

    async def _everything(self) -> AsyncIterator[pb.ExportGraphResponse]:
        """Yields relations first, so that the users and communities they name are exported too."""
        key = ("", 0, "")
        while edges := await self._database.read(store.edges_after, key, ROWS):
            key = edges[-1].key
            yield _relations(edges)
        async for nodes in self._nodes(tables.communities):
            yield pb.ExportGraphResponse(communities=[_row(COMMUNITIES, node) for node in nodes])
        async for nodes in self._nodes(tables.users):
            yield pb.ExportGraphResponse(users=[_row(USERS, node) for node in nodes])

    async def _one_user(self, user: Node) -> AsyncIterator[pb.ExportGraphResponse]:
        """Yields a user, their relations and the communities that they own.

        Blocks and mutes of the user are others' data.
        """
        yield pb.ExportGraphResponse(users=[_row(USERS, user)])
        sides = [
            *(Side(user.id, kind, ACTIVE, False) for kind in (BLOCK, MUTE)),
            *(Side(user.id, MEMBER, state, False) for state in (ACTIVE, PENDING, BANNED, INVITED)),
            *(Side(user.id, FOLLOW, s, way) for s in (ACTIVE, PENDING) for way in (False, True)),
        ]
        for side in sides:
            after = None
            while edges := await self._database.read(store.edges_of, side, after, ROWS):
                last = edges[-1]
                after = EdgeCursor(since=last.since, other_id=side.other_id(last))
                yield _relations(edges)
                for edge in (edge for edge in edges if edge.role == ROLE_OWNER):
                    node = await self._database.read(COMMUNITIES.find, edge.to_id)
                    if node and not node.is_deleted:
                        yield pb.ExportGraphResponse(communities=[_row(COMMUNITIES, node)])

    async def _nodes(self, table: Table) -> AsyncIterator[Sequence[Node]]:
        after = ""
        while nodes := await self._database.read(store.nodes_after, table, after, NODES):
            some = fitting(nodes, lambda node: len(node.custom or b"") + _PROFILE_BYTES)
            after = some[-1].id
            yield some

    async def _sizes(self, table: Table) -> AsyncIterator[Sequence[Any]]:
        after, pacer = "", Pacer()
        while rows := await self._database.read(store.sizes_after, table, after, ROWS):
            after = rows[-1].id
            yield rows
            await pacer.rest()


def load_resources(connection: Connection, request: LoadResourcesRequest) -> LoadResourcesResponse:
    events = request.events
    user_ids = {e.user_id for e in events if e.kind == events_pb2.EVENT_KIND_USER_CHANGED}
    community_ids = {
        e.community_id for e in events if e.kind == events_pb2.EVENT_KIND_COMMUNITY_CHANGED
    }
    users = store.nodes(connection, tables.users, user_ids)
    communities = store.nodes(connection, tables.communities, community_ids)
    edges = store.get_edges(connection, {_edge_key(e) for e in events if e.kind in _EDGE_KINDS})

    def resource_of(event: Event) -> Event:
        if event.kind in _EDGE_KINDS:
            if (edge := edges.get(_edge_key(event))) and edge.state != ENDED:
                ((field, (row,)),) = _relations([edge]).ListFields()
                return Event(**{field.name.removesuffix("s"): row})
        elif event.kind == events_pb2.EVENT_KIND_USER_CHANGED:
            if (user := users.get(event.user_id)) and not user.is_deleted:
                return Event(user=_row(USERS, user))
        elif (community := communities.get(event.community_id)) and not community.is_deleted:
            return Event(community=_row(COMMUNITIES, community))
        return Event()

    return LoadResourcesResponse(resources=map(resource_of, events))


def _edge_key(event: Event) -> EdgeKey:
    if (kind := _EDGE_KINDS[event.kind]) == MEMBER:
        return event.user_id, kind, event.community_id
    return event.actor_id, kind, event.user_id


def _row(node_type: NodeType[M], node: Node) -> M:
    row = node_type.message(node)
    for name in node_type.counts:
        row.ClearField(name)  # type: ignore[arg-type]
    if node.is_deleted or node.is_suspended:
        row.standing = STANDING_DELETED if node.is_deleted else STANDING_SUSPENDED
    return row


def _relations(edges: Iterable[Any]) -> pb.ExportGraphResponse:
    part = pb.ExportGraphResponse()
    for from_id, kind, to_id, state, role, since in edges:
        # Ended edges are kept apart, so that a reader who ignores `standing` revives none.
        rows = getattr(part, "ended_" * (state == ENDED) + _FIELD_OF_KIND[kind])
        values: dict[str, Any] = {"create_time": timestamp(since)}
        if state == ENDED:
            values["standing"], state, role = STANDING_DELETED, 0, 0
        if kind == FOLLOW:
            rows.add(follower_id=from_id, followee_id=to_id, state=state, **values)
        elif kind == MEMBER:
            rows.add(community_id=to_id, user_id=from_id, role=role, state=state, **values)
        else:
            rows.add(actor_id=from_id, user_id=to_id, **values)
    return part
