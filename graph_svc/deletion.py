"""Deletes users and communities: hides them at once, then erases their edges in chunks."""

from circulo.graph.v1.community_pb2 import (
    ROLE_OWNER,
    DeleteCommunityRequest,
    DeleteCommunityResponse,
)
from circulo.graph.v1.user_pb2 import DeleteUserRequest, DeleteUserResponse
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_DELETE_COMMUNITY
from circulo_core.domain.sources import community_source, is_user, source_id, user_source
from graph_svc import communities, store
from graph_svc.change import Change
from graph_svc.nodes import COMMUNITIES, USERS, type_of
from graph_svc.store import ENDED, Edge

# The number of edges that one step erases.
CHUNK = 1_000
# Finding a community's next owner takes about as long as erasing this many edges.
_EDGES_AN_INHERITANCE = 50


def delete_user(change: Change, request: DeleteUserRequest) -> DeleteUserResponse:
    if not USERS.is_deleted(change.connection, request.user_id):
        bury(change, user_source(request.user_id))
    return DeleteUserResponse()


def delete_community(change: Change, request: DeleteCommunityRequest) -> DeleteCommunityResponse:
    community_id = request.community_id
    change.check_actor(request.actor_id, request.as_admin)
    if not COMMUNITIES.is_deleted(change.connection, community_id):
        communities.require_role(change, request, community_id, ROLE_OWNER)
        owner_id = next(iter(store.staff(change.connection, community_id, limit=1)), "")
        action = AUDIT_ACTION_DELETE_COMMUNITY
        communities.audit(change, action, request, community_id, user_id=owner_id)
        bury(change, community_source(community_id))
    return DeleteCommunityResponse()


def unlink(change: Change, source: str, limit: int) -> None:
    """Erases some edges of a deleted user or community. A user's communities get heirs first."""
    if is_user(source):
        most_owned = max(limit // _EDGES_AN_INHERITANCE, 1)
        owned = store.ownerships(change.connection, source_id(source), most_owned)
        for edge in owned:
            communities.pass_on_ownership(change, edge)
        _erase(change, owned)
        if len(owned) == most_owned:
            return
    edges = store.all_edges(change.connection, source, limit)
    _erase(change, edges)
    if len(edges) < limit:
        store.set_unlinked(change.connection, source)


def bury(change: Change, source: str, most_edges: int = CHUNK) -> None:
    node_type = type_of(source)
    blank = dict.fromkeys((*node_type.mutable, "fingerprint"))
    change.update(node_type, source_id(source), {**blank, "is_deleted": True})
    store.add_tombstone(change.connection, source, change.now)
    unlink(change, source, most_edges)


def _erase(change: Change, edges: list[Edge]) -> None:
    """Deletes the edges, after ending them so that follower and member counts are corrected."""
    ended = [(edge, change.moved(edge, ENDED)) for edge in edges if edge.state != ENDED]
    change.replace(ended, is_cascade=True)
    store.delete_edges(change.connection, [edge.key for edge in edges])
