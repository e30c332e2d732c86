"""What `dispatch` needs from a transport, gRPC or HTTP, for one call."""

from collections.abc import Callable, Mapping
from typing import Protocol


class ClientGone(Exception):
    """The client left while a stream's message was being written."""


class Call(Protocol):
    def metadata(self) -> Mapping[str, str]:
        """The call's headers, by their lower-case names."""

    def seconds_left(self) -> float | None:
        """The time until the caller's deadline, if they set one."""

    def connection(self) -> str:
        """A name that the calls on one network connection share."""

    async def read(self) -> bytes | None:
        """The next serialized request, or None if the client has sent its last one."""

    async def write(self, data: bytes) -> None:
        """Sends one message of a stream, and waits until the transport has taken it."""

    def when_done(self, callback: Callable[[], object]) -> None:
        """Calls back once the transport holds none of the call's messages any more."""
