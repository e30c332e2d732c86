"""The deadline of the request that is being served, which gRPC doesn't pass on by itself."""

from contextvars import ContextVar
from math import inf
from time import monotonic

# A time on the clock of `time.monotonic`.
deadline = ContextVar("deadline", default=inf)


def within_deadline(seconds: float) -> float:
    return max(min(seconds, deadline.get() - monotonic()), 0)
