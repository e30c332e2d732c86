import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

from google.protobuf.field_mask_pb2 import FieldMask

from circulo.client import Client
from circulo.fanout.v1.fanout_pb2 import Policy
from circulo.feed.v1.feed_pb2 import GetHomeFeedRequest
from circulo.post.v1.post_pb2 import Post
from circulo_cli.client import LONG_SECONDS, connect
from circulo_cli.commands.demo_network import PUSH_THRESHOLD, VIEWER, Network, generate
from circulo_cli.commands.feed import show_feed
from circulo_cli.commands.serve import stop_signal
from circulo_cli.importing.kinds import KINDS
from circulo_core.api import limits
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.settings import ClientSettings, Settings
from circulo_server import process
from circulo_server.logs import start_logging


async def run_demo(listen: str, http_listen: str, then_exit: bool) -> None:
    start_logging()
    stop = stop_signal()
    with tempfile.TemporaryDirectory(prefix="circulo-demo-") as folder:
        settings = Settings(
            listen=listen,
            http_listen=http_listen,
            console=True,
            data_dir=Path(folder),
            drain_seconds=0,
        )
        async with process.running(settings) as server:
            await asyncio.to_thread(_present, server.address, server.http_url)
            if not then_exit:
                print(
                    f"\nServing on {server.address}, with the console at {server.http_url}/\n"
                    "Ctrl-C stops it and deletes its data.",
                    flush=True,
                )
                await stop.wait()


def _present(address: str, http_url: str) -> None:
    network, settings = generate(), ClientSettings(target=address)
    audience = Counter(follow.followee_id for follow in network.follows)
    followed = [f.followee_id for f in network.follows if f.follower_id == VIEWER]
    star, friend = max(followed, key=audience.__getitem__), min(followed, key=audience.__getitem__)
    with connect(settings) as client:
        _load(client.with_options(timeout=LONG_SECONDS), network)
        # Reading the feed gives the viewer a lease, without which no post is pushed to them.
        client.get_home_feed(viewer_id=VIEWER)
        for author, text in {
            star: f"{audience[star]} people follow me, so this post is pulled when they read.",
            friend: f"Just {audience[friend]} follow me, so this one is pushed to their feeds.",
        }.items():
            client.create_post(actor_id=author, post=Post(post_id=f"hello-{author}", text=text))
        reported = next(post for post in network.posts if post.author_id == star)
        client.create_report(actor_id=VIEWER, post_id=reported.post_id, reason="Posted twice")

    print(
        f"A made-up network of {len(network.users)} people, {len(network.follows):,} follows, "
        f"{len(network.communities)} communities and {len(network.posts):,} posts.\n"
        f"Sources with an audience under {PUSH_THRESHOLD} are pushed, the others pulled.\n"
    )
    show_feed(settings, GetHomeFeedRequest(viewer_id=VIEWER, page_size=6))
    print(f"\nTry:\n\n  grpcurl -plaintext {address} list")
    for method, request in {
        "post.v1.PostService/CreatePost": {"actor_id": friend, "post": {"text": "Hello, Ada"}},
        "feed.v1.FeedService/GetHomeFeed": {"viewer_id": VIEWER, "page_size": 2},
        "feed.v1.FeedService/MarkSeen": {"actor_id": VIEWER, "post_ids": [f"hello-{star}"]},
        "feed.v1.FeedService/GetCommunityFeed": {
            "anonymous": True,
            "community_id": "baking",
            "page_size": 2,
        },
        "interaction.v1.InteractionService/CreateComment": {
            "actor_id": VIEWER,
            "comment": {"post_id": f"hello-{friend}", "text": "Hello back"},
        },
        "notification.v1.NotificationService/ListNotifications": {"viewer_id": friend},
        "search.v1.SearchService/SearchPosts": {
            "viewer_id": VIEWER,
            "query": "sourdough",
            "page_size": 2,
        },
    }.items():
        print(f"  grpcurl -plaintext -d '{json.dumps(request)}' {address} circulo.{method}")
    body = json.dumps({"viewer_id": VIEWER, "page_size": 2})
    url = f"{http_url}/circulo.feed.v1.FeedService/GetHomeFeed"
    print(f"  curl -H 'Content-Type: application/json' -d '{body}' {url}")


def _load(client: Client, network: Network) -> None:
    # Nobody has read yet, so the threshold is made to count followers and not readers.
    policy = Policy(adaptive=False, push_threshold=PUSH_THRESHOLD)
    client.update_policy(policy=policy, update_mask=FieldMask(paths=["adaptive", "push_threshold"]))
    for name, kind in KINDS.items():
        for rows in chunks(getattr(network, name, []), limits.IMPORT_ROWS):
            client.call(kind.request(rows=rows))
