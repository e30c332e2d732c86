"""Measures how far delivery trails posting."""

from collections.abc import Mapping

import grpc

from circulo.fanout.v1.fanout_pb2 import GetStatusResponse
from circulo.internal.post.v1.post_pb2 import ReadLogRequest
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.domain.post_events import adds_post
from circulo_core.domain.sources import SHARDS, shard_of
from circulo_core.runtime.pacing import Pacer

_COUNTED_EVENTS = 10_000


async def measure(
    delivered: Mapping[int, int], post: grpc.aio.Channel, now: float, shards: range = SHARDS
) -> GetStatusResponse:
    status = GetStatusResponse()
    first = after = min(delivered.get(shard, 0) for shard in shards)
    oldest, pacer = now, Pacer()
    while True:
        log = await PostInternalServiceStub(post).ReadLog(
            ReadLogRequest(after=after, limit=_COUNTED_EVENTS)
        )
        for position, event in enumerate(log.events, after + 1):
            shard = shard_of(event.source)
            if adds_post(event) and shard in shards and position > delivered.get(shard, 0):
                status.pending_posts += 1
                oldest = min(oldest, event.commit_millis / 1000)
        after += len(log.events)
        await pacer.rest()
        if log.is_gap and after < log.resume_after:
            first = after = log.resume_after
        elif log.is_gap or after >= min(log.head, first + _COUNTED_EVENTS):
            status.pending_posts += max(log.head - after, 0) * len(shards) // len(SHARDS)
            status.lag.FromMilliseconds(int((now - oldest) * 1000))
            return status
