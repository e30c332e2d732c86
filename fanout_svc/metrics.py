from collections.abc import Iterable, Mapping
from contextlib import suppress

import grpc

from circulo.internal.post.v1.post_pb2 import PostEvent
from circulo_core.domain.sources import COMMUNITY_SHARDS, USER_SHARDS, is_community
from circulo_core.errors import Unavailable
from circulo_core.runtime import metrics
from circulo_core.runtime.clock import Clock
from circulo_core.storage.feedstore import FeedStore
from fanout_svc import status

_LAG = metrics.seconds("circulo.fanout.lag", "From a post's commit to its delivery.")
_BACKLOG = metrics.meter.create_gauge("circulo.fanout.backlog", "", "Posts not yet delivered.")
_OLDEST = metrics.meter.create_gauge("circulo.fanout.oldest", "s", "The age of the oldest of them.")


def size_label(size: int, is_pulled: bool) -> str:
    if is_pulled:
        return "pulled"
    return next((f"under {top}" for top in (100, 1_000, 10_000) if size < top), "10000 and more")


def note_delivery(events: Iterable[PostEvent], size_labels: Mapping[str, str], now: float) -> None:
    for event in events:
        lane = "community" if is_community(event.source) else "person"
        lag = max(now - event.commit_millis / 1000, 0)
        _LAG.record(lag, {"lane": lane, "audience": size_labels[event.source]})


class BacklogMetrics:
    """Every replica reports the backlog of all shards."""

    def __init__(self, feeds: FeedStore, post: grpc.aio.Channel, clock: Clock) -> None:
        self._feeds = feeds
        self._post = post
        self._clock = clock
        self._delivered: Mapping[int, int] = {}

    async def measure(self) -> bool:
        # While the feed store is down, only its last answer is known to be delivered.
        with suppress(Unavailable):
            self._delivered = (await self._feeds.delivered()).positions
        for lane, shards in {"community": COMMUNITY_SHARDS, "person": USER_SHARDS}.items():
            found = await status.measure(self._delivered, self._post, self._clock(), shards)
            _BACKLOG.set(found.pending_posts, {"lane": lane})
            _OLDEST.set(found.lag.ToMilliseconds() / 1000, {"lane": lane})
        return False
