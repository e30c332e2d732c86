"""No request, and no client that stops sending or reading, takes more than its share."""

import gc
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread

import grpc
import psutil
import pytest

from circulo.contract import RPCS, path_of
from circulo.post.v1.imports_pb2 import ExportPostsResponse
from circulo.post.v1.post_pb2 import Post
from circulo_core.api import limits
from tests.client import Client, ids, refused, request_type, wait_for
from tests.processes import Process
from tests.tokens import SECRET, token

MB = 2**20
# Without this, gRPC's client widens its window to take many megabytes that it doesn't read.
NARROW = [("grpc.http2.bdp_probe", 0)]


@pytest.fixture
def engine():
    return "sqlite"


def field(number, value):
    """A length-delimited field, whose length is written in four bytes."""
    length = [len(value) >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21)]
    return bytes([number << 3 | 2, *length]) + value


def empty_media(size):
    return bytes([Post.MEDIA_FIELD_NUMBER << 3 | 2, 0]) * (size // 2)


def start(client, name, data):
    return client.channel.unary_unary(path_of(RPCS[name])).future(data, **client.options())


@contextmanager
def process(tmp_path, *flags):
    """A server of its own, and a function that tells how far its memory has risen at most."""
    with Process("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, *flags) as server:
        before = psutil.Process(server.process.pid).memory_info().rss

        def rise():
            with open(f"/proc/{server.process.pid}/status") as status:
                (peak,) = (line.split()[1] for line in status if line.startswith("VmHWM"))
            return int(peak) * 1024 - before

        yield server, rise


@contextmanager
def silent_calls(client, name, count):
    """Calls that have begun, and never send their request."""
    over = Event()

    def nothing():
        over.wait(60)
        yield from ()

    method = client.channel.stream_unary(path_of(RPCS[name]))
    calls = [method.future(nothing(), **client.options()) for _ in range(count)]
    try:
        assert client.health()
        yield calls
    finally:
        for call in calls:
            call.cancel()
        over.set()


@contextmanager
def cut_off(address, most_bytes):
    """A way to a server for one connection, which passes on only so much of what a client sends."""
    host, port = address.split(":")

    def copy(source, sink, left):
        with suppress(OSError):
            while left and (data := source.recv(min(left, MB))):
                sink.sendall(data)
                left -= len(data)

    def relay():
        client = sockets.enter_context(listener.accept()[0])
        upstream = sockets.enter_context(socket.create_connection((host, int(port))))
        Thread(target=copy, args=(upstream, client, 2**62), daemon=True).start()
        copy(client, upstream, most_bytes)

    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as sockets:
        Thread(target=relay, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_a_refused_request_is_freed_without_the_garbage_collector(net):
    net.post("a", "p")
    net.comment("a", "p", "c")
    net.community("g", "a")
    text = "x" * 60_000
    calls = {
        "CreatePost": {"actor_id": "a", "post": {"text": text * 9}},
        # These are refused inside a batch, or inside a transaction that others share.
        "CreateUser": {"user": {"user_id": "a", "avatar_url": "other"}},
        "UpdatePost": {
            "actor_id": "a",
            "post": {"post_id": "p", "media": [{"alt_text": "no url"}], "text": text},
            "update_mask": {"paths": ["media"]},
        },
        "CreateCommunity": {"actor_id": "nobody", "community": {"community_id": "h"}},
        "CreateComment": {
            "actor_id": "b",
            "comment": {"comment_id": "c", "post_id": "p", "text": text},
        },
        "WatchHomeFeed": {"viewer_id": "nobody"},
        "ImportPosts": {"rows": [{"text": text}]},
    }
    requests = [(name, request_type(name)(**f).SerializeToString()) for name, f in calls.items()]
    types = tuple(map(request_type, calls))
    gc.collect()
    gc.disable()
    try:
        for call in [start(net, *each) for each in requests * 20]:
            assert call.exception().code().name != "INTERNAL"
        del call
        net.home("a")
        held = [each for each in gc.get_objects() for each in gc.get_referents(each)]
        assert sum(type(each) in types for each in held) == 0
        assert sum(type(each) is bytes and len(each) > 60_000 for each in held) <= len(requests)
    finally:
        gc.enable()


def test_a_refusal_can_be_retried_by_a_grpc_retry_policy(net, monkeypatch):
    policy = {
        "maxAttempts": 3,
        "initialBackoff": "0.05s",
        "maxBackoff": "0.05s",
        "backoffMultiplier": 1,
        "retryableStatusCodes": ["NOT_FOUND"],
    }
    config = json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": policy}]})
    client = Client(net.address, options=[("grpc.service_config", config)])
    attempts = []
    monkeypatch.setattr("circulo_core.api.auth.rules.Rule.apply", lambda *_: attempts.append(1))
    with refused("NOT_FOUND"):
        client.GetUser(anonymous=True, user_id="nobody")
    assert len(attempts) == 3


@pytest.mark.parametrize(
    ("scope", "connections", "code"),
    [
        ("", 1, "UNAUTHENTICATED"),
        ("user", 1, "INVALID_ARGUMENT"),
        ("service", 1, "INVALID_ARGUMENT"),
        ("service", 40, "INVALID_ARGUMENT"),
    ],
)
def test_a_flood_of_large_requests_is_read_a_few_at_a_time(tmp_path, scope, connections, code):
    data = field(15, bytes(20 * MB))
    with process(tmp_path, "--jwt-secret", SECRET) as (server, rise):
        clients = [Client(server.address, scope and token(scope, "v")) for _ in range(connections)]
        calls = [start(clients[n % connections], "CreatePost", data) for n in range(40)]
        assert {call.exception().code().name for call in calls} == {code}
        assert rise() < (400 if scope else 40) * MB


def test_a_flood_of_large_health_checks_is_read_a_few_at_a_time(tmp_path):
    with process(tmp_path, "--jwt-secret", SECRET) as (server, rise):
        check, data = server.channel.unary_unary("/grpc.health.v1.Health/Check"), bytes(20 * MB)
        calls = [check.future(data, timeout=60) for _ in range(40)]
        assert {call.exception().code().name for call in calls} == {"INVALID_ARGUMENT"}
        assert rise() < 300 * MB


def test_callers_without_a_token_who_stop_sending_are_ended_past_a_few(tmp_path):
    check, data = "/grpc.health.v1.Health/Check", bytes(30 * MB)
    with process(tmp_path, "--jwt-secret", SECRET) as (server, rise), ExitStack() as stack:
        addresses = [stack.enter_context(cut_off(server.address, 29 * MB)) for _ in range(20)]
        clients = [Client(address) for address in addresses]
        calls = [client.channel.unary_unary(check).future(data, timeout=120) for client in clients]
        wait_for(lambda: sum(not call.done() for call in calls) <= 6)
        assert {call.code().name for call in calls if call.done()} == {"RESOURCE_EXHAUSTED"}
        assert server.health()
        assert rise() < 400 * MB


def test_a_compressed_request_is_held_to_the_same_limits(tmp_path):
    with process(tmp_path) as (server, rise):
        create = server.channel.unary_unary(path_of(RPCS["CreatePost"]))
        for size, code in (30 * MB, "INVALID_ARGUMENT"), (300 * MB, "RESOURCE_EXHAUSTED"):
            with refused(code):
                create(
                    field(2, empty_media(30 * MB)).ljust(size), compression=grpc.Compression.Gzip
                )
        assert rise() < 150 * MB


def test_a_request_that_would_parse_large_is_refused_before_it_is_parsed(tmp_path):
    nearly_all = 32 * MB - 100
    with process(tmp_path) as (server, rise):
        for name, data, naming in (
            ("CreatePost", field(2, empty_media(nearly_all)), "the limit is 1,048,576"),
            ("ImportPosts", field(1, empty_media(nearly_all)), "rows[0] is 33,554,332 bytes"),
            ("ImportPosts", field(1, empty_media(MB - 100)) * 32, "rows[0].media has"),
            ("ImportFollows", b"\x0a\x00" * (nearly_all // 2), "the limit is 5,000"),
            ("Rank", b"\x0a\x00" * (4 * MB), "the limit is 64"),
            ("Rank", field(1, b"\x12\x00" * (MB // 2 - 50)) * 8, "viewers[0].post_ids has"),
            ("Rank", b"\x0a\x00" * (nearly_all // 2), "the limit is 8,388,608"),
        ):
            with refused("INVALID_ARGUMENT", naming=naming):
                server.send(name, data)
        assert rise() < 250 * MB


def test_memory_comes_back_after_large_imports(tmp_path):
    with process(tmp_path, "graph", "post") as (server, rise):
        memory = psutil.Process(server.process.pid).memory_info
        before = memory().rss
        for prefix in "pq":
            server.history("a", prefix, 500, text="x" * 60_000)
        assert rise() > 60 * MB
        wait_for(lambda: memory().rss - before < 30 * MB, 30)


@pytest.mark.parametrize("data", [b"\x0a\x05ab", b"\x0a", b"\x0b", b"\x00\x00", b"\xff" * 11])
def test_an_import_that_is_damaged_between_its_rows_is_refused(net, data):
    with refused("INVALID_ARGUMENT", naming="ImportUsersRequest doesn't parse"):
        net.send("ImportUsers", field(1, b"\x0a\x01x") + data)
    assert not net.BatchGetUsers(anonymous=True, user_ids=["x"]).users


def test_the_largest_rank_request_is_answered(net):
    names = ["x" * limits.ID_BYTES] * limits.RANK_CANDIDATES
    numbers = "age_hours reaction_counts comment_counts author_affinities content_preferences"
    viewer = dict.fromkeys(numbers.split(), [1] * limits.RANK_CANDIDATES)
    viewer |= {"post_ids": names, "author_ids": names, "source_ids": names}
    (answers,) = (value for _, value in net.Rank(viewers=[viewer] * 64).ListFields())
    assert len(answers) == 64


def test_slow_senders_hold_up_only_themselves(serve):
    net = serve(jwt_secret=SECRET, max_in_flight=20)
    net.token = token("service")
    net.users("a", "v")
    with ExitStack() as stack:
        for name in "abc":
            slow = Client(net.address, token("user", name))
            calls = stack.enter_context(silent_calls(slow, "CreatePost", 12))
        assert Client(net.address, token("user", "v")).home("v") == []
        assert not any(call.done() for call in calls)
    assert Client(net.address, token("user", "a")).home("a") == []


def test_a_user_has_a_few_calls_in_progress_and_the_rest_take_no_places(serve):
    net = serve(jwt_secret=SECRET, max_in_flight=limits.USER_CALLS + 6)
    net.token = token("service")
    net.users("a", "v")
    busy, other = (Client(net.address, token("user", name)) for name in "av")
    request = request_type("CreatePost")(actor_id="a", post={"text": "x"}).SerializeToString()
    with net.holding_commit() as held:
        calls = [start(busy, "CreatePost", request) for _ in range(50)]
        assert held.wait(30)
        assert busy.health()
        assert other.GetUser(viewer_id="v", user_id="a").user.user_id == "a"
    assert {call.code().name for call in calls} == {"OK"}
    assert len(busy.home("a")) == 50


def test_a_caller_may_have_only_so_many_calls_waiting(net, monkeypatch):
    monkeypatch.setattr("circulo_core.api.limits.WAITING_CALLS", 10)
    slow = Client(net.address)
    with silent_calls(slow, "CreatePost", limits.CONNECTION_READS + 6) as calls:
        wait_for(lambda: any(call.done() for call in calls))
        with refused("RESOURCE_EXHAUSTED", "OVERLOADED"):
            slow.home("v")
        assert net.home("v") == []


def test_stalled_exports_hold_little_and_give_way_to_one_that_is_read(tmp_path):
    def export(client):
        method = client.channel.unary_stream(path_of(RPCS["ExportPosts"]))
        return method(b"", timeout=120)

    def whole_export():
        try:
            return [len(ExportPostsResponse.FromString(data).posts) for data in export(server)]
        except grpc.RpcError as error:
            if error.code() is not grpc.StatusCode.UNAVAILABLE:
                raise

    with process(tmp_path) as (server, rise):
        server.history("a", "p", 100, text="x" * 60_000)
        clients = [Client(server.address, options=NARROW) for _ in range(50)]
        stalled = [export(client) for client in clients]
        for call in stalled:
            call.initial_metadata()
        assert sum(wait_for(whole_export)) == 100
        assert rise() < 250 * MB


def test_a_watch_past_its_callers_share_is_ended_and_resumes_without_loss(serve, monkeypatch):
    monkeypatch.setattr("circulo_core.api.limits.USER_UNREAD_BYTES", 300_000)
    net = serve(jwt_secret=SECRET)
    net.token = token("service")
    net.users("a", "b", "v")
    net.follow("v", "a")
    net.follow("b", "a")
    since = {name: net.GetHomeFeed(viewer_id=name).since_token for name in "bv"}
    media = [{"kind": 1, "url": "u" * 4_000, "alt_text": "t" * 4_000}] * 20
    net.post("a", "large", text="x" * 60_000, media=media)
    stalling, healthy = (Client(net.address, token("user", n), NARROW) for n in "vb")

    def news(client, name):
        with client.WatchHomeFeed(viewer_id=name, since_token=since[name]) as stream:
            try:
                return ids(next(stream))
            except grpc.RpcError as error:
                return error.code().name

    with stalling.WatchHomeFeed(viewer_id="v", since_token=since["v"]) as stalled:
        wait_for(lambda: news(stalling, "v") == "UNAVAILABLE", 10)
        assert news(healthy, "b") == ["large"]
        assert ids(next(stalled)) == ["large"]
    wait_for(lambda: news(stalling, "v") == ["large"])


def test_watches_that_are_read_wait_for_their_client_and_are_not_ended(serve, monkeypatch):
    monkeypatch.setattr("circulo_core.api.limits.CONNECTION_UNREAD_BYTES", 8_000_000)
    monkeypatch.setattr("circulo_server.stream_buffers.STALLED_SECONDS", 60)
    net = serve()
    viewers = [f"u{n}" for n in range(100)]
    net.ImportFollows(rows=[{"follower_id": name, "followee_id": "a"} for name in viewers])
    client = Client(net.address, options=NARROW)
    with ExitStack() as stack, ThreadPoolExecutor(len(viewers)) as pool:
        streams = [stack.enter_context(client.WatchHomeFeed(viewer_id=name)) for name in viewers]
        media = [{"kind": 1, "url": "u" * 4_000, "alt_text": "t" * 4_000}] * 20
        net.post("a", "large", text="x" * 60_000, media=media)
        net.wake_streams()
        # Meanwhile the streams get as far as they can without their client.
        for _ in range(50):
            net.home("a")
        assert list(pool.map(lambda stream: ids(next(stream)), streams)) == [["large"]] * 100


def test_stalled_watches_hold_a_bounded_amount(tmp_path):
    with process(tmp_path) as (server, rise), ExitStack() as stack:
        server.ImportFollows(rows=[{"follower_id": "v", "followee_id": "a"}])
        since = server.GetHomeFeed(viewer_id="v").since_token
        server.posts("a", "p", 50, text="x" * 60_000)
        for _ in range(50):
            client = Client(server.address, options=NARROW)
            stack.enter_context(client.WatchHomeFeed(viewer_id="v", since_token=since))
        with server.WatchHomeFeed(viewer_id="v", since_token=since) as stream:
            wait_for(lambda: "p49" in ids(next(stream)))
        assert rise() < 120 * MB


def test_a_token_that_expires_during_a_stalled_first_message_ends_only_its_stream(tmp_path):
    with process(tmp_path, "--jwt-secret", SECRET) as (server, _):
        server.token = token("admin")
        server.history("a", "p", 10, text="x" * 60_000)
        expiry = time.time() + 2
        client = Client(server.address, token("admin", exp=int(expiry)), NARROW)
        call = client.channel.unary_stream(path_of(RPCS["ExportPosts"]))(b"", **client.options())
        wait_for(lambda: time.time() > expiry + 0.3)
        with refused("UNAUTHENTICATED", "TOKEN_EXPIRED"):
            list(call)
        assert server.health()
