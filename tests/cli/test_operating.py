import json

import pytest

from dev.daemon import free_port
from tests.api.test_public_data import import_all
from tests.client import wait_for
from tests.processes import circulo, one_line_failure

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture
def command(net):
    return lambda *arguments: circulo(*arguments, "--target", net.address)


def test_explain_verify_and_status_lead_to_a_lost_entry(net, command):
    net.follow("v", "a")
    net.home("v")
    net.post("a", "p")
    net.settle()
    assert "pushed to their stored feed" in (explained := command("explain", "v", "p").stdout)
    assert "recency" in explained
    assert [command(name).returncode for name in ("verify", "status")] == [0, 0]

    net.lose_entries("v")
    verified, explained = command("verify", "--all"), command("explain", "v", "p")
    net.feed_policy(shadow_percent=100)
    net.home("v")
    net.finish("shadow reads")
    status = command("status")
    assert (verified.returncode, status.returncode) == (1, 1)
    assert "v: missing: p\nCompared 1 of 4 feeds" in verified.stdout
    assert [line.split()[1] for line in status.stdout.splitlines() if "WRONG" in line] == ["shadow"]
    assert "ResetFeeds" in explained.stdout


def test_verify_samples_stored_feeds_and_says_when_there_are_none(net, command):
    assert command("verify").stdout.endswith("Nothing was checked\n")
    assert "not both" in one_line_failure(command("verify", "v", "--all"))
    net.post("v", "p")
    net.settle()
    net.home("v")
    assert json.loads(command("verify", "--sample", 1, "--json").stdout)["compared"] == 1


def test_status_names_what_is_away_or_behind(net, command):
    net.policy(paused=True)
    net.post("a", "p")
    net.clock_offset += 60
    result = command("status", "--json", "--search-target", f"127.0.0.1:{free_port()}")
    wrong = [line["part"] for line in json.loads(result.stdout)["lines"] if not line["is_well"]]
    assert (result.returncode, wrong) == (1, ["search", "delivery", "policy"])


def test_status_names_a_job_that_makes_no_progress(serve, monkeypatch):
    monkeypatch.setattr("circulo_core.runtime.jobs.STUCK_SECONDS", 3)
    net = serve(run_jobs=True)
    with net.without_tables("interaction", "interaction_tombstones"):
        wait_for(lambda: not net.health("job/interaction erasure"))
        result = circulo("status", "--target", net.address)
    assert (result.returncode, net.health()) == (1, True)
    assert "interaction erasure is stuck" in result.stdout
    wait_for(lambda: net.health("job/interaction erasure"))


@pytest.mark.long
def test_verify_against_another_systems_feeds(net, command, shared_data):
    folder = shared_data / "ldbc-friends"
    import_all(net, folder, "users", "follows", "posts")
    against = ("verify", "--against", folder / "expected.csv", "--until", "2010-10-16T00:00:00Z")
    result = command(*against, "--without-own", "--all")
    assert (result.returncode, result.stdout[:25]) == (0, "Compared 226 of 226 feeds")
    assert command(*against).returncode == 1


def test_verify_lists_differences_by_kind(net, command, tmp_path):
    net.posts("v", "p", 4)
    (tmp_path / "feeds").write_text("Rank;Viewer ID;Post ID\n4;v;gone\n1;v;p1\n2;v;p3\n3;v;p2\n")
    report = json.loads(command("verify", "--against", tmp_path / "feeds", "--json").stdout)
    kinds = {
        "missing_post_ids": ["gone"],
        "extra_post_ids": ["p0"],
        "out_of_order_post_ids": ["p1"],
    }
    assert report["differences"] == [{"user_id": "v", **kinds}]


def test_verify_reads_a_saved_sheet_and_says_what_it_left_out(net, command, tmp_path):
    net.posts("v", "p", 2)
    rows = "viewer_id\tpost_id\trank\tseen\nv\tp0\t2.0\tno\nv\tp1\t1.0\tno\n"
    (tmp_path / "feeds").write_text(rows, "utf-16")
    result = command("verify", "--against", tmp_path / "feeds", "--encoding", "utf-16")
    assert result.stdout == "Compared 1 of 1 feeds, to a depth of 2\nNone differs\n"
    assert "left out the columns seen" in result.stderr


def test_a_refused_policy_changes_nothing(net, command):
    refusal = command("policy", "--adaptive", "--variant", "a=60", "--variant", "b=60")
    assert "over 100 percent" in one_line_failure(refusal)
    assert not net.GetPolicy().policy.adaptive


def test_policy_reaches_feed_without_fan_out(net, command):
    variants = ("--variant", "fresh=10,recency=0.8", "--variant", "plain=5%,chronological")
    nowhere = ("--fanout-target", f"127.0.0.1:{free_port()}")
    shown = command("policy", "--materialized-percent", 0, *variants, *nowhere).stdout
    assert "0% of users" in shown
    assert "Variant: fresh=10,recency=0.8\nVariant: plain=5,chronological" in shown
    assert "NAME=PERCENT" in one_line_failure(command("policy", "--variant", "x=1,speed=2"))
    assert json.loads(command("policy", "--no-variants", "--json").stdout)["variants"] == []


def test_plan_from_a_server_counts_its_audiences_and_writes(net, command):
    for user_id in "vbc":
        net.follow(user_id, "a")
    net.home("v"), net.home("b")
    net.posts("a", "p", 5)
    net.clock_offset += 43_200
    plan = json.loads(command("plan", "--json").stdout)
    assert (
        plan["audiences"]["p50"],
        plan["audiences"]["max"],
        plan["sources_per_reader"]["max"],
    ) == (0, 3, 1)
    pulled, pushed = plan["thresholds"][:2]
    assert (pulled["writes_a_day"], pushed["writes_a_day"]) == pytest.approx((10, 20), 0.01)
    assert (pulled["pulls_an_open"], pushed["pulls_an_open"]) == (0.75, 0)


def test_plan_counts_readers_where_fan_out_does(net, command):
    net.load("ImportFollows", [{"follower_id": f"u{n}", "followee_id": "a"} for n in range(50)])
    net.home("u1"), net.home("u2")
    net.post("a", "p")
    net.clock_offset += 86_400
    writes = []
    for adaptive in (False, True):
        net.policy(adaptive=adaptive)
        at_thirty = json.loads(command("plan", "--json").stdout)["thresholds"][1]
        writes.append(at_thirty["writes_a_day"])
    assert writes == pytest.approx([1, 2], 0.01)


def test_plan_counts_the_pulls_of_busy_sources():
    figures = "--users", 1_000, "--posts-a-day", 100_000, "--median-audience", 10
    lowest, *_, highest = json.loads(circulo("plan", *figures, "--json").stdout)["thresholds"]
    assert highest["pulls_an_open"] == pytest.approx(lowest["pulls_an_open"])
    assert highest["pulls_an_open"] > 10


def test_plan_from_assumed_figures_pulls_more_when_posts_outnumber_opens():
    def recommended(posts):
        shown = circulo("plan", "--users", 24_000_000, "--posts-a-day", posts).stdout
        assert "Audiences: p50 84," in shown
        return int(shown.split()[-1])

    assert recommended(10**10) < recommended(10**7)
