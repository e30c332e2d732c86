"""The index follows its folding, and indexes and searches in bounded steps."""

import asyncio
import unicodedata
from itertools import groupby
from threading import Event, Thread

import pytest
from sqlalchemy import event, text

from circulo_core.errors import Unavailable
from circulo_core.runtime.clock import DAY
from tests.client import at, ids

LARGE = " ".join(f"w{n}" for n in range(9_000))


def indexed(net, table="search_posts"):
    return net.sql("search", lambda c: c.scalar(text(f"SELECT count(*) FROM {table}")))


def largest_step(net, job="indexing posts", table="search_posts"):
    """Finishes the job, and gives the most rows that one step added or deleted."""
    most, before, more = 0, indexed(net, table), True
    while more:
        more, after = net.step(job), indexed(net, table)
        most, before = max(most, abs(after - before)), after
    return most


def expire_the_logs(net):
    net.clock_offset += 8 * DAY
    net.finish("post log trim")
    net.finish("graph log trim")


@pytest.mark.parametrize(
    "awkward",
    [
        "a" + "\u0301" * 16_000 + "\u0316" * 16_000,
        "ก" + "\u0e48\u200d" * 5_000 + "\u0e38\u200d" * 5_000,
        "ｶ" + "\u0e48\uff9e" * 10_000,
        "\u0f73" * 21_000,
        "\ufdfa" * 21_000,
    ],
    ids=["accents", "marks between joiners", "half-width marks", "double marks", "ligatures"],
)
def test_awkward_text_is_never_normalized_at_length(net, monkeypatch, awkward):
    normalize, work = unicodedata.normalize, []

    def count_work(form, given):
        # Python sorts each run of marks by insertion.
        parts = "".join(normalize(form.replace("C", "D"), character) for character in given)
        runs = groupby(parts, lambda part: unicodedata.combining(part) > 0)
        work.append(len(parts) + sum(len([*run]) ** 2 for is_marks, run in runs if is_marks))
        return normalize(form, given)

    monkeypatch.setattr(unicodedata, "normalize", count_work)
    tag = awkward[:80]
    net.post("a", "p", text=f"word {awkward}", tags=[tag])
    net.index()
    assert net.search("v", "word") == net.search("v", awkward[:300]) == ["p"]
    assert net.home("a", filter={"tags": [tag]}) == ["p"]
    assert sum(work) < 300_000


def test_a_large_import_is_indexed_in_steps_and_a_live_post_goes_first(net):
    net.index()
    # Its large posts are together, so their average size says nothing of a step's work.
    rows = [
        {"post_id": f"p{n}", "author_id": "a", "create_time": at(1e9 + n), "text": "old"}
        for n in range(1_500)
    ]
    for row in rows[-20:]:
        row["text"] = LARGE
    net.ImportPosts(rows=rows[::-1])
    net.step("indexing posts")
    assert 0 < indexed(net) <= 2
    net.post("a", "live", text="fresh")
    for _ in range(8):
        net.step("indexing posts")
    assert (net.search("v", "fresh"), net.search("v", "old")) == (["live"], [])
    net.restart()
    assert largest_step(net) <= 256
    assert indexed(net) == 1_501


def test_large_posts_are_indexed_rebuilt_and_erased_a_few_at_a_time(net):
    net.index()
    net.posts("a", "p", 12, text=LARGE)
    assert largest_step(net) <= 2
    net.sql("search", lambda c: c.execute(text("DELETE FROM search_posts")))
    net.RebuildIndex()
    assert (largest_step(net) <= 2, indexed(net)) == (True, 12)
    net.DeleteUser(user_id="a")
    net.finish("unlinking")
    net.finish("post erasure")
    assert (largest_step(net) <= 2, indexed(net)) == (True, 0)


def test_a_rescan_deletes_a_long_range_in_steps(net):
    net.history("a", "p", 700)
    net.post("b", "kept", text="old")
    net.index()
    net.DeleteUser(user_id="a")
    net.finish("unlinking")
    net.finish("post erasure")
    expire_the_logs(net)
    assert largest_step(net) <= 256
    assert (indexed(net), net.search("v", "old")) == (1, ["kept"])


