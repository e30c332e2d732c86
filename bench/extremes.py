"""Measures the mesh on PostgreSQL and Cassandra where the network is at its most skewed.

It starts its own engines and one process for each service, and prints JSON.
"""

import asyncio
import json
import random
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Any

import grpc
from google.protobuf.field_mask_pb2 import FieldMask
from google.protobuf.timestamp_pb2 import Timestamp

from bench.timing import milliseconds, summary
from circulo.client import AsyncClient
from circulo.fanout.v1.fanout_pb2 import GetStatusRequest, Policy, UpdatePolicyRequest
from circulo.fanout.v1.fanout_pb2_grpc import FanoutServiceStub
from circulo.feed.v1.feed_pb2 import GetHomeFeedRequest
from circulo.feed.v1.feed_pb2_grpc import FeedServiceStub
from circulo.graph.v1.community_pb2 import Community
from circulo.graph.v1.follow_pb2 import MuteRequest, UnmuteRequest
from circulo.graph.v1.graph_pb2_grpc import GraphServiceStub
from circulo.graph.v1.imports_pb2 import CommunityRow, FollowRow, MemberRow
from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo.post.v1.post_pb2 import CreatePostRequest, Post
from circulo.post.v1.post_pb2_grpc import PostServiceStub
from circulo.targets import SERVICES
from circulo_cli.importing.kinds import KINDS
from circulo_cli.importing.options import KindName
from circulo_core.api import limits
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.sources import community_source, shard_of
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import DAY
from circulo_core.runtime.settings import Settings
from circulo_core.storage.feedstore import FeedStore
from circulo_core.wiring import Runtime
from dev import engines, mesh

MEMBERS = [f"member{n}" for n in range(14_999)]
ROUNDS = 5


class Network:
    def __init__(self, targets: dict[str, str]) -> None:
        self._channels = {s: grpc.aio.insecure_channel(targets[f"{s}_target"]) for s in SERVICES}
        self._importer = AsyncClient(
            targets={s: targets[f"{s}_target"] for s in SERVICES}, timeout=600
        )
        self.graph = GraphServiceStub(self._channels["graph"])
        self.feed = FeedServiceStub(self._channels["feed"])
        self.fanout = FanoutServiceStub(self._channels["fanout"])
        self.log = PostInternalServiceStub(self._channels["post"])
        self._post = PostServiceStub(self._channels["post"])

    async def load(self, name: KindName, rows: Iterable[Any]) -> None:
        for chunk in chunks(rows, limits.IMPORT_ROWS):
            await self._importer.call(KINDS[name].request(rows=chunk))

    async def follow(self, pairs: Iterable[tuple[str, str]]) -> None:
        await self.load(
            KindName.follows, (FollowRow(follower_id=a, followee_id=b) for a, b in pairs)
        )

    async def post(self, author_id: str, community_id: str = "") -> None:
        post = Post(text="Hello", community_id=community_id)
        await self._post.CreatePost(CreatePostRequest(actor_id=author_id, post=post))

    async def open(self, viewer_id: str) -> None:
        page = await self.feed.GetHomeFeed(GetHomeFeedRequest(viewer_id=viewer_id))
        assert len(page.items) == limits.PAGE_SIZE_DEFAULT

    async def pause(self, paused: bool) -> None:
        mask = FieldMask(paths=["paused"])
        await self.fanout.UpdatePolicy(
            UpdatePolicyRequest(policy=Policy(paused=paused), update_mask=mask)
        )

    async def pending(self) -> int:
        return (await self.fanout.GetStatus(GetStatusRequest())).pending_posts

    async def settle(self) -> None:
        while await self.pending():  # noqa: ASYNC110
            await asyncio.sleep(0.5)


