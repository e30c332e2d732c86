import asyncio
import random
from functools import partial
from types import NoneType

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import IntegrityError

from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo.internal.post.v1.post_pb2 import Pull
from circulo_core.errors import Unavailable
from circulo_core.runtime.clock import DAY
from circulo_core.storage.feedstore import tables as feedstore
from fanout_svc import tables as fanout
from feed_svc import tables as feed
from graph_svc import tables as graph
from interaction_svc import tables as interaction
from notification_svc import tables as notification
from post_svc import tables as post
from post_svc.store import timelines
from search_svc import tables as search
from tests.loop import run


@pytest.mark.parametrize(
    "schema",
    [m.SCHEMA for m in (graph, post, fanout, feedstore, interaction, notification, search, feed)],
    ids=lambda s: s.name,
)
def test_migrations_build_the_tables_that_the_code_uses(net, schema):
    def differences(connection):
        options = {
            "include_name": lambda name, kind, _: kind != "table" or name in schema.metadata.tables
        }
        return compare_metadata(
            MigrationContext.configure(connection, opts=options), schema.metadata
        )

    assert net.sql(schema.name, differences) == []


def test_a_pull_equals_sorting_everything(net):
    chance = random.Random(1)
    names = [f"u:{n}" for n in range(30)]
    weights = [1 / (n + 1) ** 2 for n in range(30)]
    rows = [{"timeline": chance.choices(names, weights)[0], "key": 2**60 + k} for k in range(2000)]
    for some in (rows[1::2], rows[::2]):
        net.sql("post", partial(timelines.add, names_and_keys=[(*r.values(),) for r in some]))
    for row in [r for r in rows if r["timeline"] == names[9]] + rows[-30:]:
        if row in rows:
            rows.remove(row)
            net.sql("post", partial(timelines.remove, names_and_keys=[(*row.values(),)]))
    for _ in range(200):
        wanted = chance.sample([*names, "u:none"], chance.randint(1, 31))
        before, limit = 2**60 + chance.randint(0, 2100), chance.choice([1, 5, 20, 200])
        after = chance.choice([0, before - 300])
        quota = chance.choice([0, 0, 1, 20])
        by_name = (
            [
                r["key"]
                for r in reversed(rows)
                if r["timeline"] == name and after < r["key"] < before
            ]
            for name in wanted
        )
        expected = sorted((k for keys in by_name for k in keys[: quota or limit]), reverse=True)
        database = net.stores["post"]
        pull = Pull(timelines=wanted, after=after, before=before, limit=limit, quota=quota)
        assert run(database.read(timelines.pull, pull)) == expected[:limit]


def test_a_failed_write_is_undone_alone_in_a_shared_commit(net):
    database = net.stores["post"]

    def add(connection, key):
        connection.execute(post.timelines.insert(), {"timeline": "t", "key": key})
        return 1 / (key - 2)

    async def add_three():
        writes = (database.write(add, key) for key in (1, 2, 3))
        return await asyncio.gather(*writes, return_exceptions=True)

    assert [type(result) for result in run(add_three())] == [float, ZeroDivisionError, float]
    assert run(database.read(timelines.recent, ["t"], 10)) == [[3, 1]]


def test_a_row_that_is_refused_fails_its_write_alone_and_is_not_logged(net, caplog):
    database = net.stores["post"]

    async def add(*keys):
        writes = (database.write(timelines.add, [("secret", key)]) for key in keys)
        return await asyncio.gather(*writes, return_exceptions=True)

    assert [type(result) for result in run(add(1, 1, 2))] == [NoneType, IntegrityError, NoneType]
    assert [type(result) for result in run(add(2))] == [Unavailable]
    assert ("failed" in caplog.text, "secret" in caplog.text) == (True, False)
    assert run(database.read(timelines.recent, ["secret"], 10)) == [[2, 1]]


def test_a_reader_behind_the_trimmed_log_or_ahead_of_it_is_told(net):
    def read(after):
        stretch = run(
            net.stores["post"].read(post.log.read, ReadLogRequest(after=after, limit=100))
        )
        return stretch.is_gap, len(stretch.events)

    net.posts("a", "old", 2)
    trimmed = net.sql("post", post.log.head).position
    net.clock_offset += 8 * DAY
    net.post("a", "new")
    net.finish("post log trim")
    around = [read(trimmed + offset) for offset in (-1, 0, 1, 2)]
    assert around == [(True, 0), (False, 1), (False, 0), (True, 0)]
