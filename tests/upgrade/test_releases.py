"""Opens the data that each release wrote with today's code, and expects that release's answers."""

import json
from collections import Counter
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from difflib import unified_diff
from pathlib import Path

import pytest
from sqlalchemy import select

from circulo_cli.commands.migrate import migrate
from circulo_core.runtime.clock import DAY
from circulo_core.runtime.settings import StoreSettings
from interaction_svc import tables
from tests import engines
from tests.client import RANKED
from tests.loop import run
from tests.upgrade import dumps
from tests.upgrade.network import FANS, MONTHS, UNERASED
from tests.upgrade.replay import ServerInThePast, answer, pruned

RELEASES = Path(__file__).with_name("releases")
# By release, the fields whose content has since been changed on purpose.
CHANGED = {
    "a8d9cb5": {
        # A full export now has the reports too.
        "circulo.post.v1.ExportPostsResponse.reports",
        # A large group's count may now include hidden people.
        "circulo.notification.v1.Notification.actor_count",
    },
}


@pytest.fixture(params=sorted(folder.name for folder in RELEASES.iterdir()))
def release(request):
    return RELEASES / request.param


@pytest.fixture
def net(release, engine, tmp_path):
    with ExitStack() as stack:
        url = stack.enter_context(engines.empty_database()) if engine != "sqlite" else ""
        stores = {"data_dir": tmp_path / "data", "database_url": url}
        dumps.load(release / engine, **stores)
        if engine == "cassandra":
            stores |= stack.enter_context(dumps.loaded_keyspace(release / engine))
        run(migrate(StoreSettings(**stores | {"call_timeout": 60})))
        yield stack.enter_context(closing(ServerInThePast(**stores)))


@pytest.fixture
def recorded(release, engine):
    return json.loads((release / engine / "answers.json").read_text("utf-8"))


@pytest.fixture
def check(net, release):
    """Repeats recorded calls, and compares the fields that the release had."""
    known = json.loads((release / "fields.json").read_text())

    def is_known(field):
        names = known.get(field.containing_type.full_name, "").split()
        return field.name in names and field.full_name not in CHANGED.get(release.name, ())

    def lines(value):
        return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False).splitlines()

    def check(calls, when="answer"):
        differences = []
        for call in calls:
            question = call["rpc"], call["request"]
            then = pruned(call["rpc"], call.get(when, call["answer"]), is_known)
            today = answer(net, *question, is_known)
            differences += unified_diff(lines(then), lines(today), str(question), "today")
        assert calls
        assert not differences, "\n".join(differences)

    return check


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_reads_get_the_same_answers_before_and_after_the_jobs(net, recorded, check):
    def tables_to_erase():
        found = net.every_row().items()
        return {name for name, rows in found if any(UNERASED.encode() in row for row in rows)}

    # An index may have to be rebuilt first.
    check([call for call in recorded["reads"] if not call["rpc"].startswith("Search")])
    assert tables_to_erase()

    net.finish_all_jobs()
    check(recorded["reads"], "after_jobs")
    assert tables_to_erase() == set()


def test_old_tokens_work_and_retried_creates_are_recognized(net, recorded, check):
    net.finish_all_jobs()
    check(recorded["tokens"])
    check(recorded["retries"])


def test_old_inboxes_count_whom_they_did(net, recorded):
    net.finish_all_jobs()
    gained = []
    for call in recorded["reads"]:
        if call["rpc"] == "ListNotifications":
            then = call.get("after_jobs", call["answer"]).get("notifications", [])
            today = answer(net, call["rpc"], call["request"]).get("notifications", [])
            rows = zip(then, today, strict=True)
            gained += [new["actor_count"] - old["actor_count"] for old, new in rows]
    # One of the fans is suspended, and may still be counted.
    assert {0} <= set(gained) <= {0, 1}


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_new_writes_join_the_old_data(net):
    # The release's unfinished work is still waiting, so old and new events are consumed together.
    before = net.home("ann")
    net.users("dee", display_name="Dee")
    net.follow("dee", "ann")
    net.community("sew", "dee", "ann", display_name="Sewing circle")
    net.post("dee", "new", community_id="sew", text="More wool")
    net.update("UpdatePost", "post", "scripts", "bob", text="Rewritten")
    net.DeletePost(actor_id="bob", post_id="edited")
    net.RemoveFollower(actor_id="pia", user_id="ann")
    net.ApproveFollower(actor_id="pia", user_id="bob")
    net.ApproveMember(actor_id="bob", community_id="den", user_id="cy")
    net.react("hello", "dee")
    net.DeleteReaction(actor_id="fan0", post_id="hello")
    net.comment("dee", "hello", "reply", "leaf")
    net.DeleteUser(user_id="fan3")
    net.finish_all_jobs()

    home = ["new", *(post_id for post_id in before if post_id not in ("edited", "by-pia"))]
    assert net.home("ann") == home
    assert sorted(net.home("ann", RANKED)) == sorted(home)
    assert "by-pia" in net.home("bob")
    assert "secret" in net.home("cy")
    assert not net.VerifyFeeds(user_ids=["ann", "bob", "cy"]).differences
    assert net.item("ann", "hello").reaction_count == len(FANS)
    assert [item.comment.comment_id for item in net.thread("ann", "hello", "leaf")] == ["reply"]
    reply, likes, follows = net.inbox("ann")[:3]
    assert reply.comment.comment_id == "reply"
    assert [group.actors[0].user_id for group in (likes, follows)] == ["dee", "dee"]
    assert likes.actor_count > 10
    assert sorted(net.search("ann", "wool")) == ["hello", "new", "undelivered"]
    assert (net.search("ann", "rewritten"), net.search("ann", "привет")) == (["scripts"], [])
    circles = net.SearchCommunities(viewer_id="ann", query="circle").communities
    assert {each.community_id for each in circles} == {"knit", "sew"}


