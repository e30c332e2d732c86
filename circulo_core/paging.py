"""Page sizes and tokens."""

import base64
from hashlib import blake2b
from typing import Generic, TypeVar

from google.protobuf.message import DecodeError, Message

from circulo_core import limits
from circulo_core.errors import ApiError, Reason

C = TypeVar("C", bound=Message)

_CHECKSUM_BYTES = 8


def page_size(requested: int) -> int:
    return min(requested or limits.PAGE_SIZE_DEFAULT, limits.PAGE_SIZE_MAX)


class Tokens(Generic[C]):
    """Turns cursors into tokens that only the same query accepts.

    The checksum has no secret, so that any replica can read any token. It catches mistakes, not
    forgery, and needn't: whatever a cursor leads to is checked like everything else.
    """

    def __init__(self, cursor_type: type[C], *query: object, field: str = "page_token") -> None:
        self._cursor_type = cursor_type
        self._query = ascii((field, *query)).encode()
        self._field = field

    def write(self, cursor: C) -> str:
        payload = cursor.SerializeToString()
        return base64.urlsafe_b64encode(payload + self._checksum(payload)).decode().rstrip("=")

    def read(self, token: str) -> C:
        try:
            data = base64.b64decode(token + "=" * (-len(token) % 4), b"-_", validate=True)
            payload = data[:-_CHECKSUM_BYTES]
            if data == payload + self._checksum(payload):
                return self._cursor_type.FromString(payload)
        except (ValueError, DecodeError):
            pass
        raise ApiError(
            Reason.INVALID_TOKEN, f"{self._field} is damaged, or is for another viewer or query"
        )

    def _checksum(self, payload: bytes) -> bytes:
        return blake2b(self._query + payload, digest_size=_CHECKSUM_BYTES).digest()
