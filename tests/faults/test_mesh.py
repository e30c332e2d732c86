"""Real processes on real engines, killed and frozen under load. Times are only reported."""

import json
import signal
from contextlib import contextmanager
from itertools import count, cycle
from time import monotonic

import grpc
import pytest

from circulo.feed.v1.feed_pb2 import (
    DEGRADATION_FEED_STORE,
    DEGRADATION_INTERACTIONS,
    DEGRADATION_RANKING,
)
from circulo_core.domain.sources import USER_SHARDS, shard_of, user_source
from dev import mesh
from tests.client import CHRONOLOGICAL, RPCS, Client, once_available, refused, wait_for
from tests.engines import missing
from tests.faults.workload import Workload
from tests.processes import circulo

REPLICATED = ("graph", "post", "feed", "fanout", "interaction", "notification", "search")
# Authors in neighbouring shards, so that each of two fan-out replicas serves one.
PROBES = [
    next(f"probe{n}" for n in count() if shard_of(user_source(f"probe{n}")) == shard)
    for shard in USER_SHARDS[:2]
]


def cases(all_of, in_ci):
    return [c if c in in_ci else pytest.param(*c, marks=pytest.mark.long) for c in all_of]


@pytest.fixture(scope="module")
def cluster(started):
    with mesh.running(started, dict.fromkeys(REPLICATED, 2)) as cluster:
        yield cluster


@pytest.fixture
def load(cluster):
    clients = {s: [Client(d.address) for d in daemons] for s, daemons in cluster.replicas.items()}
    with Workload(clients) as load:
        recover(cluster)
        yield load
        let_work(load)
        let_converse(load)
    # Once more at rest, for whatever was acknowledged last.
    load.walk(load.steady)
    load.walk(load.restless)
    assert load.history.violations() == []
    load.conversations.check_at_rest()


@pytest.fixture
def timed(record_property):
    @contextmanager
    def measure(name):
        began = monotonic()
        yield
        record_property(name, monotonic() - began)

    return measure


def let_work(load):
    since = monotonic()
    wait_for(lambda: load.has_progressed(since))


def let_converse(load):
    rounds = len(load.conversations.finished) + 2
    wait_for(lambda: load.has_progressed(0) and len(load.conversations.finished) >= rounds)


def recover(cluster, without=()):
    """Waits until every other replica is ready, and posts are written, delivered and ranked."""
    up = {
        service: [Client(daemon.address) for daemon in daemons if daemon not in without]
        for service, daemons in cluster.replicas.items()
    }

    def works():
        try:
            for author, graph, post in zip(PROBES, cycle(up["graph"]), cycle(up["post"])):
                graph.users(author)
                post.CreatePost(actor_id=author, post={"text": "probe"})
            pages = [feed.GetHomeFeed(viewer_id=PROBES[0], page_size=1) for feed in up["feed"]]
            return not any(page.degradations for page in pages)
        except grpc.RpcError:
            return False

    for clients in up.values():
        for client in clients:
            wait_for(lambda client=client: once_available(client.health))
    wait_for(works)
    probed = monotonic()

    def is_delivered():
        return monotonic() - probed > up["fanout"][0].GetStatus().lag.ToMilliseconds() / 1000

    wait_for(lambda: once_available(is_delivered))


@contextmanager
def down(daemons, how):
    """They are back, and listening, when the block ends."""
    for daemon in daemons:
        daemon.kill() if how == "killed" else daemon.signal(signal.SIGSTOP)
    try:
        yield monotonic()
    finally:
        for daemon in daemons:
            daemon.start() if how == "killed" else daemon.signal(signal.SIGCONT)
        for daemon in daemons:
            daemon.wait_until_ready()


def failed_services(load, since):
    return {RPCS[rpc].full_name.split(".")[1] for at, rpc, _ in load.history.failures if at > since}


