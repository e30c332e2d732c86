"""Tells a retried create from another use of its id."""

from hashlib import blake2b

from google.protobuf.message import Message

from circulo_core.errors import ApiError, Reason


def fingerprint(resource: Message, actor_id: str = "") -> bytes:
    content = actor_id.encode() + b"\x00" + resource.SerializeToString(deterministic=True)
    return blake2b(content, digest_size=16).digest()


def id_taken(field: str, id_: str) -> ApiError:
    return ApiError(Reason.ID_TAKEN, f"{field} {id_!r} was taken by a different request")


def id_deleted(field: str, id_: str) -> ApiError:
    return ApiError(Reason.ID_DELETED, f"{field} {id_!r} was deleted, and can't be used again")