async def large_community(net: Network, feeds: FeedStore) -> dict[str, Any]:
    """From sending a post until its last entry is acknowledged, behind 100 posts to 500 each."""
    club = CommunityRow(community=Community(community_id="club"), owner_id=MEMBERS[0])
    await net.load(KindName.communities, [club])
    await net.load(KindName.members, (MemberRow(community_id="club", user_id=m) for m in MEMBERS))
    authors = [f"author{n}" for n in range(100)]
    await net.follow((m, author) for author in authors for m in random.sample(MEMBERS, 500))
    for start in range(0, len(MEMBERS), 100):
        await asyncio.gather(*(feeds.write_lease(m, 1) for m in MEMBERS[start : start + 100]))

    async def post_and_deliver() -> None:
        await net.post(MEMBERS[0], "club")
        position = (await net.log.ReadLog(ReadLogRequest(after=-1))).head
        shard = shard_of(community_source("club"))
        while (await feeds.delivered()).positions[shard] < position:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    times, still_pending = [], []
    for _ in range(ROUNDS):
        await net.pause(True)
        await asyncio.gather(*map(net.post, authors))
        await net.pause(False)
        await asyncio.sleep(1)
        times.append(await milliseconds(post_and_deliver()))
        still_pending.append(await net.pending())
        newest = await feeds.read_feeds([(member, ABOVE_ALL) for member in MEMBERS], 1)
        assert len({max(feed.entries) for feed in newest}) == 1, "a member lacks the post"
        await net.settle()
    return {"delivery_ms": summary(times), "fewest_personal_posts_behind": min(still_pending)}


async def many_followers(net: Network) -> dict[str, Any]:
    times: dict[int, list[float]] = {10: [], 1_000_000: []}
    for size in times:
        await net.follow((f"fan{n:07}", f"star{size}") for n in range(size))
    for _ in range(300):
        for size, samples in times.items():
            samples.append(await milliseconds(net.post(f"star{size}")))
            await asyncio.sleep(0.02)
    return {f"posting_to_{size}_ms": summary(samples) for size, samples in times.items()}


async def heavy_follower(net: Network) -> dict[str, Any]:
    """Ranked first pages. Others open 20 a second, while the heavy follower opens one."""
    writers, readers = [f"writer{n}" for n in range(50_000)], [f"reader{n}" for n in range(100)]
    await net.follow(("heavy", writer) for writer in writers)
    await net.follow((reader, w) for reader in readers for w in random.sample(writers, 95))
    ages = ((writer, random.randrange(90 * DAY)) for writer in writers * 3)
    now = int(time.time())
    await net.load(
        KindName.posts,
        (
            Post(
                post_id=f"p{n}", author_id=w, text="Hello", create_time=Timestamp(seconds=now - age)
            )
            for n, (w, age) in enumerate(ages)
        ),
    )
    await net.settle()
    for reader in readers * 2:
        await net.open(reader)

    async def open_uncached() -> None:
        await net.graph.Mute(MuteRequest(actor_id="heavy", user_id=readers[0]))
        await net.graph.Unmute(UnmuteRequest(actor_id="heavy", user_id=readers[0]))
        await net.open("heavy")

    figures = {"others_alone_ms": await paced(20, lambda: net.open(random.choice(readers)))}
    for name, heavy in {"cached": lambda: net.open("heavy"), "uncached": open_uncached}.items():
        figures[f"heavy_{name}_ms"], figures[f"others_beside_{name}_ms"] = await asyncio.gather(
            paced(1, heavy), paced(20, lambda: net.open(random.choice(readers)))
        )
    return figures


async def paced(rate: int, call: Callable[[], Awaitable[object]]) -> dict[str, float]:
    """Starts calls at a steady rate for 20 seconds, without waiting for earlier ones."""
    calls = []
    for _ in range(20 * rate):
        calls.append(asyncio.create_task(milliseconds(call())))
        await asyncio.sleep(1 / rate)
    return summary(await asyncio.gather(*calls))


async def measure(started: engines.Engines, cluster: mesh.Mesh, only: Sequence[str]) -> None:
    net, settings = (
        Network(cluster.targets),
        Settings(scylla_hosts=started.settings()["scylla_hosts"]),
    )
    async with AsyncExitStack() as resources:
        feeds = Runtime(settings, SERVICES, time.time, resources).feed_store()
        cases: dict[str, Callable[[], Awaitable[dict[str, Any]]]] = {
            "large_community": lambda: large_community(net, feeds),
            "heavy_follower": lambda: heavy_follower(net),
            "many_followers": lambda: many_followers(net),
        }
        print(json.dumps({name: await cases[name]() for name in only or cases}, indent=2))


def main() -> None:
    random.seed(1)
    with engines.running() as started:
        if not started.daemons.keys() >= {"postgresql", "cassandra"}:
            sys.exit("This benchmark needs PostgreSQL and Cassandra.")
        with mesh.running(started) as cluster:
            asyncio.run(measure(started, cluster, only=sys.argv[1:]))


if __name__ == "__main__":
    main()
