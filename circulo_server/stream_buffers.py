"""Bounds the bytes of the stream messages that wait for their clients to read.

A transport keeps a message that was written until the client reads it or leaves, even if the server
ends the call. So room is checked before each write, and a stream that finds none is ended instead.
"""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from itertools import takewhile
from time import monotonic
from weakref import WeakValueDictionary

from circulo.reasons import Reason
from circulo_core.api import limits, wire
from circulo_core.errors import ApiError
from circulo_core.events.watchers import client_keeping_up
from circulo_server.call import Call

# A client that hasn't read a message for this long has stalled. A stalled export is ended when
# another stream needs its buffer space.
STALLED_SECONDS = 1.0
# A caller's streams build no further message while this many bytes are in transit to the caller.
_UNDER_WAY_BYTES = 1_000_000
_POLL_SECONDS = 0.005


class _Recipient:
    """One caller's streams."""

    def __init__(self) -> None:
        self.held = 0
        # The streams that hold an unread message, and since when. The newest is last.
        self.senders: dict[Sender, float] = {}
        self._line = asyncio.Lock()

    @asynccontextmanager
    async def keeping_up(self) -> AsyncIterator[None]:
        async with self._line:
            while self._bytes_under_way() > _UNDER_WAY_BYTES:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            yield

    def _bytes_under_way(self) -> int:
        """Stalled streams aren't waited for."""
        oldest = monotonic() - STALLED_SECONDS
        moving = takewhile(lambda each: self.senders[each] > oldest, reversed(self.senders))
        return sum(sender.held for sender in moving)


class StreamBuffers:
    """The waiting messages of one kind of stream. One caller may hold up to `share` bytes."""

    def __init__(self, share: int) -> None:
        self._share = share
        self._total = 0
        self._recipients = WeakValueDictionary[Hashable, _Recipient]()
        # Streams part-way through a message that goes in pieces, and when the current write began.
        self._divided: dict[Sender, float] = {}

    @asynccontextmanager
    async def sender(self, call: Call, caller: Hashable) -> AsyncIterator["Sender"]:
        try:
            async with asyncio.timeout(None) as end:
                recipient = self._recipients.setdefault(caller, _Recipient())
                client_keeping_up.set(recipient.keeping_up)
                sender = Sender(self, call, recipient, end)
                # The call is done only when the transport has let go of its last message.
                call.when_done(lambda: self.hold(sender, 0))
                yield sender
        except TimeoutError:
            if not end.expired():
                raise
            raise _ended("its client stopped reading, and the room was needed") from None
        finally:
            self._divided.pop(sender, None)
            self.hold(sender, sender.writing)

    def reserve(self, sender: "Sender", size: int) -> None:
        for stalled, since in list(self._divided.items()):
            if not self._has_room(sender, size) and monotonic() - since >= STALLED_SECONDS:
                del self._divided[stalled]
                self.hold(stalled, stalled.writing)
                stalled.end.reschedule(0)
        if not self._has_room(sender, size):
            raise _ended("too many messages are waiting for clients to read them")
        self.hold(sender, size)
        sender.recipient.senders[sender] = monotonic()

    def hold(self, sender: "Sender", size: int) -> None:
        change, sender.held = size - sender.held, size
        self._total += change
        sender.recipient.held += change
        if not size:
            sender.recipient.senders.pop(sender, None)

    def note_write(self, sender: "Sender", is_piece: bool) -> None:
        self._divided.pop(sender, None)
        if is_piece and not sender.end.expired():
            self._divided[sender] = monotonic()

    def _has_room(self, sender: "Sender", size: int) -> bool:
        own = sender.recipient.held
        return self._total + size <= limits.UNREAD_BYTES and (not own or own + size <= self._share)


class Sender:
    def __init__(
        self, buffers: StreamBuffers, call: Call, recipient: _Recipient, end: asyncio.Timeout
    ) -> None:
        self.recipient = recipient
        self.end = end
        # `held` bytes count against the buffers. `writing` is the part that is being sent.
        self.held = self.writing = 0
        self._buffers = buffers
        self._call = call

    async def send(self, data: bytes, is_divisible: bool) -> None:
        """A divisible message holds only rows, and goes in pieces so that little is buffered."""
        if len(data) <= limits.SMALL_MESSAGE_BYTES:
            return await self._call.write(data)
        self._buffers.reserve(self, len(data))
        pieces = wire.pieces(data, limits.MESSAGE_BYTES) if is_divisible else [(0, len(data))]
        for start, end in pieces:
            self.writing = end - start
            self._buffers.note_write(self, is_piece=self.writing < len(data))
            await self._call.write(data[start:end])
        self.writing = 0
        self._buffers.note_write(self, is_piece=False)
        self._buffers.hold(self, 0)


def _ended(why: str) -> ApiError:
    return ApiError(Reason.DEPENDENCY_UNAVAILABLE, f"the stream was ended because {why}; try again")
