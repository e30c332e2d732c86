"""Measures how far delivery trails posting."""

from collections.abc import Mapping

import grpc

from circulo.fanout.v1.fanout_pb2 import GetStatusResponse
from circulo_core.clients.logs import post_log
from circulo_core.domain.post_events import adds_post
from circulo_core.domain.sources import SHARDS, shard_of

_COUNTED_EVENTS = 10_000


async def measure(
    delivered: Mapping[int, int], post: grpc.aio.Channel, now: float, shards: range = SHARDS
) -> GetStatusResponse:
    status, oldest, log = GetStatusResponse(), now, post_log(post)
    after, examined = min(delivered.get(shard, 0) for shard in shards), 0
    async for position, event in log.scan(after, _COUNTED_EVENTS):
        shard, examined = shard_of(event.source), examined + 1
        if adds_post(event) and shard in shards and position > delivered.get(shard, 0):
            status.pending_posts += 1
            oldest = min(oldest, event.commit_millis / 1000)
    if examined >= _COUNTED_EVENTS:
        unread = (await log.read(position, limit=1)).head - position
        status.pending_posts += max(unread, 0) * len(shards) // len(SHARDS)
    status.lag.FromMilliseconds(int((now - oldest) * 1000))
    return status
