"""Tells whether the follows and memberships behind notification events still hold."""

from sqlalchemy import Connection

from circulo.graph.v1.community_pb2 import ROLE_MODERATOR
from circulo.internal.graph.v1.graph_pb2 import CheckNoticesRequest, CheckNoticesResponse
from circulo.internal.notification.v1.notification_pb2 import NotificationEvent
from circulo.notification.v1.notification_pb2 import (
    NOTIFICATION_KIND_APPROVAL,
    NOTIFICATION_KIND_INVITATION,
    NOTIFICATION_KIND_REQUEST,
)
from circulo_core.domain.sources import source_id
from graph_svc import store
from graph_svc.store import ACTIVE, FOLLOW, INVITED, MEMBER, PENDING, Edge


def check(connection: Connection, request: CheckNoticesRequest) -> CheckNoticesResponse:
    needs = [_needed_edges(event) for event in request.notices]
    stored = store.get_edges(connection, {edge.key for edges in needs for edge in edges})

    def holds(needed: Edge) -> bool:
        edge = stored.get(needed.key)
        return edge is not None and edge.state == needed.state and edge.role >= needed.role

    return CheckNoticesResponse(stands=[all(map(holds, edges)) for edges in needs])


def _needed_edges(event: NotificationEvent) -> list[Edge]:
    user_id, actor_id, community_id = event.user_id, event.actor_id, source_id(event.ref)
    is_request = event.kind == NOTIFICATION_KIND_REQUEST
    if community_id and is_request:
        is_staff = Edge(user_id, MEMBER, community_id, ACTIVE, ROLE_MODERATOR)
        return [Edge(actor_id, MEMBER, community_id, PENDING), is_staff]
    if community_id:
        is_invitation = event.kind == NOTIFICATION_KIND_INVITATION
        return [Edge(user_id, MEMBER, community_id, INVITED if is_invitation else ACTIVE)]
    if event.kind == NOTIFICATION_KIND_APPROVAL:
        return [Edge(user_id, FOLLOW, actor_id, ACTIVE)]
    return [Edge(actor_id, FOLLOW, user_id, PENDING if is_request else ACTIVE)]
