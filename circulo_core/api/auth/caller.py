"""The current request's caller, as its token describes them."""

from contextvars import ContextVar
from math import inf
from typing import NamedTuple

from circulo.reasons import Reason
from circulo_core.errors import ApiError


class Caller(NamedTuple):
    scopes: frozenset[str]
    subject: str = ""
    # When the token expires, in seconds since 1970.
    expiry: float = inf

    @property
    def is_user(self) -> bool:
        """Whether the caller may act only as the token's `subject`."""
        return self.scopes.isdisjoint(("service", "admin"))


# Every caller of a server that has no JWT key, and so checks no tokens.
ANYONE = Caller(frozenset(["service", "admin", "mesh"]))
current = ContextVar("caller", default=ANYONE)


def expired() -> ApiError:
    return ApiError(Reason.TOKEN_EXPIRED, "the token has expired")
