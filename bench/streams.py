"""Measures what idle streams cost, and how soon a write reaches one. It prints JSON.

It starts its own servers: one process on SQLite, and then a mesh on PostgreSQL.
"""

import asyncio
import json
import random
import sys
from collections.abc import Mapping
from typing import Any

import grpc
import psutil

from bench.timing import milliseconds, summary
from circulo.feed.v1.feed_pb2 import WatchHomeFeedRequest
from circulo.feed.v1.feed_pb2_grpc import FeedServiceStub
from circulo.graph.v1.imports_pb2 import FollowRow, ImportFollowsRequest
from circulo.graph.v1.imports_pb2_grpc import GraphImportServiceStub
from circulo.interaction.v1.comment_pb2 import Comment, CreateCommentRequest
from circulo.interaction.v1.interaction_pb2_grpc import InteractionServiceStub
from circulo.notification.v1.notification_pb2 import WatchNotificationsRequest
from circulo.notification.v1.notification_pb2_grpc import NotificationServiceStub
from circulo.post.v1.post_pb2 import CreatePostRequest, Post
from circulo.post.v1.post_pb2_grpc import PostServiceStub
from circulo.targets import SERVICES
from circulo_core.clients.loaders import BATCH_POSTS
from circulo_core.runtime.batching import chunks
from dev import engines, mesh
from dev.daemon import Daemon, free_port

USERS = [f"user{n}" for n in range(1_000)]
AUTHORS = [f"author{n}" for n in range(5_000)]
IDLE_SECONDS = 20
ROUNDS = 100


class Network:
    def __init__(self, targets: Mapping[str, str]) -> None:
        channels = {s: grpc.aio.insecure_channel(targets[f"{s}_target"]) for s in SERVICES}
        self.imports = GraphImportServiceStub(channels["graph"])
        self.post = PostServiceStub(channels["post"])
        self.interaction = InteractionServiceStub(channels["interaction"])
        self._feed = FeedServiceStub(channels["feed"])
        self._notification = NotificationServiceStub(channels["notification"])

    async def follow(self, pairs: list[tuple[str, str]]) -> None:
        for chunk in chunks(pairs, BATCH_POSTS):
            rows = [FollowRow(follower_id=a, followee_id=b) for a, b in chunk]
            await self.imports.ImportFollows(ImportFollowsRequest(rows=rows))

    async def watch(self, user_id: str) -> tuple[Any, Any]:
        """The user's two streams, past their first messages."""
        home = self._feed.WatchHomeFeed(WatchHomeFeedRequest(viewer_id=user_id))
        inbox = self._notification.WatchNotifications(WatchNotificationsRequest(viewer_id=user_id))
        await asyncio.gather(home.read(), inbox.read())
        return home, inbox


async def at_rest(server: psutil.Process) -> dict[str, float]:
    await asyncio.sleep(5)
    server.cpu_percent()
    await asyncio.sleep(IDLE_SECONDS)
    return {"cpu_percent": server.cpu_percent(), "megabytes": server.memory_info().rss // 2**20}


async def delays(net: Network, name: str) -> dict[str, Any]:
    """From sending a write until its stream's message has arrived."""
    host, guest = f"{name} host", f"{name} guest"
    await net.follow([(guest, host)])
    _, inbox = await net.watch(host)
    home, _ = await net.watch(guest)

    async def post(post_id: str) -> None:
        await net.post.CreatePost(
            CreatePostRequest(actor_id=host, post=Post(post_id=post_id, text="Hi"))
        )
        assert (await home.read()).items[0].post.post_id == post_id

    async def comment(post_id: str) -> None:
        request = CreateCommentRequest(actor_id=guest, comment=Comment(post_id=post_id, text="Hi"))
        await net.interaction.CreateComment(request)
        assert (await inbox.read()).notifications[0].post.post_id == post_id

    times: dict[Any, list[float]] = {post: [], comment: []}
    for number in range(ROUNDS):
        for write, samples in times.items():
            # At any phase of the servers' polls.
            await asyncio.sleep(random.uniform(0, 0.25))
            samples.append(await milliseconds(write(f"{name} {number}")))
    return {f"{write.__name__}_to_stream_ms": summary(each) for write, each in times.items()}


async def one_process(server: Daemon) -> dict[str, Any]:
    net = Network({f"{service}_target": server.address for service in SERVICES})
    await net.follow([(user, author) for user in USERS for author in random.sample(AUTHORS, 95)])
    process = psutil.Process(server.process.pid)
    figures = {"without_streams": await at_rest(process)}
    streams = [
        s
        for some in chunks(USERS, BATCH_POSTS)
        for s in await asyncio.gather(*map(net.watch, some))
    ]
    figures[f"with_{2 * len(streams)}_streams"] = await at_rest(process)
    figures |= await delays(net, "one process")
    assert not any(stream.done() for pair in streams for stream in pair)
    return figures


async def measure(started: engines.Engines) -> dict[str, Any]:
    port = free_port()
    command = [*mesh.CIRCULO, "serve", "--listen", f"127.0.0.1:{port}"]
    server = Daemon(command, port, started.folder / "server.log", mesh.is_serving)
    server.start()
    try:
        server.wait_until_ready()
        figures = {"one_process": await one_process(server)}
    finally:
        server.stop()
    for name, settings in {"mesh": {}, "mesh_without_redis": {"redis_url": ""}}.items():
        with mesh.running(started, {}, **settings) as cluster:
            figures[name] = await delays(Network(cluster.targets), name)
    return figures


def main() -> None:
    random.seed(1)
    with engines.running(["postgresql", "redis"]) as started:
        if len(started.daemons) < 2:
            sys.exit("This benchmark needs PostgreSQL and Redis.")
        print(json.dumps(asyncio.run(measure(started)), indent=2))


if __name__ == "__main__":
    main()
