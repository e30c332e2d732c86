import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from time import monotonic

import grpc

from circulo.events.v1.events_pb2 import Event, WatchEventsRequest, WatchEventsResponse
from circulo.internal.log.v1.log_pb2 import EventCursor
from circulo.internal.post.v1.post_pb2 import RecordDecisionsRequest
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_WATCH_RESOURCES
from circulo_core.api.auth import caller
from circulo_core.api.page_tokens import Tokens
from circulo_core.clients.logs import LogClient
from circulo_core.domain.audit import audit_entry
from circulo_core.events.watchers import Watch
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.pacing import Pacer
from notification_svc.events.heads import Heads, read_head
from notification_svc.events.reader import EventReader

# A quiet stream still sends its token, which would otherwise expire behind unwanted kinds.
QUIET_SECONDS = 15.0

_TOKENS = Tokens(EventCursor, "events", field="resume_token")


class EventServicer:
    def __init__(
        self, logs: Sequence[LogClient], heads: Heads, post: grpc.aio.Channel, clock: Clock
    ) -> None:
        self._logs = logs
        self._heads = heads
        self._post = PostInternalServiceStub(post)
        self._clock = clock

    async def WatchEvents(
        self, request: WatchEventsRequest
    ) -> AsyncGenerator[WatchEventsResponse, None]:
        reader = await self._open(request)
        # The logs that may have more, in the order of their turns.
        behind = list(self._logs)

        def message(events: Sequence[Event]) -> WatchEventsResponse:
            return WatchEventsResponse(events=events, resume_token=_TOKENS.write(reader.cursor))

        # No variable holds a message, so that a waiting stream keeps none in memory.
        with self._heads.watching() as watch:
            yield message([])
            pacer = Pacer()
            while True:
                yield message(await self._next_events(reader, behind, watch, pacer))

    async def _open(self, request: WatchEventsRequest) -> EventReader:
        cursor = _TOKENS.read(request.resume_token) if request.resume_token else EventCursor()
        reader = EventReader(cursor, request.kinds, request.with_resources)
        for log in self._logs:
            if request.resume_token:
                await reader.read(log, limit=1)
            else:
                reader.place(log).position, reader.place(log).entry_id = await read_head(log)
        if request.with_resources:
            actor_id = caller.current.get().subject
            entry = audit_entry(AUDIT_ACTION_WATCH_RESOURCES, actor_id=actor_id, as_admin=True)
            await self._post.RecordDecisions(RecordDecisionsRequest(entries=[entry]))
        return reader

    async def _next_events(
        self, reader: EventReader, behind: list[LogClient], watch: Watch, pacer: Pacer
    ) -> list[Event]:
        """Waits until there are events, or the stream has been quiet for too long."""
        end = monotonic() + QUIET_SECONDS
        while (seconds := end - monotonic()) > 0:
            if behind:
                await pacer.rest()
            elif events := reader.abandoned_import(self._clock()):
                return events
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await watch.woken.wait()
            if watch.woken.is_set():
                watch.woken.clear()
                behind += [log for log in self._moved(reader) if log not in behind]
            if behind:
                async with self._heads.watchers.turn():
                    events, has_more = await reader.step(log := behind.pop(0))
                behind += [log] * has_more
                if events:
                    return events
        return []

    def _moved(self, reader: EventReader) -> list[LogClient]:
        places = {
            log: (reader.place(log).position, reader.place(log).entry_id) for log in self._logs
        }
        return [log for log, at in places.items() if self._heads.latest.get(log.name, at) != at]
