"""What a token says of its bearer."""

from contextvars import ContextVar
from math import inf
from typing import NamedTuple

from circulo.reasons import Reason
from circulo_core.errors import ApiError


class Caller(NamedTuple):
    scopes: frozenset[str]
    subject: str = ""
    # Seconds since 1970.
    expiry: float = inf

    @property
    def is_user(self) -> bool:
        """Whether they act only as their `subject`."""
        return self.scopes.isdisjoint(("service", "admin"))


# Whoever calls a server that has no key.
ANYONE = Caller(frozenset(["service", "admin", "mesh"]))
current = ContextVar("caller", default=ANYONE)


def expired() -> ApiError:
    return ApiError(Reason.TOKEN_EXPIRED, "the token has expired")
