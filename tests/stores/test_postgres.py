from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import text

from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo_cli.commands.migrate import migrate
from circulo_core.runtime.clock import DAY
from circulo_core.runtime.settings import StoreSettings
from post_svc.tables import log
from tests.client import at, once_available, refused
from tests.engines import empty_database, psql
from tests.loop import run


@pytest.fixture
def engine():
    return "postgresql"


def partitions(net):
    rows = "SELECT tableoid::regclass::text, count(*) FROM post_bodies GROUP BY 1"
    return dict(psql(net.settings.database_url, rows))


def test_each_year_of_writing_has_a_partition_and_the_past_has_one(net):
    times = ["1970-01-01T00:00Z", "2023-12-31T23:59:59.999Z", "2024-01-01T00:00Z"]
    rows = [
        {"post_id": t, "author_id": "a", "text": "x", "create_time": datetime.fromisoformat(t)}
        for t in times
    ]
    net.load("ImportPosts", rows)
    expected = {"post_bodies_1970_01": 3}
    for post_id in ("now", "in three years"):
        expected[f"post_bodies_{net.post('a', post_id).create_time.ToDatetime(UTC):%Y}_01"] = 1
        net.clock_offset += 3 * 366 * DAY
    assert partitions(net) == expected
    between = net.post("a", "between", create_time=at(net.now() - 5 * 366 * DAY))
    assert len(partitions(net)) == 4
    assert net.home("a") == ["in three years", between.post_id, "now", *reversed(times)]


def test_posts_backdated_over_every_month_share_a_partition(net):
    starts = [datetime(year, month, 1) for year in range(1970, 2025) for month in range(1, 13)]
    rows = [{"post_id": f"{t}", "author_id": "a", "text": "x", "create_time": t} for t in starts]
    for row in rows[::-20]:
        net.post("a", row["post_id"], create_time=row["create_time"], text="x")
    net.load("ImportPosts", rows)
    assert list(partitions(net).values()) == [660]
    assert net.home("a") == [row["post_id"] for row in reversed(rows)]


def test_replicas_share_one_log_without_holes(serve):
    replicas = [serve(), serve()]
    replicas[0].users("a")
    with ThreadPoolExecutor(8) as pool:
        posts = list(pool.map(lambda n: replicas[n % 2].post("a", f"p{n // 2}"), range(200)))
    assert posts[::2] == posts[1::2]
    assert (
        len(run(replicas[1].stores["post"].read(log.read, ReadLogRequest(limit=1000))).events)
        == 100
    )
    assert replicas[0].home("a") == replicas[1].home("a")
    assert len(replicas[0].home("a")) == 100


def test_a_replica_that_froze_in_a_transaction_is_evicted(net, serve):
    other = serve(call_timeout=1)
    with ThreadPoolExecutor(1) as pool, net.holding_commit() as held:
        frozen = pool.submit(net.post, "a", "frozen")
        assert held.wait(30)
        once_available(lambda: other.post("a", "after"))
    with refused("UNAVAILABLE"):
        frozen.result()
    assert net.home("a") == ["after"]


def test_connections_that_the_server_ended_fail_no_call(net):
    net.post("a", "p")
    pid = run(net.stores["post"].read(lambda c: c.scalar(text("SELECT pg_backend_pid()"))))
    psql(net.settings.database_url, f"SELECT pg_terminate_backend({pid}, 30000)")
    for _ in range(net.settings.database_connections):
        assert net.home("a") == ["p"]


def test_feeds_may_have_a_database_of_their_own(serve):
    with empty_database() as url:
        run(migrate(StoreSettings(database_url=url), ["feed"]))
        net = serve(feed_database_url=url)
        net.users("a")
        net.settle()
        net.home("a")
        net.post("a", "p")
        net.settle()
        assert (net.home("a"), psql(url, "SELECT user_id FROM feed_entries")) == (["p"], [("a",)])


def test_a_write_that_changes_nothing_still_commits_and_so_waits_for_a_standby(net):
    assert net.sql(
        "post", lambda c: c.scalar(text("SELECT pg_current_xact_id_if_assigned()::text"))
    )
