"""An ordinary reader and an ordinary writer, who time their calls.

They have a process of their own, so that building a large request doesn't count as their wait.
"""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from multiprocessing.connection import Connection
from threading import Event
from typing import Any, NamedTuple

import grpc

from bench.bounds.calls import request_of, send

_PAUSE_SECONDS = 0.03


class Wait(NamedTuple):
    who: str
    # By the machine's monotonic clock, which processes share.
    began: float
    ended: float
    error: str


@contextmanager
def bystanders(address: str) -> Iterator[list[Wait]]:
    """The list is filled at the end."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_run, args=(address, theirs), daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    waits: list[Wait] = []
    try:
        yield waits
    finally:
        ours.send("stop")
        waits += ours.recv()
        process.join()


def _run(address: str, parent: Connection) -> None:
    channel = grpc.insecure_channel(address)

    def call(rpc: str, **fields: Any) -> Callable[[], object]:
        data = request_of(rpc, fields).SerializeToString()
        return lambda: send(channel, rpc, data)

    call("ImportFollows", rows=[{"follower_id": "reader", "followee_id": "friend"}])()
    call("CreateUser", user={"user_id": "writer"})()
    for n in range(50):
        call("CreatePost", actor_id="friend", post={"post_id": f"hello{n}", "text": "Hello"})()
    reads = [call("GetHomeFeed", viewer_id="reader")]
    # One write for each of the three services' locks, and what undoes it.
    writes = [
        call("CreatePost", actor_id="writer", post={"text": "Hello"}),
        call("Follow", actor_id="writer", user_id="friend"),
        call("SetReaction", actor_id="writer", post_id="hello0"),
        call("CreatePost", actor_id="writer", post={"text": "Goodbye"}),
        call("Unfollow", actor_id="writer", user_id="friend"),
        call("DeleteReaction", actor_id="writer", post_id="hello0"),
    ]
    for each in reads + writes:
        each()
    stop = Event()
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(_repeat, "reader", reads, stop)
        writer = pool.submit(_repeat, "writer", writes, stop)
        try:
            parent.send("ready")
            parent.recv()
        finally:
            stop.set()
    parent.send(reader.result() + writer.result())


def _repeat(who: str, calls: list[Callable[[], object]], stop: Event) -> list[Wait]:
    waits, turns = [], cycle(calls)
    while not stop.wait(_PAUSE_SECONDS):
        began, error = time.monotonic(), ""
        try:
            next(turns)()
        except grpc.RpcError as failure:
            error = f"{failure.code().name}: {failure.details()}"
        waits.append(Wait(who, began, time.monotonic(), error))
    return waits
