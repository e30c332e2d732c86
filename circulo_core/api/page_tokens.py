"""Encodes cursors as opaque tokens. A token is accepted only by the query that it was made for."""

import base64
from hashlib import blake2b
from typing import Generic, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.padding import PKCS7
from google.protobuf.message import DecodeError, Message

from circulo.reasons import Reason
from circulo_core.errors import ApiError

C = TypeVar("C", bound=Message)

_CHECKSUM_BYTES = 8
# The longest cursor fits one padding block, so a token's length reveals nothing about its row.
_PADDING = PKCS7(8 * 160)


class Tokens(Generic[C]):
    """Unencrypted since, read and resume tokens, which name a point in time and no row.

    Callers keep these across upgrades, so the format is fixed. The checksum catches only mistakes.
    Forgery gains nothing, because whatever a cursor leads to is still checked for visibility.
    """

    def __init__(self, cursor_type: type[C], *query: object, field: str) -> None:
        self._cursor_type = cursor_type
        self._query = ascii(query).encode()
        self._field = field

    def write(self, cursor: C) -> str:
        return base64.urlsafe_b64encode(self._seal(cursor.SerializeToString())).decode().rstrip("=")

    def read(self, token: str) -> C:
        try:
            data = base64.b64decode(token + "=" * (-len(token) % 4), b"-_", validate=True)
            return self._cursor_type.FromString(self._unseal(data))
        except (ValueError, DecodeError, InvalidTag):
            raise ApiError(
                Reason.INVALID_TOKEN, f"{self._field} is damaged, or is for another viewer or query"
            ) from None

    def _seal(self, payload: bytes) -> bytes:
        return payload + blake2b(self._query + payload, digest_size=_CHECKSUM_BYTES).digest()

    def _unseal(self, data: bytes) -> bytes:
        if data != self._seal(payload := data[:-_CHECKSUM_BYTES]):
            raise InvalidTag
        return payload


class PageTokens(Tokens[C]):
    """Page tokens are encrypted, because a page can end at a row that the viewer may not see."""

    def __init__(self, cipher: AESSIV, cursor_type: type[C], *query: object) -> None:
        super().__init__(cursor_type, *query, field="page_token")
        self._cipher = cipher

    def _seal(self, payload: bytes) -> bytes:
        padder = _PADDING.padder()
        return self._cipher.encrypt(padder.update(payload) + padder.finalize(), [self._query])

    def _unseal(self, data: bytes) -> bytes:
        unpadder = _PADDING.unpadder()
        return unpadder.update(self._cipher.decrypt(data, [self._query])) + unpadder.finalize()
