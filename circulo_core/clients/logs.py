"""Reads another service's event log. Every consumer of a log goes through `LogClient`."""

from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

import grpc

from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.interaction.v1.interaction_pb2_grpc import InteractionInternalServiceStub
from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.runtime.pacing import Pacer

MOST_EVENTS = 2_000


class LogClient(NamedTuple):
    name: str
    # The stub of the log owner's internal service.
    owner: Any

    async def read(
        self, after: int, after_id: int = 0, limit: int = MOST_EVENTS, keep_for: str = ""
    ) -> Any:
        """Returns the `ReadLogResponse` of the service that owns the log."""
        request = ReadLogRequest(after=after, after_id=after_id, limit=limit, keep_for=keep_for)
        return await self.owner.ReadLog(request)

    async def scan(self, after: int, count: int) -> AsyncIterator[tuple[int, Any]]:
        """About `count` events with their positions, passing over any that the log has dropped."""
        pacer = Pacer()
        while count > 0:
            log = await self.read(after)
            if log.is_gap and after < log.resume_after:
                after = log.resume_after
                continue
            for event in log.events:
                after, count = after + 1, count - 1
                yield after, event
            if log.is_gap or after >= log.head:
                return
            await pacer.rest()


def graph_log(graph: grpc.aio.Channel) -> LogClient:
    return LogClient("graph", GraphInternalServiceStub(graph))


def post_log(post: grpc.aio.Channel) -> LogClient:
    return LogClient("post", PostInternalServiceStub(post))


def interaction_log(interaction: grpc.aio.Channel) -> LogClient:
    return LogClient("interaction", InteractionInternalServiceStub(interaction))


class LogTail:
    """Keeps in-memory state in step with a log, as `LogConsumer` does for a service's tables."""

    def __init__(self, log: LogClient, apply: Callable[[Any, bool], None]) -> None:
        """`apply(response, has_skipped)` runs after each read, once `position` has advanced."""
        self._log = log
        self._apply = apply
        # No log continues from this position, so the first read skips to the present.
        self.position, self.event_id = -1, 0

    async def catch_up(self, most_events: int) -> Any:
        """Returns the last response. Skips to the log's end when over `most_events` behind."""
        pacer = None
        while True:
            log = await self._log.read(self.position, self.event_id)
            if has_skipped := log.is_gap or log.head - self.position > most_events:
                self.position, self.event_id = log.head, log.head_id
            elif log.events:
                self.position, self.event_id = self.position + len(log.events), log.event_ids[-1]
            self._apply(log, has_skipped)
            if self.position == log.head:
                return log
            pacer = pacer or Pacer()
            await pacer.rest()
