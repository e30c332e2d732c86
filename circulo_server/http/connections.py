"""uvicorn's HTTP/1.1 connection, with the bounds that it lacks.

It is the one on h11, because uvicorn's faster parser puts no limit on the size of headers.
"""

from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from circulo_core.api import limits


class BoundedConnection(H11Protocol):
    def connection_made(self, transport: Any) -> None:
        """uvicorn's idle time-out would start only after the first response."""
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
        self._chunks, self._is_discarding = 0, False
        self._parse, self.conn.next_event = self.conn.next_event, self._next_event  # type: ignore[method-assign]

    def data_received(self, data: bytes) -> None:
        """In uvicorn, any byte stops the idle time-out. Here only a request's whole headers do."""
        if not self._is_discarding:
            self.conn.receive_data(data)
            self.handle_events()

    def send_400_response(self, msg: str) -> None:
        if self.cycle:
            self.cycle.disconnected = True
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            super().send_400_response(msg)
        else:
            self.transport.abort()

    def _next_event(self) -> Any:
        event = self._parse()
        if event is h11.PAUSED:
            # The client has sent more before it has its answer. uvicorn would stop reading, and so
            # never notice a stream's client leaving. The connection ends after this answer instead.
            self.cycle.keep_alive, self._is_discarding = False, True
            return h11.NEED_DATA
        if isinstance(event, h11.Request):
            self._chunks = 0
        elif isinstance(event, h11.Data):
            self._chunks += event.chunk_start
            if self._chunks > limits.BODY_CHUNKS:
                self.send_400_response(f"The body has over {limits.BODY_CHUNKS:,} chunks.")
                self._is_discarding = True
                return h11.NEED_DATA
        return event
