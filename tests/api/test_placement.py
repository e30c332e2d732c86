"""Own posts, and posts that were seen or acted on, in a ranked walk under any ranker."""

import asyncio

import pytest

from circulo.feed.v1 import feed_pb2 as pb
from circulo_core.errors import Unavailable
from circulo_core.runtime.clock import DAY, HOUR, MINUTE
from circulo_core.storage.feedstore.cql_store import CqlFeedStore
from circulo_core.storage.feedstore.sql_store import SqlFeedStore
from tests.client import RANKED, at, ids, refused
from tests.engines import ENGINES
from tests.rankers import ranker, scoring

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


def ranked(net, **fields):
    return net.home("v", order=RANKED, **fields)


def followed_posts(net, count):
    """Posts of ten authors whom v follows, newest first."""
    authors = [f"u{n}" for n in range(10)]
    net.load("ImportFollows", [{"follower_id": "v", "followee_id": a} for a in authors])
    times = [at(net.now() - MINUTE * (n + 1)) for n in range(count)]
    rows = [
        {"post_id": f"p{n}", "author_id": authors[n % 10], "text": "x", "create_time": time}
        for n, time in enumerate(times)
    ]
    net.load("ImportPosts", rows)
    return [row["post_id"] for row in rows]


def test_seen_posts_go_behind_within_the_ranked_part_for_three_days(net):
    posts = followed_posts(net, 210)
    net.MarkSeen(actor_id="v", post_ids=[*posts[:20], "p205", "no such post"])
    net.MarkSeen(actor_id="a", post_ids=posts[20:40])
    assert ranked(net) == posts[20:200] + posts[:20] + posts[200:]
    assert net.home("v") == posts
    assert net.ExplainPost(viewer_id="v", post_id="p0").placement == pb.PLACEMENT_SEEN
    net.clock_offset += 3 * DAY - HOUR
    net.MarkSeen(actor_id="v", post_ids=posts[20:40])
    assert ranked(net)[0] == "p40"
    net.clock_offset += 2 * HOUR
    assert ranked(net)[:21] == [*posts[:20], "p40"]


def test_marking_each_page_changes_no_walk_that_has_begun(net):
    posts, walked = followed_posts(net, 50), []
    for page in net.pages("GetHomeFeed", viewer_id="v", page_size=7):
        walked += ids(page)
        net.MarkSeen(actor_id="v", post_ids=[*ids(page), "p20"])
    assert walked == posts


def test_a_seen_post_never_overtakes_an_unseen_one_to_vary_the_sources(net):
    net.follow("v", "a", "b", "c")
    of_c, of_b, of_a = net.posts("c", "c", 3), net.posts("b", "b", 3), net.posts("a", "a", 9)
    net.MarkSeen(actor_id="v", post_ids=of_c + of_b)
    assert ranked(net, page_size=4) == of_a + of_b[:2] + of_c[:1] + of_b[2:] + of_c[1:]


def test_a_mark_takes_no_lock_and_enters_no_log(net):
    net.MarkSeen(actor_id="v", post_ids=["p"])
    with net.statements() as statements:
        net.MarkSeen(actor_id="v", post_ids=["q"])
    written = [each for each in statements if not each.lstrip().startswith("SELECT")]
    assert all("feed_seen" in each for each in written)


def test_only_a_user_who_exists_marks_and_no_more_than_the_limit(net):
    with refused("NOT_FOUND", "ACTOR_NOT_FOUND"):
        net.MarkSeen(actor_id="nobody", post_ids=["p"])
    with refused("INVALID_ARGUMENT", naming="200"):
        net.MarkSeen(actor_id="v", post_ids=["p"] * 201)


def test_marks_are_erased_with_their_user(net):
    for user in "va":
        net.MarkSeen(actor_id=user, post_ids=["p"])
    net.DeleteUser(user_id="v")
    net.erase()
    assert net.stored("seen") == 1
    net.follow("a", "b")
    net.post("b", "p")
    assert net.ExplainPost(viewer_id="a", post_id="p").placement == pb.PLACEMENT_SEEN


@pytest.mark.parametrize("fault", ["fails", "hangs"])
def test_without_the_marks_a_walk_is_still_ranked_and_whole(serve, monkeypatch, fault):
    async def read_seen(*_):
        await asyncio.sleep(60 if fault == "hangs" else 0)
        raise Unavailable("the feed store")

    monkeypatch.setattr("feed_svc.ranking.ranker.DEADLINE", 2)
    for store in (SqlFeedStore, CqlFeedStore):
        monkeypatch.setattr(store, "read_seen", read_seen)
    net = serve(feed_store_timeout=4)
    posts = followed_posts(net, 5)
    net.MarkSeen(actor_id="v", post_ids=posts[:2])
    page = net.GetHomeFeed(viewer_id="v")
    assert (ids(page), page.order) == (posts, RANKED)


def test_an_own_post_leads_for_ten_minutes_and_then_goes_behind(net):
    posts = followed_posts(net, 3)
    net.react("p0", "a", "b", "c")
    net.post("v", "own", create_time=at(net.now() - 9 * MINUTE))
    net.MarkSeen(actor_id="v", post_ids=["own"])
    assert ranked(net) == ["own", *posts]
    net.clock_offset += MINUTE + 1
    assert ranked(net) == [*posts, "own"]


def test_a_post_that_was_acted_on_goes_behind_until_the_act_is_taken_back(net):
    followed_posts(net, 5)
    net.comment("a", "p3", "of a")
    assert ranked(net)[0] == "p3"
    net.react("p0", "v")
    net.comment("v", "p1", "k")
    net.SetReaction(actor_id="v", post_id="p2", kind="dislike")
    net.SetReaction(actor_id="v", comment_id="of a")
    for _ in ("from the log", "from the tables"):
        assert ranked(net)[:2] == ["p3", "p4"]
        net.restart()
    net.DeleteReaction(actor_id="v", post_id="p0")
    net.DeleteComment(actor_id="v", comment_id="k")
    assert ranked(net)[-1] == "p2"


def test_an_act_still_counts_after_hundreds_of_later_ones(net):
    followed_posts(net, 4)
    net.react("p0", "v")
    net.comment("v", "p1", "first")
    net.clock_offset += MINUTE
    comment = {"post_id": "p2", "author_id": "v", "text": "x", "create_time": at(net.now() - 1)}
    net.load("ImportComments", [comment | {"comment_id": f"k{n}"} for n in range(250)])
    reaction = {"user_id": "v", "post_id": "p2"}
    net.load("ImportReactions", [reaction | {"comment_id": f"k{n}"} for n in range(250)])
    assert ranked(net)[0] == "p3"


def test_the_rules_hold_under_a_users_own_ranker(serve):
    with ranker(scoring(lambda post_id: -len(post_id) * 10 + int(post_id[-1]))) as address:
        net = serve(ranking_target=address)
        followed_posts(net, 4)
        net.post("v", "own0")
        net.MarkSeen(actor_id="v", post_ids=["p3"])
        net.react("p2", "v")
        assert ranked(net) == ["own0", "p1", "p0", "p3", "p2"]
