from typing import Any, cast

from circulo.graph.v1 import community_pb2 as pb
from circulo.graph.v1.community_pb2 import ROLE_MEMBER, ROLE_MODERATOR, ROLE_OWNER, Role
from circulo.notification.v1.notification_pb2 import (
    NOTIFICATION_KIND_APPROVAL,
    NOTIFICATION_KIND_INVITATION,
    NOTIFICATION_KIND_REQUEST,
)
from circulo.post.v1 import moderation_pb2 as actions
from circulo.reasons import Reason
from circulo_core.api.validation import masked_paths
from circulo_core.domain.audit import audit_entry
from circulo_core.domain.content_rules import check_community
from circulo_core.domain.sources import community_source
from circulo_core.domain.visibility import Viewer
from circulo_core.errors import ApiError, NotFound
from graph_svc import store
from graph_svc.change import Change
from graph_svc.facts import viewer_about
from graph_svc.nodes import COMMUNITIES, USERS
from graph_svc.store import ACTIVE, BANNED, ENDED, INVITED, MEMBER, PENDING, Edge, Node

_MOST_STAFF_NOTIFIED = 100


def create(change: Change, request: pb.CreateCommunityRequest) -> pb.CreateCommunityResponse:
    community_id = request.community.community_id
    check_community(request.community, prefix="community.")
    change.check_actor(request.actor_id)
    row = COMMUNITIES.new_row(request.community, request.actor_id)
    if node := COMMUNITIES.find(change.connection, community_id):
        COMMUNITIES.check_retry(node, row)
    else:
        change.insert(COMMUNITIES, [row])
        change.set_state(Edge(request.actor_id, MEMBER, community_id), ACTIVE, ROLE_OWNER)
    return pb.CreateCommunityResponse(community=_as_seen(change, request.actor_id, community_id))


def update(change: Change, request: pb.UpdateCommunityRequest) -> pb.UpdateCommunityResponse:
    community_id = request.community.community_id
    paths = masked_paths(request.update_mask, COMMUNITIES.mutable)
    require_role(change, request, community_id, ROLE_OWNER)
    change.update(COMMUNITIES, community_id, COMMUNITIES.columns(request.community, paths))
    whole = COMMUNITIES.message(COMMUNITIES.get(change.connection, community_id))
    check_community(whole, prefix="community.")
    if request.as_admin:
        audit(change, actions.AUDIT_ACTION_UPDATE_COMMUNITY, request, community_id)
    return pb.UpdateCommunityResponse(community=whole)


def join(change: Change, request: pb.JoinCommunityRequest) -> pb.JoinCommunityResponse:
    change.check_actor(request.actor_id)
    community = COMMUNITIES.get(change.connection, request.community_id)
    _check_known_to(change, request.actor_id, community)
    edge = change.edge(request.actor_id, MEMBER, community.id)
    if edge.state == BANNED:
        raise ApiError(Reason.BANNED, f"{request.actor_id!r} is banned from {community.id!r}")
    state = PENDING if community.is_closed and edge.state not in (ACTIVE, INVITED) else ACTIVE
    if state == PENDING and not edge.state:
        staff = store.staff(change.connection, community.id, _MOST_STAFF_NOTIFIED)
        ref = community_source(community.id)
        change.notify(NOTIFICATION_KIND_REQUEST, staff, request.actor_id, ref)
    change.set_state(edge, state)
    return pb.JoinCommunityResponse(state=cast(pb.MembershipState.ValueType, state))


def leave(change: Change, request: pb.LeaveCommunityRequest) -> pb.LeaveCommunityResponse:
    change.check_actor(request.actor_id)
    if not COMMUNITIES.is_deleted(change.connection, request.community_id):
        edge = change.edge(request.actor_id, MEMBER, request.community_id)
        # A retry must succeed in a hidden community too, and so must withdrawing an old request.
        if not edge.since:
            _check_known_to(change, edge.from_id, COMMUNITIES.get(change.connection, edge.to_id))
        _remove(change, edge, ban=False)
    return pb.LeaveCommunityResponse()