def test_long_descriptions_and_many_names_are_indexed_in_steps(net):
    net.index()
    description = " ".join(f"{n:04}abcdefgh" for n in range(1_200))
    for n in range(10):
        net.community(f"g{n}", "a", description=description)
    assert largest_step(net, "indexing names", "search_communities") <= 2
    net.ImportUsers(rows=[{"user_id": f"u{n}", "display_name": "Ann"} for n in range(1_000)])
    assert largest_step(net, "indexing names", "search_users") <= 256
    assert (indexed(net, "search_communities"), indexed(net, "search_users")) == (10, 1_004)


def test_a_step_that_times_out_gets_smaller(net):
    net.index()
    net.history("a", "p", 200)
    failures = 0

    def time_out_if_large(_connection, _cursor, statement, parameters, _context, is_many):
        if statement.startswith("INSERT INTO search_posts"):
            keys = parameters if is_many else parameters[0]
            if isinstance(keys, list) and len(keys) > 20:
                raise Unavailable("the search database")

    event.listen(net.stores["search"].engine, "before_cursor_execute", time_out_if_large)
    while indexed(net) < 200:
        try:
            net.step("indexing posts")
        except Unavailable:
            failures += 1
            assert failures < 30
    assert failures


def test_a_search_checks_only_so_many_large_posts_for_one_page(net):
    net.post("a", "hit", text="大阪駅")
    # The index proposes these, as they have both pairs of characters.
    net.posts("a", "near", 80, text="大阪の阪駅 " + "filler " * 9_000)
    net.index()
    pages = net.pages("SearchPosts", viewer_id="v", query="大阪駅")
    assert [*map(ids, pages)] == [[], ["hit"]]


def test_a_long_query_is_matched_in_full(net):
    words = [f"w{n}" for n in range(200)]
    net.post("a", "all", text=" ".join(words))
    net.post("a", "all but one", text=" ".join(words[1:]))
    net.index()
    assert net.search("v", " ".join(words)) == ["all"]


def use_folding(patch, version):
    """Stands for another release, whose folding takes `k` for `c`."""
    patch.setattr("search_svc.indexer.FOLDING_VERSION", version)
    patch.setattr("search_svc.words.fold", lambda given: given.lower().replace("k", "c"))


def test_the_index_rebuilds_itself_for_another_folding_and_after_a_rollback(net, monkeypatch):
    plain = net.history("a", "p", 300)
    net.post("a", "kat", text="kat")
    net.users("kim")
    net.index()
    net.restart()
    assert not net.GetIndexStatus().is_rebuilding

    with monkeypatch.context() as patch:
        use_folding(patch, "next")
        assert net.search("v", "cat") == []
        while net.GetIndexStatus().is_rebuilding:
            net.DeletePost(actor_id="a", post_id=plain.pop())
            assert net.search("v", "old", page_size=100) == plain
            net.step("indexing posts")
            net.step("indexing names")
        assert net.search("v", "cat") == ["kat"]
        assert len(net.SearchUsers(viewer_id="v", query="cim").users) == 1
    net.index()
    assert net.search("v", "kat") == ["kat"]


class PausedStep(Thread):
    """A step of indexing that waits just before the write of that name."""

    def __init__(self, net, patch, work_name):
        super().__init__(target=net.step, args=["indexing posts"])
        self._database, self._write = net.stores["search"], net.stores["search"].write
        self._work_name = work_name
        self._paused, self._released = Event(), Event()
        patch.setattr(self._database, "write", self._write_when_released)
        self.start()
        assert self._paused.wait(60)

    async def _write_when_released(self, work, *args):
        if work.__name__ == self._work_name:
            self._paused.set()
            await asyncio.to_thread(self._released.wait, 60)
        return await self._write(work, *args)

    def finish(self):
        self._released.set()
        self.join()


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_slow_replica_doesnt_undo_an_edit(net, serve, monkeypatch):
    net.index()
    net.post("a", "p", text="before")
    slow = PausedStep(serve(), monkeypatch, "commit")
    net.update("UpdatePost", "post", "p", "a", text="after")
    net.index()
    slow.finish()
    assert net.search("v", "after") == ["p"]


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_replica_with_another_folding_doesnt_spoil_the_rebuild(net, serve, monkeypatch):
    net.index()
    net.post("a", "p", text="kat")
    # It has found its own folding stored, and has yet to read the queue.
    old, upgraded = PausedStep(net, monkeypatch, "_commit"), serve()
    with monkeypatch.context() as patch:
        use_folding(patch, "next")
        new = PausedStep(upgraded, monkeypatch, "commit")
    old.finish()
    use_folding(monkeypatch, "next")
    new.finish()
    upgraded.index()
    assert upgraded.search("v", "cat") == ["p"]
