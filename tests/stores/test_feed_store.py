"""What every engine of the feed store must do."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from circulo.targets import SERVICES
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.runtime.clock import MINUTE
from circulo_core.runtime.settings import Settings
from circulo_core.storage.feedstore import (
    LEASE_GRACE_SECONDS,
    LEASE_SECONDS,
    ROW_SECONDS,
    StoredFeed,
)
from circulo_core.wiring import Runtime
from tests.engines import ENGINES, cql, scylla_settings
from tests.server import PATIENT

AWKWARD_IDS = ["007", "7", "Ann", "ann", "josé", "a'); DROP --", '"{}%s?\\', "😀" * 32, "null"]


class Clock:
    now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def feeds(tmp_path, stores, clock):
    settings = Settings(data_dir=tmp_path, **PATIENT | stores)
    async with AsyncExitStack() as resources:
        yield Runtime(settings, SERVICES, clock, resources).feed_store()


async def feed_of(feeds, user_id, before=ABOVE_ALL, limit=10):
    (feed,) = await feeds.read_feeds([(user_id, before)], limit)
    return StoredFeed(sorted(feed.entries), feed.lease_id, feed.checkpoint)


async def test_an_empty_store_has_nothing(feeds):
    assert await feed_of(feeds, "v") == StoredFeed([], None, None)
    assert (
        await feeds.lease_holders(["v"])
        == await feeds.pull_markers()
        == await feeds.pull_markers([])
        == set()
    )
    assert (await feeds.delivered()).positions == {}


async def test_entries_are_the_newest_below_a_key_and_a_retry_adds_none(feeds):
    keys = [2**62 + n for n in range(700)]
    for _ in range(2):
        await feeds.add_entries([*(("v", key) for key in keys), ("other", 5)])
    assert (await feed_of(feeds, "v", limit=600)).entries == keys[100:]
    assert (await feed_of(feeds, "v", before=keys[3])).entries == keys[:3]
    batch = await feeds.read_feeds([("other", 6), ("v", keys[1]), ("other", 5), ("other", 6)], 5)
    assert [feed.entries for feed in batch] == [[5], keys[:1], [], [5]]


async def test_a_new_lease_or_cover_replaces_only_its_own_kind(feeds):
    await feeds.write_checkpoint("v", b"\x00\xff")
    assert await feed_of(feeds, "v") == StoredFeed([], None, b"\x00\xff")
    assert await feeds.lease_holders(["v"]) == set()
    for lease_id in (2**63 - 1, 0):
        await feeds.write_lease("v", lease_id)
    assert await feed_of(feeds, "v") == StoredFeed([], 0, b"\x00\xff")


async def test_fan_out_honours_a_lease_for_longer_than_its_reader(feeds, clock):
    await feeds.write_lease("v", 1)
    for seconds, lease_id, holders in (
        (LEASE_SECONDS - MINUTE, 1, {"v"}),
        (2 * MINUTE, None, {"v"}),
        (LEASE_GRACE_SECONDS, None, set()),
    ):
        clock.now += seconds
        assert (await feed_of(feeds, "v")).lease_id == lease_id
        assert await feeds.lease_holders(["v"]) == holders


async def test_ids_are_kept_and_compared_exactly(feeds):
    for number, user_id in enumerate(AWKWARD_IDS, 1):
        await feeds.write_lease(user_id, number)
        await feeds.add_entries([(user_id, number)])
    await feeds.add_pull_markers(["u:" + user_id for user_id in AWKWARD_IDS])
    found = await feeds.read_feeds([(user_id, ABOVE_ALL) for user_id in AWKWARD_IDS], 5)
    assert found == [StoredFeed([n], n, None) for n in range(1, len(AWKWARD_IDS) + 1)]
    assert await feeds.lease_holders([*AWKWARD_IDS, "ANN", "jose"]) == {*AWKWARD_IDS}
    assert await feeds.pull_markers() == {"u:" + user_id for user_id in AWKWARD_IDS}


async def test_lookups_take_thousands_of_ids(feeds):
    user_ids = [f"u{n}" for n in range(3_000)]
    await asyncio.gather(*(feeds.write_lease(user_id, 1) for user_id in user_ids[::20]))
    assert await feeds.lease_holders(user_ids) == {*user_ids[::20]}
    sources = ["u:" + user_id for user_id in user_ids]
    await feeds.add_pull_markers(sources[::2])
    assert await feeds.pull_markers() == await feeds.pull_markers(sources) == {*sources[::2]}


async def test_a_mark_lasts_from_its_latest_writing(feeds, clock):
    began = clock.now
    for seconds, sources in ((0, ["u:a", "c:g"]), (2 * MINUTE, ["u:a"]), (0, ["u:a"])):
        clock.now = began + seconds
        await feeds.add_pull_markers(sources)
    clock.now = began + ROW_SECONDS + MINUTE
    assert await feeds.pull_markers() == await feeds.pull_markers(["u:a", "c:g"]) == {"u:a"}


async def test_a_stalled_worker_cannot_move_delivered_back(feeds, clock):
    await feeds.set_delivered([0, 1], 10, (await feeds.delivered()).next_version)
    stalled = await feeds.delivered()
    clock.now -= MINUTE
    for position in (20, 30):
        await feeds.set_delivered([0], position, (await feeds.delivered()).next_version)
    await feeds.set_delivered([0, 1], 15, stalled.next_version)
    assert (await feeds.delivered()).positions == {0: 30, 1: 15}
    # After a restore of the posts, though, it has to go back.
    await feeds.set_delivered([0], 3, (await feeds.delivered()).next_version)
    assert (await feeds.delivered()).positions == {0: 3, 1: 15}


async def test_rows_outlive_the_lease_and_then_go(feeds, clock, engine, monkeypatch):
    monkeypatch.setattr("circulo_core.storage.feedstore.sql_store._SWEEP_ROWS", 2)
    await feeds.write_lease("v", 1)
    await feeds.write_checkpoint("v", b"c")
    await feeds.add_entries([("v", key) for key in range(1, 6)])
    await feeds.add_pull_markers(["u:a"])
    if engine == "cassandra":
        ((lease, cover),) = cql("SELECT TTL(lease_id), TTL(cover) FROM {}.feed_leases")
        ((mark,),) = cql("SELECT TTL(expire_time) FROM {}.feed_marks")
        ((entry,),) = cql(
            "SELECT default_time_to_live FROM system_schema.tables "
            "WHERE keyspace_name = ? AND table_name = 'feed_entries'",
            scylla_settings()["scylla_keyspace"],
        )
        assert LEASE_SECONDS < lease < min(cover, mark, entry)
        assert max(cover, mark, entry) <= ROW_SECONDS
        return
    clock.now += ROW_SECONDS
    await feeds.sweep()
    assert await feed_of(feeds, "v") == StoredFeed([1, 2, 3, 4, 5], None, b"c")
    clock.now += LEASE_GRACE_SECONDS + MINUTE
    assert [await feeds.sweep() for _ in range(3)] == [True, True, False]
    assert await feed_of(feeds, "v") == StoredFeed([], None, None)
