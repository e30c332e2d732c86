"""Puts the graph's and the posts' tables back under a running server, as a failover would.

The database server stays the same, so only the events' ids tell. What is derived keeps its rows.
"""

from contextlib import contextmanager

import pytest
from sqlalchemy import select

from graph_svc import tables as graph_tables
from post_svc import tables as post_tables
from tests import lost_writes

SCHEMAS = {"graph": graph_tables, "post": post_tables}


class Site:
    """What `lost_writes.play` needs, from one server in this process."""

    def __init__(self, net):
        self.replicas, self._net, self._copies = [net], net, {}

    def run_jobs(self):
        self._net.settle()
        self._net.index()
        self._net.notify()
        self._net.forget()

    def log_heads(self):
        return [self._net.sql(name, schema.log.head).position for name, schema in SCHEMAS.items()]

    def start_losing(self, names=SCHEMAS):
        for name in names:
            tables = SCHEMAS[name].metadata.sorted_tables
            self._copies[name] = self._net.sql(
                name, lambda c, ts=tables: {t: c.execute(select(t)).mappings().all() for t in ts}
            )

    @contextmanager
    def recovered(self):
        def restore(connection, copy):
            for table, rows in copy.items():
                connection.execute(table.delete())
                if rows:
                    connection.execute(table.insert(), rows)

        for name, copy in self._copies.items():
            self._net.sql(name, lambda connection, copy=copy: restore(connection, copy))
        yield


@pytest.fixture
def site(net):
    return Site(net)


def assert_home_stays(net, expected):
    """At once, and at each stage until the stored feed is relied on again."""
    for _ in range(4):
        assert net.home("v") == expected
        net.step("feed store poll")
        net.forget()
        assert net.home("v") == expected
        net.deliver()
    assert net.VerifyFeeds(user_ids=["v"]).stored


@pytest.mark.parametrize("case", lost_writes.CASES)
def test_feeds_are_exact_when_a_lost_write_is_replaced_by(site, case):
    lost_writes.play(case, site)


@pytest.mark.parametrize("replacements", [1, 2, 3])
def test_new_posts_are_delivered_whether_the_new_log_is_shorter_or_longer(net, site, replacements):
    net.follow("v", "a")
    net.home("v")
    site.start_losing()
    net.posts("a", "lost", 2)
    net.settle()
    assert net.home("v") == ["lost1", "lost0"]
    with site.recovered():
        new = net.posts("a", "new", replacements)
    assert_home_stays(net, new)


def test_a_lost_post_that_only_fan_out_has_read_hides_no_new_one(net, site):
    net.follow("v", "a")
    net.home("v")
    site.start_losing()
    net.post("a", "lost")
    net.deliver()
    with site.recovered():
        net.post("a", "new")
    assert_home_stays(net, ["new"])


def test_a_lost_unfollow_gives_back_the_posts_that_were_not_delivered(net, site):
    net.follow("v", "a")
    net.home("v")
    site.start_losing(["graph"])
    net.Unfollow(actor_id="v", user_id="a")
    net.post("a", "skipped")
    net.settle()
    with site.recovered():
        net.Mute(actor_id="b", user_id="c")
    assert_home_stays(net, ["skipped"])
