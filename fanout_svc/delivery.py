"""Delivers posts: an entry for each reader of a small source, a mark for a large one."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import grpc

from circulo.fanout.v1.fanout_pb2 import Policy
from circulo.internal.graph.v1.graph_pb2 import ReadAudiencesRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.sources import is_community, source_id
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.metrics import FEED_STORE_WRITES
from circulo_core.runtime.pacing import Pacer
from circulo_core.storage.feedstore import FeedStore
from fanout_svc.adaptive import MOST_LISTED, Chooser
from fanout_svc.metrics import band

_WRITE_ENTRIES = 2_000
# A burst of posts from one source that would take more entries is pulled, so that no other waits.
MOST_BURST_ENTRIES = 100_000
# People's posts give way to communities', but only so long at a time that they never starve.
_GIVE_WAY_SECONDS = 1


class Delivery:
    def __init__(self, feeds: FeedStore, graph: grpc.aio.Channel, chooser: Chooser) -> None:
        self._feeds = feeds
        self._chooser = chooser
        self._graph = GraphInternalServiceStub(graph)
        self._no_community_waits = asyncio.Event()
        self._no_community_waits.set()

    async def deliver(self, keys: Mapping[str, Sequence[int]], policy: Policy) -> dict[str, str]:
        """Takes the posts of one lane, by source. Once every write is acknowledged, it returns the
        band of each audience's size.
        """
        if not policy.adaptive:
            return await self._in_turn(keys, policy.push_threshold)
        pulled = await self._chooser.to_pull(keys, policy.push_threshold)
        await self._mark(pulled)
        bands = dict.fromkeys(pulled, band(0, is_pulled=True))
        if others := {source: each for source, each in keys.items() if source not in bands}:
            bands |= await self._in_turn(
                others, min(MOST_LISTED * policy.push_threshold, ABOVE_ALL)
            )
        return bands

    async def _mark(self, sources: Sequence[str]) -> None:
        if sources:
            await self._feeds.add_pull_markers(sources)
            FEED_STORE_WRITES.add(len(sources), {"kind": "mark"})

    async def _in_turn(self, keys: Mapping[str, Sequence[int]], threshold: int) -> dict[str, str]:
        if not is_community(next(iter(keys))):
            return await self._deliver(keys, threshold, give_way=True)
        self._no_community_waits.clear()
        try:
            return await self._deliver(keys, threshold, give_way=False)
        finally:
            self._no_community_waits.set()

    async def _deliver(
        self, keys: Mapping[str, Sequence[int]], threshold: int, give_way: bool
    ) -> dict[str, str]:
        sources, resume = list(keys), None
        bands: dict[str, str] = {}
        reached = Counter[str]()
        while sources:
            response = await self._graph.ReadAudiences(
                ReadAudiencesRequest(sources=sources, threshold=threshold, resume=resume)
            )
            audiences = dict(zip(sources, response.audiences, strict=False))
            for source, audience in audiences.items():
                audience.is_large |= audience.size * (len(keys[source]) - 1) > MOST_BURST_ENTRIES
            bands |= {source: band(each.size, each.is_large) for source, each in audiences.items()}
            await self._mark([source for source, each in audiences.items() if each.is_large])
            readers = {
                source: [*audience.user_ids, *([] if is_community(source) else [source_id(source)])]
                for source, audience in audiences.items()
                if not audience.is_large
            }
            if readers:
                reached.update(await self._push(keys, readers, give_way))
            resume = response.resume if response.HasField("resume") else None
            sources = sources[len(audiences) - (resume is not None) :]
        self._chooser.note_readers(reached)
        return bands

    async def _push(
        self, keys: Mapping[str, Sequence[int]], readers: Mapping[str, list[str]], give_way: bool
    ) -> dict[str, int]:
        """Returns how many of each source's readers hold a lease."""
        holders = await self._feeds.lease_holders(list(set().union(*readers.values())))
        reached = {source: holders.intersection(ids) for source, ids in readers.items()}
        # A reader's entries lie together in the store, and are cheapest written together.
        by_reader = defaultdict[str, list[Sequence[int]]](list)
        for source, user_ids in reached.items():
            for user_id in user_ids:
                by_reader[user_id].append(keys[source])
        entries = (
            (user_id, key)
            for user_id in sorted(by_reader)
            for of_source in by_reader[user_id]
            for key in of_source
        )
        pacer = Pacer()
        for chunk in chunks(entries, _WRITE_ENTRIES):
            await pacer.rest()
            if give_way:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._no_community_waits.wait(), _GIVE_WAY_SECONDS)
            await self._feeds.add_entries(chunk)
            FEED_STORE_WRITES.add(len(chunk), {"kind": "entry"})
        return {source: len(user_ids) for source, user_ids in reached.items()}
