from collections.abc import Collection

from circulo.graph.v1.user_pb2 import (
    CreateUserRequest,
    CreateUserResponse,
    SuspendUserRequest,
    SuspendUserResponse,
    UnsuspendUserRequest,
    UnsuspendUserResponse,
    UpdateUserRequest,
    UpdateUserResponse,
    User,
)
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_SUSPEND, AUDIT_ACTION_UNSUSPEND
from circulo_core.api.validation import masked_paths
from circulo_core.domain.audit import audit_entry
from circulo_core.errors import Suspended
from graph_svc import store
from graph_svc.change import Change
from graph_svc.nodes import USERS
from graph_svc.store import Node


def create(change: Change, request: CreateUserRequest) -> CreateUserResponse:
    user = request.user
    node = USERS.find(change.connection, user.user_id)
    if node is None:
        change.insert(USERS, [USERS.new_row(user)])
    elif _is_blank(node):
        change.fill_in([USERS.new_row(user)])
    else:
        USERS.check_retry(node, USERS.new_row(user))
    return CreateUserResponse(user=_stored(change, user.user_id))


def update(change: Change, request: UpdateUserRequest) -> UpdateUserResponse:
    user = request.user
    paths = masked_paths(request.update_mask, USERS.mutable)
    if request.allow_missing:
        node = USERS.find(change.connection, user.user_id)
        if node is None or node.is_deleted or _is_blank(node):
            create(change, CreateUserRequest(user=user))
    if USERS.stored(change.connection, user.user_id).is_suspended:
        raise Suspended(user.user_id)
    change.update(USERS, user.user_id, USERS.columns(user, paths))
    return UpdateUserResponse(user=_stored(change, user.user_id))


def suspend(change: Change, request: SuspendUserRequest) -> SuspendUserResponse:
    set_suspended(change, request.user_id, True)
    return SuspendUserResponse()


def unsuspend(change: Change, request: UnsuspendUserRequest) -> UnsuspendUserResponse:
    set_suspended(change, request.user_id, False)
    return UnsuspendUserResponse()


def set_suspended(change: Change, user_id: str, is_suspended: bool) -> None:
    if USERS.stored(change.connection, user_id).is_suspended != is_suspended:
        change.update(USERS, user_id, {"is_suspended": is_suspended})
        change.audit(
            audit_entry(
                AUDIT_ACTION_SUSPEND if is_suspended else AUDIT_ACTION_UNSUSPEND,
                actor_id=change.caller_id,
                as_admin=True,
                user_id=user_id,
            )
        )


def ensure(change: Change, user_ids: Collection[str]) -> set[str]:
    """Creates a blank user for each unknown id, and returns the ids that are deleted."""
    known = store.which_users_are_deleted(change.connection, user_ids)
    change.insert(USERS, [{"id": id_} for id_ in set(user_ids) - known.keys()])
    return {id_ for id_, is_deleted in known.items() if is_deleted}


def _is_blank(node: Node) -> bool:
    """Tells whether an import only named this user, and nobody has created them yet."""
    return node.fingerprint is None and not node.is_deleted


def _stored(change: Change, user_id: str) -> User:
    return USERS.message(USERS.stored(change.connection, user_id))
