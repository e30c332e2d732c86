"""Paged lists of relations, and who may read them."""

from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf.message import Message
from sqlalchemy import Connection

from circulo.graph.v1 import community_pb2, follow_pb2
from circulo.graph.v1.user_pb2 import User
from circulo.internal.graph.v1.graph_pb2 import EdgeCursor
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo_core.api.paging import Pages, Scanned
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.visibility import Viewer, as_shown, may_know_of, may_look_inside
from circulo_core.errors import InvalidField
from circulo_core.runtime.clock import timestamp
from circulo_core.storage.database import Database
from graph_svc import store
from graph_svc.facts import viewer_about
from graph_svc.nodes import COMMUNITIES, USERS, NodeType
from graph_svc.store import ACTIVE, BANNED, BLOCK, FOLLOW, MEMBER, MUTE, Edge, Node, Side

R = TypeVar("R", bound=Message)


class Lists:
    def __init__(self, database: Database, pages: Pages) -> None:
        self._database = database
        self._pages = pages

    async def followers(
        self, request: follow_pb2.ListFollowersRequest
    ) -> follow_pb2.ListFollowersResponse:
        side = Side(request.user_id, FOLLOW, request.state or ACTIVE, incoming=True)
        follows, token = await self._page(request, side, _follow_row)
        return follow_pb2.ListFollowersResponse(follows=follows, next_page_token=token)

    async def following(
        self, request: follow_pb2.ListFollowingRequest
    ) -> follow_pb2.ListFollowingResponse:
        side = Side(request.user_id, FOLLOW, request.state or ACTIVE, incoming=False)
        follows, token = await self._page(request, side, _follow_row)
        return follow_pb2.ListFollowingResponse(follows=follows, next_page_token=token)

    async def blocked_users(
        self, request: follow_pb2.ListBlockedUsersRequest
    ) -> follow_pb2.ListBlockedUsersResponse:
        side = Side(request.viewer_id, BLOCK, ACTIVE, incoming=False)
        users, token = await self._page(request, side, _profile_alone)
        return follow_pb2.ListBlockedUsersResponse(users=users, next_page_token=token)

    async def muted_users(
        self, request: follow_pb2.ListMutedUsersRequest
    ) -> follow_pb2.ListMutedUsersResponse:
        side = Side(request.viewer_id, MUTE, ACTIVE, incoming=False)
        users, token = await self._page(request, side, _profile_alone)
        return follow_pb2.ListMutedUsersResponse(users=users, next_page_token=token)

    async def members(
        self, request: community_pb2.ListMembersRequest
    ) -> community_pb2.ListMembersResponse:
        state = request.state or ACTIVE
        if request.role and state != ACTIVE:
            raise InvalidField("role", "is only for the state ACTIVE")
        side = Side(request.community_id, MEMBER, state, incoming=True, role=request.role)
        members, token = await self._page(request, side, member_row)
        return community_pb2.ListMembersResponse(members=members, next_page_token=token)

    async def user_communities(
        self, request: community_pb2.ListUserCommunitiesRequest
    ) -> community_pb2.ListUserCommunitiesResponse:
        side = Side(request.user_id, MEMBER, request.state or ACTIVE, incoming=False)
        rows, token = await self._page(request, side, _community_row)
        response = community_pb2.ListUserCommunitiesResponse(next_page_token=token)
        for row in rows:
            response.MergeFrom(row)
        return response

    async def _page(
        self, request: Any, side: Side, make_row: Callable[[Any, Edge], R]
    ) -> tuple[list[R], str]:
        async def scan(cursor: Cursor, limit: int) -> Scanned[R]:
            after = EdgeCursor(since=cursor.position, other_id=cursor.last_id)
            viewer, edges, nodes = await self._database.snapshot(
                _read, request.viewer_id, side, after, limit
            )
            for edge in edges:
                other_id = side.other_id(edge)
                shown = _as_listed(viewer, side, nodes[other_id])
                row = None if shown is None else make_row(shown, edge)
                yield Cursor(position=edge.since, last_id=other_id), row

        return await self._pages.fill(request, tuple(side), scan, Cursor(position=ABOVE_ALL))


def member_row(user: User, edge: Any) -> community_pb2.Member:
    return community_pb2.Member(
        user=user, role=edge.role, state=edge.state, create_time=timestamp(edge.since)
    )


def _community_row(
    community: community_pb2.Community, edge: Edge
) -> community_pb2.ListUserCommunitiesResponse:
    membership = member_row(User(user_id=edge.from_id), edge)
    return community_pb2.ListUserCommunitiesResponse(
        communities=[community], memberships=[membership]
    )


def _follow_row(user: User, edge: Any) -> follow_pb2.Follow:
    return follow_pb2.Follow(user=user, state=edge.state, create_time=timestamp(edge.since))


def _profile_alone(profile: Any, _: Edge) -> Any:
    return profile


def _read(
    connection: Connection, viewer_id: str, side: Side, after: EdgeCursor, limit: int
) -> tuple[Viewer, list[Edge], dict[str, Node]]:
    """Returns the viewer, the next edges open to them, and the nodes at the edges' other ends."""
    edges = _open_edges(connection, viewer_id, side, after, limit)
    listed, ids = _listed_type(side), [side.other_id(edge) for edge in edges]
    viewer = viewer_about(connection, viewer_id, map(listed.source, ids))
    return viewer, edges, store.nodes(connection, listed.table, ids)


def _open_edges(
    connection: Connection, viewer_id: str, side: Side, after: EdgeCursor, limit: int
) -> list[Edge]:
    if side.kind in (BLOCK, MUTE):
        return store.edges_of(connection, side, after, limit)
    owner_type: NodeType[Any] = COMMUNITIES if side.kind == MEMBER and side.incoming else USERS
    source = owner_type.source(side.id)
    viewer = viewer_about(connection, viewer_id, [source])
    owner = owner_type.get(connection, side.id)
    owner_type.check_known_to(viewer, owner)
    if side.state == ACTIVE:
        is_open = may_look_inside(viewer, owner_type.profile(owner))
        return store.edges_of(connection, side, after, limit) if is_open else []
    if source in viewer.moderates or source == USERS.source(viewer_id):
        return store.edges_of(connection, side, after, limit)
    if _listed_type(side) is COMMUNITIES:
        return []
    # Any other viewer sees only the request, invitation or ban that they are a party to.
    key = (viewer_id, side.kind, side.id) if side.incoming else (side.id, side.kind, viewer_id)
    return [
        edge
        for edge in store.get_edges(connection, [key]).values()
        if edge.state == side.state and (edge.since, viewer_id) < (after.since, after.other_id)
    ]


def _as_listed(viewer: Viewer, side: Side, node: Node) -> Message | None:
    listed = _listed_type(side)
    if node.is_deleted:
        return None
    if node.is_suspended:
        # Lists of blocks, mutes and bans keep a suspended user's id, so that each can be undone.
        is_shut_out = side.kind in (BLOCK, MUTE) or side.state == BANNED
        return User(user_id=node.id) if is_shut_out else None
    profile = listed.profile(node)
    # Who is in a closed community is for its members to know. Other states are the viewer's own.
    may_list = may_look_inside if side.state == ACTIVE else may_know_of
    if listed is COMMUNITIES and not may_list(viewer, profile):
        return None
    shown: Message = listed.message_type.FromString(as_shown(viewer, profile))
    return shown


def _listed_type(side: Side) -> NodeType[Any]:
    return COMMUNITIES if side.kind == MEMBER and not side.incoming else USERS