def test_old_reports_and_appeals_can_be_resolved(net):
    def queue():
        return net.rows("ListReports", "reports", viewer_id="bob", community_id="knit")

    def resolve(report):
        net.ResolveReport(
            actor_id="bob", report_id=report.report_id, state="REPORT_STATE_DISMISSED"
        )

    net.CreateReport(actor_id="fan4", post_id="pattern", reason="Me too")
    net.CreateAppeal(actor_id="cy", comment_id="rude", reason="Sorry")
    assert len(queue()) == 6
    while reports := queue():
        resolve(min(reports, key=lambda report: report.create_time.seconds))
    net.RestorePost(actor_id="bob", post_id="removed")
    net.UnbanMember(actor_id="bob", community_id="knit", user_id="troll")
    net.UnsuspendUser(user_id="spammer")
    net.finish_all_jobs()

    (from_outbox,) = net.ListRemovals(viewer_id="bob").removals
    assert (from_outbox.comment_id, from_outbox.reason) == ("ruder", "Ruder")
    assert {"removed", "by-spammer"} <= set(net.home("ann"))
    assert net.JoinCommunity(actor_id="troll", community_id="knit").state == 1


def test_posts_of_any_date_find_a_place_among_the_old_months(net, engine):
    if engine == "postgresql":
        partitions = "SELECT count(*) FROM pg_inherits WHERE inhparent = 'post_bodies'::regclass"
        assert engines.psql(net.settings.database_url, partitions)[0][0] <= 3

    dates = {f"old{month.month}": month.timestamp() for month in MONTHS}
    for year, month in [(1999, 1), (2022, 5), (2025, 3), (2025, 7), (2026, 5)]:
        date = datetime(year, month, 9, tzinfo=UTC)
        dates[net.post("named", f"{date:%Y-%m}", create_time=date).post_id] = date.timestamp()
    for days in (0, 30, 365):
        net.clock_offset += days * DAY
        dates[net.post("named", f"after{days}").post_id] = net.now()

    newest_first = sorted(dates, key=dates.get, reverse=True)
    assert net.walk("GetProfileFeed", viewer_id="cy", user_id="named") == newest_first


def test_the_released_index_serves_while_it_is_rebuilt(net):
    assert net.GetIndexStatus().is_rebuilding
    assert net.search("ann", "привет") == ["scripts"]
    net.finish_all_jobs()
    assert not net.GetIndexStatus().is_rebuilding
    assert (net.search("ann", "c#"), net.search("ann", "c")) == (["scripts"], [])


def test_who_engaged_before_the_upgrade_is_counted(net):
    def stored(table):
        return net.sql("interaction", lambda connection: connection.execute(select(table)).all())

    assert {(row.kind, row.reactions) for row in stored(tables.kind_counts)} == {
        ("❤️", 1),
        ("laugh", 1),
    }
    net.finish_all_jobs()
    acts = [(r.ref, r.user_id, "reaction") for r in stored(tables.reactions) if r.kind and r.traits]
    acts += [
        (f"p:{c.post_id}", c.author_id, "comment")
        for c in stored(tables.comments)
        if c.traits and not c.removed_by
    ]
    expected = Counter(ref for ref, _, _ in set(acts) if ref.startswith("p:"))
    counted = {row.ref: row for row in stored(tables.counts) if row.participants}
    assert {ref: row.participants for ref, row in counted.items()} == expected
    assert expected["p:hello"] > len(FANS)
    newest = max(r.micros for r in stored(tables.reactions) if r.ref == "p:hello")
    assert counted["p:hello"].active_seconds == newest // 10**6
