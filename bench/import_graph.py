"""Imports a follow graph into a new server, and reports the time and peak memory that it took."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc

from circulo.feed.v1.feed_pb2 import GetHomeFeedRequest
from circulo.feed.v1.feed_pb2_grpc import FeedServiceStub
from circulo.graph.v1.follow_pb2 import ListFollowersRequest
from circulo.graph.v1.graph_pb2_grpc import GraphServiceStub
from circulo.graph.v1.user_pb2 import BatchGetUsersRequest, User
from circulo.post.v1.post_pb2 import CreatePostRequest, Post
from circulo.post.v1.post_pb2_grpc import PostServiceStub

SLASHDOT = Path(__file__).parents[2] / "shared/data/slashdot/soc-Slashdot0902.txt.gz"
CIRCULO = [sys.executable, "-m", "circulo_cli"]


def start(*arguments: str) -> "subprocess.Popen[str]":
    return subprocess.Popen([*CIRCULO, *arguments], stdout=subprocess.PIPE, text=True)


def peak_megabytes(process: "subprocess.Popen[str]") -> int:
    """Waits for the process to end. Linux counts in kilobytes."""
    return os.wait4(process.pid, 0)[2].ru_maxrss // 1024


def numbered_users(channel: grpc.Channel) -> list[User]:
    graph = GraphServiceStub(channel)
    users: list[User] = []
    while found := graph.BatchGetUsers(
        BatchGetUsersRequest(anonymous=True, user_ids=[str(len(users) + n) for n in range(200)])
    ).users:
        users += found
    return users


def reaches_a_follower(channel: grpc.Channel, author_id: str) -> bool:
    followers = ListFollowersRequest(anonymous=True, user_id=author_id)
    follower = GraphServiceStub(channel).ListFollowers(followers).follows[0].user
    feed, request = FeedServiceStub(channel), GetHomeFeedRequest(viewer_id=follower.user_id)
    feed.GetHomeFeed(request)
    create = CreatePostRequest(actor_id=author_id, post=Post(text="Hello"))
    post = PostServiceStub(channel).CreatePost(create).post
    return [item.post for item in feed.GetHomeFeed(request).items] == [post]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        server = start("serve", "--listen", "127.0.0.1:0", "--data-dir", folder)
        try:
            assert server.stdout
            address = server.stdout.readline().split(" on ")[1].split(",")[0]
            began = time.monotonic()
            importer = start("import", "follows", str(SLASHDOT), "--target", address, "--json")
            assert importer.stdout
            summary = json.load(importer.stdout)
            importer_peak, seconds = peak_megabytes(importer), time.monotonic() - began
            with grpc.insecure_channel(address) as channel:
                users = numbered_users(channel)
                star = max(users, key=lambda user: user.follower_count)
                is_delivered = reaches_a_follower(channel, star.user_id)
        finally:
            server.terminate()
            server_peak = peak_megabytes(server)
    figures = {
        "seconds": round(seconds, 1),
        "importer_peak_mb": importer_peak,
        "server_peak_mb": server_peak,
        "users": len(users),
        "follows": summary["added"],
        "skipped": summary["skipped"],
        "most_followers": star.follower_count,
        "post_in_followers_next_page": is_delivered,
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
