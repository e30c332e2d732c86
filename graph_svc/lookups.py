"""Reads users, communities and relationships by id."""

from typing import Any

from sqlalchemy import Connection

from circulo.graph.v1 import community_pb2, follow_pb2, user_pb2
from circulo_core.api.wire import with_items
from circulo_core.domain.sources import community_source, user_source
from circulo_core.domain.visibility import as_shown
from graph_svc import store
from graph_svc.facts import viewer_about
from graph_svc.lists import member_row
from graph_svc.nodes import COMMUNITIES, USERS
from graph_svc.store import ACTIVE, BLOCK, ENDED, FOLLOW, MEMBER, MUTE


def get_user(connection: Connection, request: user_pb2.GetUserRequest) -> user_pb2.GetUserResponse:
    viewer = viewer_about(connection, request.viewer_id, [user_source(request.user_id)])
    return user_pb2.GetUserResponse(
        user=USERS.shown(viewer, USERS.get(connection, request.user_id))
    )


def batch_get_users(connection: Connection, request: user_pb2.BatchGetUsersRequest) -> bytes:
    user_ids = list(dict.fromkeys(request.user_ids))
    nodes = store.nodes(connection, USERS.table, user_ids)
    viewer = viewer_about(connection, request.viewer_id, map(user_source, user_ids))
    shown = {
        id_: as_shown(viewer, USERS.profile(nodes[id_]))
        for id_ in user_ids
        if id_ in nodes and not (nodes[id_].is_deleted or nodes[id_].is_suspended)
    }
    missing = [id_ for id_ in user_ids if id_ not in shown]
    return with_items(user_pb2.BatchGetUsersResponse(missing_user_ids=missing), shown.values())


def get_community(
    connection: Connection, request: community_pb2.GetCommunityRequest
) -> community_pb2.GetCommunityResponse:
    viewer = viewer_about(connection, request.viewer_id, [community_source(request.community_id)])
    node = COMMUNITIES.get(connection, request.community_id)
    COMMUNITIES.check_known_to(viewer, node)
    response = community_pb2.GetCommunityResponse(community=COMMUNITIES.shown(viewer, node))
    for edge in store.get_edges(connection, [(viewer.user_id, MEMBER, node.id)]).values():
        if edge.state != ENDED:
            user = USERS.message(USERS.stored(connection, viewer.user_id, called="viewer"))
            response.viewer_membership.CopyFrom(member_row(user, edge))
    return response


def batch_get_relationships(
    connection: Connection, request: follow_pb2.BatchGetRelationshipsRequest
) -> follow_pb2.BatchGetRelationshipsResponse:
    me = USERS.stored(connection, request.viewer_id, called="viewer").id
    others = store.nodes(connection, USERS.table, request.user_ids).values()
    edges = store.get_edges(
        connection,
        [
            key
            for other in others
            for kind in (FOLLOW, BLOCK, MUTE)
            for key in ((me, kind, other.id), (other.id, kind, me))
            # Of a suspended user, only the viewer's own block and mute show.
            if not other.is_deleted
            and not (other.is_suspended and (kind == FOLLOW or key[0] != me))
        ],
    )

    def state(from_id: str, kind: int, to_id: str) -> Any:
        edge = edges.get((from_id, kind, to_id))
        return edge.state if edge else ENDED

    return follow_pb2.BatchGetRelationshipsResponse(
        relationships=[
            follow_pb2.Relationship(
                user_id=other_id,
                following=state(me, FOLLOW, other_id),
                followed_by=state(other_id, FOLLOW, me),
                blocking=state(me, BLOCK, other_id) == ACTIVE,
                blocked_by=state(other_id, BLOCK, me) == ACTIVE,
                muting=state(me, MUTE, other_id) == ACTIVE,
            )
            for other_id in request.user_ids
        ]
    )
