"""Distinguishes the retry of a create request from a different request that reuses the id."""

from hashlib import blake2b
from typing import NamedTuple, Self

from google.protobuf.message import Message

from circulo.bulk.v1.report_pb2 import ROW_OUTCOME_DELETED, ROW_OUTCOME_DIFFERS
from circulo.reasons import Reason
from circulo_core.domain.import_rows import Kept, Outcome
from circulo_core.errors import ApiError


def fingerprint(resource: Message, actor_id: str = "") -> bytes:
    content = actor_id.encode() + b"\x00" + resource.SerializeToString(deterministic=True)
    return blake2b(content, digest_size=16).digest()


class Added(NamedTuple):
    """The result of trying to create a post or comment."""

    outcome: Outcome
    # The serialized post or comment as it is stored now, or empty if there is none.
    body: bytes = b""

    @classmethod
    def as_retry(cls, body: bytes | None, is_same_request: bool) -> Self:
        if not body:
            return cls(ROW_OUTCOME_DELETED)
        return cls(Kept.PRESENT if is_same_request else ROW_OUTCOME_DIFFERS, body)

    def body_for_caller(self, field: str, id_: str) -> bytes:
        if self.outcome == ROW_OUTCOME_DELETED:
            raise id_deleted(field, id_)
        if self.outcome == ROW_OUTCOME_DIFFERS:
            raise id_taken(field, id_)
        return self.body


def id_taken(field: str, id_: str) -> ApiError:
    return ApiError(Reason.ID_TAKEN, f"{field} {id_!r} was taken by a different request")


def id_deleted(field: str, id_: str) -> ApiError:
    return ApiError(Reason.ID_DELETED, f"{field} {id_!r} was deleted, and can't be used again")
