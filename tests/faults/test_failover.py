"""Promotes a real PostgreSQL standby that lacks a write which feed replicas have cached."""

import os
import signal
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from circulo_cli.commands.migrate import migrate
from circulo_core.runtime.settings import StoreSettings
from dev import engines, mesh
from dev.daemon import free_port
from tests import lost_writes
from tests.client import RPCS, Client, once_available, wait_for
from tests.engines import missing, psql
from tests.loop import run
from tests.pausing import pausing
from tests.server import Server

LOG_READERS = ("feed", "fanout", "search")
LOG_HEADS = "SELECT g.position, p.position FROM graph_log_head g, post_log_head p"


def query(server, statement):
    return psql(f"postgresql://circulo@{server.address}/postgres", statement)


class Pair:
    """Two ports, at which the primary and its standby take turns."""

    def __init__(self, resources):
        self.engines = resources.enter_context(engines.running(["postgresql"]))
        primary = self.engines.daemons.get("postgresql") or missing("PostgreSQL")
        self.primary, self._spare_port, self._resources = primary, free_port(), resources
        self.url = f"postgresql://circulo@{primary.address},127.0.0.1:{self._spare_port}/postgres"

    def add_lagging_standby(self):
        """It has every write so far, and gets no later one."""
        folder = Path(self._resources.enter_context(TemporaryDirectory(prefix="circulo-")))
        self._standby = engines.postgresql_standby(self.primary, folder, self._spare_port)
        self._standby.start()
        self._resources.callback(self._standby.stop)
        self._standby.wait_until_ready()
        streaming = "SELECT pid FROM pg_stat_replication WHERE state = 'streaming'"
        ((sender,),) = wait_for(lambda: query(self.primary, streaming))
        wait_for(lambda: query(self._standby, LOG_HEADS) == query(self.primary, LOG_HEADS))
        os.kill(sender, signal.SIGSTOP)

    def fail_over(self):
        self.primary.kill()
        assert query(self._standby, "SELECT pg_promote()") == [(True,)]
        self.primary, self._spare_port = self._standby, self.primary.port


class MeshClient(Client):
    """Sends each call to a replica of its service, and repeats it while that is unavailable."""

    def __init__(self, cluster, replica):
        self._clients = {
            service: Client(daemons[replica % len(daemons)].address)
            for service, daemons in cluster.replicas.items()
        }

    def send(self, name, data):
        client = self._clients[RPCS[name].full_name.split(".")[1]]
        return once_available(lambda: client.send(name, data))


class Site:
    """What `lost_writes.play` needs, from a mesh with two feed replicas."""

    def __init__(self, pair, cluster):
        self.replicas = [MeshClient(cluster, number) for number in range(2)]
        self.start_losing = pair.add_lagging_standby
        self._pair = pair
        self._log_readers = [daemon for name in LOG_READERS for daemon in cluster.replicas[name]]

    def run_jobs(self):
        """They run by themselves."""

    def log_heads(self):
        return query(self._pair.primary, LOG_HEADS)

    @contextmanager
    def recovered(self):
        for daemon in self._log_readers:
            daemon.signal(signal.SIGSTOP)
        try:
            self._pair.fail_over()
            yield
        finally:
            for daemon in self._log_readers:
                daemon.signal(signal.SIGCONT)


@pytest.fixture(scope="module")
def site():
    """The feed store is on a server that doesn't fail, so it keeps what the logs lose."""
    with ExitStack() as stack:
        pair = Pair(stack)
        feed_url = stack.enter_context(engines.running(["postgresql"])).settings()["database_url"]
        urls = {"database_url": pair.url, "feed_database_url": feed_url}
        yield Site(pair, stack.enter_context(mesh.running(pair.engines, {"feed": 2}, **urls)))


@pytest.mark.parametrize(
    "case",
    [
        case if case in ("block", "delete") else pytest.param(case, marks=pytest.mark.long)
        for case in lost_writes.CASES
    ],
)
def test_feeds_are_exact_when_a_lost_write_is_replaced_by(site, case):
    lost_writes.play(case, site)


def test_a_lost_write_leaves_the_cache_though_its_event_was_never_read(tmp_path):
    """The log then looks whole, and only the change of server tells of the loss."""
    with ExitStack() as stack:
        pair = Pair(stack)
        run(migrate(StoreSettings(database_url=pair.url, call_timeout=60)))
        net = stack.enter_context(closing(Server(tmp_path, database_url=pair.url)))
        net.users("v")
        net.users("a", is_private=True)
        net.post("a", "private")
        pair.add_lagging_standby()
        with pausing(net, "graph.ReadLog", after=lambda: net.follow("v", "a")):
            assert net.home("v") == ["private"]
        pair.fail_over()
        assert once_available(lambda: net.home("v")) == []


def test_a_post_that_was_delivered_by_a_lost_unfollow_is_not_missed(tmp_path):
    """No feed replica reads the lost event, so only the change of server tells of it."""
    with ExitStack() as stack:
        pair = Pair(stack)
        run(migrate(StoreSettings(database_url=pair.url, call_timeout=60)))
        graph = stack.enter_context(closing(Server(tmp_path, ["graph"], database_url=pair.url)))
        net = stack.enter_context(closing(Server(tmp_path / "rest", graph_target=graph.address)))
        graph.users("v", "a")
        graph.follow("v", "a")
        net.settle()
        assert net.home("v") == []
        pair.add_lagging_standby()
        graph.Unfollow(actor_id="v", user_id="a")
        net.post("a", "p")
        net.deliver()
        pair.fail_over()
        once_available(lambda: graph.GetUser(viewer_id="v", user_id="a"))
        net.settle()
        net.forget()
        assert net.home("v") == ["p"]
