"""Delivers posts: an entry for each reader of a small source, or a pull marker for a large one."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import grpc

from circulo.fanout.v1.fanout_pb2 import Policy
from circulo.internal.graph.v1.graph_pb2 import ReadAudiencesRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo_core.domain.delivery_rule import smallest_pulled_audience
from circulo_core.domain.sources import is_community, source_id
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.metrics import FEED_STORE_WRITES
from circulo_core.runtime.pacing import Pacer
from circulo_core.storage.feedstore import FeedStore
from fanout_svc.adaptive import SourceActivity
from fanout_svc.metrics import size_label

_WRITE_ENTRIES = 2_000
# A source's burst of posts is pulled if it would take more entries, so that no other source waits.
MOST_BURST_ENTRIES = 100_000
# People's posts give way to communities' for at most this long per write, so they never starve.
_GIVE_WAY_SECONDS = 1


class Delivery:
    def __init__(self, feeds: FeedStore, graph: grpc.aio.Channel, activity: SourceActivity) -> None:
        self._feeds = feeds
        self._activity = activity
        self._graph = GraphInternalServiceStub(graph)
        self._no_community_waits = asyncio.Event()
        self._no_community_waits.set()

    async def deliver(self, keys: Mapping[str, Sequence[int]], policy: Policy) -> dict[str, str]:
        """Delivers one lane's post keys, given by source. Once every write is acknowledged, returns
        the metric label for the size of each source's audience.
        """
        if not is_community(next(iter(keys))):
            return await self._deliver(keys, policy)
        self._no_community_waits.clear()
        try:
            return await self._deliver(keys, policy)
        finally:
            self._no_community_waits.set()

    async def _deliver(self, keys: Mapping[str, Sequence[int]], policy: Policy) -> dict[str, str]:
        threshold = too_large = policy.push_threshold
        pulled: set[str] = set()
        if policy.adaptive:
            too_large = smallest_pulled_audience(threshold)
            pulled.update(self._activity.note_posts(keys, threshold))
        sizes, readers = dict.fromkeys(keys, 0), Counter[str]()
        sources, resume = [source for source in keys if source not in pulled], None
        while sources:
            response = await self._graph.ReadAudiences(
                ReadAudiencesRequest(sources=sources, threshold=too_large, resume=resume)
            )
            audiences = dict(zip(sources, response.audiences, strict=False))
            for source, audience in audiences.items():
                sizes[source] = audience.size
                if audience.is_large:
                    pulled.add(source)
            members = {s: each.user_ids[:] for s, each in audiences.items() if s not in pulled}
            holders = await self._lease_holders(members)
            to_push = {}
            for source, user_ids in members.items():
                reached = holders.intersection(user_ids)
                readers[source] += len(reached)
                burst_entries = readers[source] * (len(keys[source]) - 1)
                if readers[source] >= threshold or burst_entries > MOST_BURST_ENTRIES:
                    pulled.add(source)
                else:
                    to_push[source] = reached | holders.intersection(_author_of(source))
            await self._push(keys, to_push)
            # The last audience may continue in the next response.
            goes_on = response.HasField("resume") and sources[len(audiences) - 1] not in pulled
            resume = response.resume if goes_on else None
            sources = sources[len(audiences) - goes_on :]
        await self._add_pull_markers(sorted(pulled))
        self._activity.note_readers(readers)
        return {source: size_label(size, source in pulled) for source, size in sizes.items()}

    async def _lease_holders(self, members: Mapping[str, list[str]]) -> set[str]:
        user_ids = set().union(*members.values(), *map(_author_of, members))
        return await self._feeds.lease_holders(list(user_ids)) if user_ids else set()

    async def _add_pull_markers(self, sources: Sequence[str]) -> None:
        if sources:
            await self._feeds.add_pull_markers(sources)
            FEED_STORE_WRITES.add(len(sources), {"kind": "mark"})

    async def _push(
        self, keys: Mapping[str, Sequence[int]], readers: Mapping[str, set[str]]
    ) -> None:
        # A reader's entries lie together in the store, and are cheapest written together.
        by_reader = defaultdict[str, list[Sequence[int]]](list)
        for source, user_ids in readers.items():
            for user_id in user_ids:
                by_reader[user_id].append(keys[source])
        entries = (
            (user_id, key)
            for user_id in sorted(by_reader)
            for of_source in by_reader[user_id]
            for key in of_source
        )
        gives_way, pacer = not is_community(next(iter(keys))), Pacer()
        for chunk in chunks(entries, _WRITE_ENTRIES):
            await pacer.rest()
            if gives_way:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._no_community_waits.wait(), _GIVE_WAY_SECONDS)
            await self._feeds.add_entries(chunk)
            FEED_STORE_WRITES.add(len(chunk), {"kind": "entry"})


def _author_of(source: str) -> list[str]:
    """Returns a personal source's user, whose own posts belong in their home feed too."""
    return [] if is_community(source) else [source_id(source)]