def invite(change: Change, request: pb.InviteMemberRequest) -> pb.InviteMemberResponse:
    actor_id, user_id, community_id = request.actor_id, request.user_id, request.community_id
    require_role(change, request, community_id, ROLE_MODERATOR)
    USERS.get(change.connection, user_id)
    edge = change.edge(user_id, MEMBER, community_id)
    if edge.state == BANNED:
        raise ApiError(
            Reason.BANNED, f"{user_id!r} is banned from {community_id!r}; unban them first"
        )
    if change.has_block(actor_id, user_id):
        raise ApiError(Reason.BLOCKED, f"a block keeps {actor_id!r} from inviting {user_id!r}")
    state = ACTIVE if edge.state in (PENDING, ACTIVE) else INVITED
    if state != edge.state:
        kind = NOTIFICATION_KIND_APPROVAL if state == ACTIVE else NOTIFICATION_KIND_INVITATION
        change.notify(kind, [user_id], actor_id, community_source(community_id))
    change.set_state(edge, state)
    return pb.InviteMemberResponse(state=cast(pb.MembershipState.ValueType, state))


def approve(change: Change, request: pb.ApproveMemberRequest) -> pb.ApproveMemberResponse:
    require_role(change, request, request.community_id, ROLE_MODERATOR)
    USERS.get(change.connection, request.user_id)
    edge = change.edge(request.user_id, MEMBER, request.community_id)
    if edge.state not in (PENDING, ACTIVE):
        raise ApiError(Reason.REQUEST_NOT_FOUND, f"{request.user_id!r} hasn't asked to join")
    if edge.state == PENDING:
        ref = community_source(request.community_id)
        change.notify(NOTIFICATION_KIND_APPROVAL, [request.user_id], request.actor_id, ref)
    change.set_state(edge, ACTIVE)
    return pb.ApproveMemberResponse()


def remove(change: Change, request: pb.RemoveMemberRequest) -> pb.RemoveMemberResponse:
    require_role(change, request, request.community_id, ROLE_MODERATOR)
    if not USERS.is_deleted(change.connection, request.user_id):
        edge = change.edge(request.user_id, MEMBER, request.community_id)
        if edge.role > ROLE_MEMBER and request.user_id != request.actor_id:
            require_role(change, request, request.community_id, ROLE_OWNER)
        _remove(change, edge, request.ban)
        if request.ban and edge.state != BANNED:
            audit(change, actions.AUDIT_ACTION_BAN, request, edge.to_id, user_id=edge.from_id)
        elif edge.state == ACTIVE:
            action = actions.AUDIT_ACTION_REMOVE_MEMBER
            audit(change, action, request, edge.to_id, user_id=edge.from_id)
    return pb.RemoveMemberResponse()


def unban(change: Change, request: pb.UnbanMemberRequest) -> pb.UnbanMemberResponse:
    require_role(change, request, request.community_id, ROLE_MODERATOR)
    if not USERS.is_deleted(change.connection, request.user_id):
        edge = change.edge(request.user_id, MEMBER, request.community_id)
        if edge.state == BANNED:
            change.set_state(edge, ENDED)
            audit(change, actions.AUDIT_ACTION_UNBAN, request, edge.to_id, user_id=edge.from_id)
    return pb.UnbanMemberResponse()


def set_role(change: Change, request: pb.SetMemberRoleRequest) -> pb.SetMemberRoleResponse:
    require_role(change, request, request.community_id, ROLE_OWNER)
    edge = change.edge(request.user_id, MEMBER, request.community_id)
    # A suspended user can lose a role, but gains none.
    (USERS.get if request.role > edge.role else USERS.stored)(change.connection, request.user_id)
    if request.as_admin and _may_be_admitted(change, edge):
        change.set_state(edge, ACTIVE)
        edge = change.edge(*edge.key)._replace(role=0)
    if edge.state != ACTIVE:
        raise NotFound("member", request.user_id)
    if edge.role != request.role:
        _keep_an_owner(change, edge)
        _give_role(change, request, edge, request.role)
    return pb.SetMemberRoleResponse()


