"""Faults that other feed systems have shipped."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.protobuf.json_format import MessageToJson
from redis import Redis

from circulo_core.clock import DAY
from tests.client import CHRONOLOGICAL, RANKED, at, ids, refused
from tests.engines import ENGINES, SQL_ENGINES
from tests.rankers import ranker, scoring


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


def test_someone_back_after_a_long_absence_gets_the_whole_feed(net):
    net.follow("v", "a")
    of_b = net.posts("b", "b", 2)
    net.home("v")
    net.clock_offset += 4 * DAY
    of_a = net.posts("a", "a", 5)
    net.settle()
    assert net.stored("entries") == 0
    net.follow("v", "b")
    assert net.home("v") == of_a + of_b


@pytest.mark.parametrize("emptied", [False, True])
def test_a_restored_or_emptied_feed_store_loses_nothing(net, emptied):
    net.follow("v", "a")
    net.home("v")
    first = net.posts("a", "first", 3)
    net.settle()
    backup = net.copy_feed_store()
    second = net.posts("a", "second", 3)
    net.settle()
    net.restore_feed_store({} if emptied else backup)
    last = net.posts("a", "last", 1)
    if not emptied:
        net.ResetFeeds()
    assert net.home("v") == last + second + first
    net.settle()
    assert net.home("v") == last + second + first


def test_switching_delivery_leaves_no_hole(net):
    net.follow("v", "a")
    net.home("v")
    expected = []
    for name, threshold in (("pushed", 10), ("pulled", 1), ("again", 10)):
        net.policy(push_threshold=threshold)
        expected = net.posts("a", name, 4) + expected
        net.settle()
    assert (net.stored("entries"), net.stored("marks")) == (8, 1)
    assert net.home("v", page_size=5) == expected


def test_the_stored_cap_is_not_the_end(net):
    net.follow("v", "a")
    net.home("v")
    expected = net.posts("a", "p", 650)
    net.settle()
    assert net.home("v") == expected
    net.ResetFeeds()
    assert net.home("v") == expected


def test_scores_that_move_between_pages_repeat_and_lose_nothing(serve, monkeypatch):
    monkeypatch.setattr("feed_svc.ranker.DEADLINE", 30)
    boosted = []
    with ranker(scoring(lambda post_id: float(post_id in boosted))) as address:
        net = serve(ranking_target=address)
        net.users("v")
        everything = net.posts("v", "p", 30)
        first = net.GetHomeFeed(viewer_id="v", page_size=10)
        boosted += [everything[9], everything[24]]
        rest = net.home("v", RANKED, 10, page_token=first.next_page_token)
        assert ids(first) + rest == everything
        assert net.home("v", RANKED)[:2] == boosted


def test_equal_timestamps_page_in_one_order(net):
    net.follow("v", "a")
    expected = net.posts("a", "p", 5, create_time=at(1e9))
    for _ in range(2):
        assert net.home("v", page_size=2) == expected
        assert net.walk("GetProfileFeed", viewer_id="v", user_id="a", page_size=2) == expected
        net.restart()


def test_a_slow_commit_is_not_missed_by_polling(net):
    net.follow("v", "a")
    token = net.GetHomeFeed(viewer_id="v").since_token
    with ThreadPoolExecutor(2) as pool, net.holding_commit() as held:
        slow = pool.submit(net.post, "a", "p1")
        assert held.wait(30)
        quick = pool.submit(net.post, "a", "p2")
        during = net.GetHomeFeed(viewer_id="v", since_token=token)
    slow.result(), quick.result()
    after = net.GetHomeFeed(viewer_id="v", since_token=during.since_token)
    assert (ids(during), ids(after)) == ([], ["p2", "p1"])
    assert ids(net.GetHomeFeed(viewer_id="v", since_token=after.since_token)) == []


@pytest.mark.parametrize("order", [RANKED, CHRONOLOGICAL])
def test_a_page_filtered_to_nothing_is_refilled(net, order):
    net.follow("v", "a", "b")
    of_a = net.posts("a", "a", 3)
    net.posts("b", "b", 200)
    net.Mute(actor_id="v", user_id="b")
    page = net.GetHomeFeed(viewer_id="v", order=order, page_size=20)
    assert (ids(page), page.next_page_token) == (of_a, "")


def test_a_closed_community_does_not_leak_through_a_profile(net):
    net.community("g", "a", is_closed=True)
    net.post("a", "secret", community_id="g")
    assert net.walk("GetProfileFeed", viewer_id="v", user_id="a") == []
    assert net.walk("GetProfileFeed", viewer_id="a", user_id="a") == ["secret"]
    assert not net.ListUserCommunities(viewer_id="v", user_id="a").communities


@pytest.mark.parametrize("order", [RANKED, CHRONOLOGICAL])
def test_following_nobody_shows_nobody(net, order):
    net.post("a", "p")
    page = net.GetHomeFeed(viewer_id="v", order=order)
    assert (ids(page), page.next_page_token, page.order) == ([], "", order)


def test_follow_and_unfollow_take_effect_while_fan_out_is_paused(net):
    expected = net.posts("a", "p", 3)
    net.home("v")
    net.policy(paused=True)
    net.follow("v", "a")
    assert net.home("v") == expected
    net.Unfollow(actor_id="v", user_id="a")
    assert net.home("v") == []


def test_a_deleted_post_is_not_delivered_late(net):
    net.follow("v", "a")
    net.home("v")
    net.policy(paused=True)
    net.post("a", "p")
    net.DeletePost(actor_id="a", post_id="p")
    net.policy(paused=False)
    net.settle()
    assert net.home("v") == net.walk("GetProfileFeed", viewer_id="v", user_id="a") == []


def test_a_retry_posts_once(net):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: net.post("a", "p"), range(8)))
    if net.settings.redis_url:
        with Redis.from_url(net.settings.redis_url) as redis:
            redis.flushdb()
    net.restart()
    assert answers == [net.post("a", "p")] * 8
    assert net.home("a") == ["p"]


def test_one_community_does_not_drown_the_rest(net):
    net.follow("v", "a")
    net.community("g", "b", "v")
    net.post("a", "quiet")
    loud = net.posts("b", "loud", 1000, community_id="g")
    net.settle()
    assert "quiet" in ids(net.GetHomeFeed(viewer_id="v"))
    assert net.home("v") == [*loud, "quiet"]
    assert sorted(net.home("v", RANKED)) == sorted([*loud, "quiet"])


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_queries_do_not_grow_with_follows(net):
    counts = {}
    for size in (10, 5000):
        viewer, authors = f"v{size}", [f"u{size}-{n}" for n in range(size)]
        net.load("ImportFollows", [{"follower_id": viewer, "followee_id": a} for a in authors])
        posts = [
            {"post_id": f"{a}/{n}", "author_id": a, "text": "x", "create_time": at(1e9 + n)}
            for a in authors
            for n in range(max(300 // size, 1))
        ]
        net.load("ImportPosts", posts)
        net.settle()
        for state in ("cold", "warm"):
            with net.statements() as statements:
                assert len(net.GetHomeFeed(viewer_id=viewer, order=CHRONOLOGICAL).items) == 20
            counts[size, state] = len(statements)
    assert counts[10, "cold"] == counts[5000, "cold"]
    assert counts[10, "warm"] == counts[5000, "warm"] == 3


@pytest.mark.parametrize("engine", SQL_ENGINES)
@pytest.mark.parametrize("strangers_posts", [10_000, pytest.param(100_000, marks=pytest.mark.long)])
def test_a_quiet_feed_costs_the_same_however_much_strangers_write(net, strangers_posts):
    net.follow("v", "a")

    def cost_of_cold_and_warm_open():
        net.ResetFeeds()
        net.settle()
        with net.rows_examined() as meter:
            assert net.home("v") == net.home("v", RANKED) == []
        return meter()

    net.history("b", "few", 1000)
    net.home("v")
    before = cost_of_cold_and_warm_open()
    net.history("b", "many", strangers_posts)
    assert 0 < cost_of_cold_and_warm_open() <= before * 1.2


def test_ids_and_keys_above_2_to_the_53_are_not_rounded(net):
    big = [str(2**53 + n) for n in range(1, 6)]
    net.users(big[0])
    net.home(big[0])
    for post_id in big:
        net.post(big[0], post_id, create_time=at(1.7e9))
    net.settle()
    pages = net.pages("GetHomeFeed", viewer_id=big[0], page_size=1, order=CHRONOLOGICAL)
    posts = [json.loads(MessageToJson(page))["items"][0]["post"] for page in pages]
    assert [(p["postId"], p["authorId"]) for p in posts] == [(id_, big[0]) for id_ in big[::-1]]
    with refused("INVALID_ARGUMENT", naming="post.custom"):
        net.post("a", "p", custom={"id": 2**53})