def daemons_of(part, started, cluster):
    if part in cluster.replicas:
        return cluster.replicas[part]
    return [started.daemons.get(part) or missing(part)]


@pytest.mark.parametrize(
    ("service", "how"),
    cases(
        [(service, how) for service in REPLICATED for how in ("killed", "frozen")],
        in_ci=[("post", "frozen")],
    ),
)
def test_one_replica_lost(load, cluster, timed, service, how):
    lost = cluster.replicas[service][:1]
    with down(lost, how):
        with timed("without it"):
            recover(cluster, without=lost)
        let_work(load)
        let_converse(load)
    with timed("after its return"):
        recover(cluster)


@pytest.mark.parametrize(
    ("part", "how"),
    cases(
        [
            (part, how)
            for part in (
                "ranking",
                "fanout",
                "cassandra",
                "redis",
                "interaction",
                "notification",
                "search",
            )
            for how in ("killed", "frozen")
        ],
        in_ci=[("cassandra", "frozen")],
    ),
)
def test_feeds_and_writes_go_on_without(load, started, cluster, timed, part, how):
    with down(daemons_of(part, started, cluster), how) as since:
        let_work(load)
        # Notifications are checked against comments, and so can't be read without them.
        assert failed_services(load, since) <= {part, *["notification"] * (part == "interaction")}
        assert all(feed.health() for feed in load.net.replicas["feed"])
        page = load.net.GetHomeFeed(viewer_id=load.steady)
        if part == "ranking":
            assert page.order == CHRONOLOGICAL
            assert DEGRADATION_RANKING in page.degradations
        if part == "interaction":
            assert DEGRADATION_INTERACTIONS in page.degradations
        if part == "cassandra":
            assert DEGRADATION_FEED_STORE in page.degradations
    with timed("after its return"):
        recover(cluster)


@pytest.mark.parametrize(
    ("part", "how"),
    cases(
        [(part, how) for part in ("graph", "post", "postgresql") for how in ("killed", "frozen")],
        in_ci=[("postgresql", "killed")],
    ),
)
def test_calls_are_unavailable_without(load, started, cluster, timed, part, how):
    feeds = [Client(daemon.address) for daemon in cluster.replicas["feed"]]
    with down(daemons_of(part, started, cluster), how):
        with timed("until reads are refused"), refused("UNAVAILABLE", "DEPENDENCY_UNAVAILABLE"):
            feeds[0].home(load.steady)
        if part != "post":
            with refused("UNAVAILABLE", "DEPENDENCY_UNAVAILABLE"):
                Client(cluster.replicas["post"][0].address).post(PROBES[0], "refused")
        wait_for(lambda: not any(feed.health() for feed in feeds))
    with timed("after its return"):
        recover(cluster)


@pytest.mark.parametrize(
    "service", ["graph", *(pytest.param(s, marks=pytest.mark.long) for s in REPLICATED[1:])]
)
def test_sigterm_drains(load, cluster, service):
    daemon, since = cluster.replicas[service][0], monotonic()
    client = Client(daemon.address)
    daemon.process.terminate()
    wait_for(lambda: not client.health())
    assert daemon.process.wait() == 0
    daemon.start()
    daemon.wait_until_ready()
    # The workload's own calls may find the port closed. Those between services never fail.
    assert failed_services(load, since) <= {service}


def test_import_and_feed_work_against_separate_processes(cluster):
    targets = [f"--{name.replace('_', '-')}={target}" for name, target in cluster.targets.items()]
    for kind, rows in {
        "follows": "follower_id,followee_id\nann,bob\n",
        "posts": "post_id,author_id,create_time,text\np1,bob,2024-05-01T09:30:00Z,Hello\n",
    }.items():
        assert circulo("import", kind, "-", *targets, stdin=rows).returncode == 0
    page = json.loads(circulo("feed", "ann", "--json", *targets).stdout)
    assert [item["post"]["text"] for item in page["items"]] == ["Hello"]
