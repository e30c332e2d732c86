from typing import cast

from circulo.graph.v1 import follow_pb2 as pb
from circulo.notification.v1.notification_pb2 import (
    NOTIFICATION_KIND_APPROVAL,
    NOTIFICATION_KIND_FOLLOW,
    NOTIFICATION_KIND_REQUEST,
)
from circulo.reasons import Reason
from circulo_core.errors import ApiError, InvalidField
from graph_svc.change import Change
from graph_svc.nodes import USERS
from graph_svc.store import ACTIVE, BLOCK, ENDED, FOLLOW, MUTE, PENDING, Node


def follow(change: Change, request: pb.FollowRequest) -> pb.FollowResponse:
    actor_id, user_id = request.actor_id, request.user_id
    user = _other_user(change, actor_id, user_id)
    if change.has_block(actor_id, user_id):
        raise ApiError(Reason.BLOCKED, f"a block keeps {actor_id!r} from following {user_id!r}")
    edge = change.edge(actor_id, FOLLOW, user_id)
    state = PENDING if user.is_private and edge.state != ACTIVE else ACTIVE
    if state != edge.state:
        kind = NOTIFICATION_KIND_REQUEST if state == PENDING else NOTIFICATION_KIND_FOLLOW
        change.notify(kind, [user_id], actor_id)
    change.set_state(edge, state)
    return pb.FollowResponse(state=cast(pb.FollowState.ValueType, state))


def approve(change: Change, request: pb.ApproveFollowerRequest) -> pb.ApproveFollowerResponse:
    _other_user(change, request.actor_id, request.user_id)
    edge = change.edge(request.user_id, FOLLOW, request.actor_id)
    if edge.state == ENDED:
        raise ApiError(Reason.REQUEST_NOT_FOUND, f"{request.user_id!r} hasn't asked to follow")
    if edge.state == PENDING:
        change.notify(NOTIFICATION_KIND_APPROVAL, [request.user_id], request.actor_id)
    change.set_state(edge, ACTIVE)
    return pb.ApproveFollowerResponse()


def block(change: Change, request: pb.BlockRequest) -> pb.BlockResponse:
    actor_id, user_id = request.actor_id, request.user_id
    _check_pair(change, actor_id, user_id)
    USERS.stored(change.connection, user_id)
    change.set_state(change.edge(actor_id, BLOCK, user_id), ACTIVE)
    block_time = change.edge(actor_id, BLOCK, user_id).since
    for follow in change.edge(actor_id, FOLLOW, user_id), change.edge(user_id, FOLLOW, actor_id):
        # Sharing the block's time lets a former follower report what they saw while following.
        change.set_state(follow, ENDED, since=block_time if follow.state == ACTIVE else 0)
    return pb.BlockResponse()


def mute(change: Change, request: pb.MuteRequest) -> pb.MuteResponse:
    _check_pair(change, request.actor_id, request.user_id)
    USERS.stored(change.connection, request.user_id)
    change.set_state(change.edge(request.actor_id, MUTE, request.user_id), ACTIVE)
    return pb.MuteResponse()


def unfollow(change: Change, request: pb.UnfollowRequest) -> pb.UnfollowResponse:
    _end(change, request.actor_id, FOLLOW, request.user_id)
    return pb.UnfollowResponse()


def remove_follower(change: Change, request: pb.RemoveFollowerRequest) -> pb.RemoveFollowerResponse:
    _end(change, request.actor_id, FOLLOW, request.user_id, incoming=True)
    return pb.RemoveFollowerResponse()


def unblock(change: Change, request: pb.UnblockRequest) -> pb.UnblockResponse:
    _end(change, request.actor_id, BLOCK, request.user_id)
    return pb.UnblockResponse()


def unmute(change: Change, request: pb.UnmuteRequest) -> pb.UnmuteResponse:
    _end(change, request.actor_id, MUTE, request.user_id)
    return pb.UnmuteResponse()


def _end(change: Change, actor_id: str, kind: int, user_id: str, incoming: bool = False) -> None:
    _check_pair(change, actor_id, user_id)
    if not USERS.is_deleted(change.connection, user_id):
        from_id, to_id = (user_id, actor_id) if incoming else (actor_id, user_id)
        change.set_state(change.edge(from_id, kind, to_id), ENDED)


def _other_user(change: Change, actor_id: str, user_id: str) -> Node:
    _check_pair(change, actor_id, user_id)
    return USERS.get(change.connection, user_id)


def _check_pair(change: Change, actor_id: str, user_id: str) -> None:
    if actor_id == user_id:
        raise InvalidField("user_id", "must be someone other than the actor")
    change.check_actor(actor_id)