def pass_on_ownership(change: Change, owner: Edge) -> None:
    """Makes the senior moderator or member succeed a deleted owner, unless an owner remains."""
    if COMMUNITIES.is_deleted(change.connection, owner.to_id):
        return
    for role in (ROLE_OWNER, ROLE_MODERATOR, ROLE_MEMBER):
        if heir := store.senior_member(change.connection, owner.to_id, role, owner.from_id):
            if role != ROLE_OWNER:
                by_nobody = pb.SetMemberRoleRequest()
                _give_role(change, by_nobody, heir, ROLE_OWNER)
            return


def require_role(change: Change, request: Any, community_id: str, role: Role.ValueType) -> None:
    """Raises unless the request's actor has this role or a higher one, or is an admin."""
    is_admin = getattr(request, "as_admin", False)
    change.check_actor(request.actor_id, is_admin)
    community = COMMUNITIES.get(change.connection, community_id)
    if not is_admin and change.edge(request.actor_id, MEMBER, community_id).role < role:
        _check_known_to(change, request.actor_id, community)
        needed = "an owner" if role == ROLE_OWNER else "a moderator or owner"
        raise ApiError(Reason.ROLE_REQUIRED, f"only {needed} of {community_id!r} may do this")


def audit(
    change: Change,
    action: actions.AuditAction.ValueType,
    request: Any,
    community_id: str,
    **details: Any,
) -> None:
    who = {"actor_id": request.actor_id, "as_admin": request.as_admin}
    change.audit(audit_entry(action, community_id=community_id, **who, **details))


def _may_be_admitted(change: Change, edge: Edge) -> bool:
    """A closed community may have nobody left who can approve its next owner, and nobody can ask
    to join a hidden one.
    """
    is_hidden = COMMUNITIES.get(change.connection, edge.to_id).is_hidden
    return edge.state == PENDING or (is_hidden and edge.state in (ENDED, INVITED))


def _give_role(change: Change, request: pb.SetMemberRoleRequest, member: Edge, role: int) -> None:
    change.replace([(member, member._replace(role=role))])
    action = actions.AUDIT_ACTION_SET_ROLE
    audit(change, action, request, member.to_id, user_id=member.from_id, role=role)


def _remove(change: Change, edge: Edge, ban: bool) -> None:
    _keep_an_owner(change, edge)
    change.set_state(edge, BANNED if ban or edge.state == BANNED else ENDED)


def _keep_an_owner(change: Change, leaving: Edge) -> None:
    if leaving.role == ROLE_OWNER and not store.senior_member(
        change.connection, leaving.to_id, ROLE_OWNER, besides=leaving.from_id
    ):
        raise ApiError(
            Reason.LAST_OWNER,
            f"{leaving.from_id!r} is the last owner of {leaving.to_id!r}; "
            "make another owner first, or delete the community",
        )


def _check_known_to(change: Change, actor_id: str, community: Node) -> None:
    # Most communities aren't hidden, and need no look at the actor's relations.
    if community.is_hidden:
        COMMUNITIES.check_known_to(_actor_in(change, actor_id, community.id), community)


def _actor_in(change: Change, actor_id: str, community_id: str) -> Viewer:
    return viewer_about(change.connection, actor_id, [community_source(community_id)])


def _as_seen(change: Change, actor_id: str, community_id: str) -> pb.Community:
    """Returns the actor's view of the community. On a retry, its creator may be an outsider."""
    community = COMMUNITIES.get(change.connection, community_id)
    _check_known_to(change, actor_id, community)
    return COMMUNITIES.shown(_actor_in(change, actor_id, community_id), community)
