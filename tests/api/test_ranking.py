import asyncio
import subprocess
import sys
from math import exp, log1p, nan
from pathlib import Path
from threading import Event

import grpc
import pytest

from circulo.feed.v1.feed_pb2 import DEGRADATION_RANKING
from circulo.ranking.v1.ranking_pb2 import RankResponse
from circulo_core.runtime.clock import DAY
from interaction_svc.servicer import InteractionInternalServicer
from tests.client import CHRONOLOGICAL, RANKED, at, ids, refused
from tests.rankers import ranker, scoring

CANDIDATE = {
    "post_ids": ["p"],
    "author_ids": ["a"],
    "source_ids": ["u:a"],
    "age_hours": [12],
    "reaction_counts": [4],
    "comment_counts": [2],
    "author_affinities": [0.5],
    "content_preferences": [0.25],
}


def test_the_built_in_score(net):
    (score,) = net.Rank(viewers=[CANDIDATE]).viewers[0].scores
    engagement = log1p(4 + 3 * 2) / log1p(10_000)
    assert score == pytest.approx(0.4 * exp(-0.5) + 0.3 * engagement + 0.2 * 0.5 + 0.1 * 0.25)
    with refused("INVALID_ARGUMENT", naming="viewers[0].age_hours"):
        net.Rank(viewers=[{**CANDIDATE, "age_hours": []}])


def test_weights_are_settings_and_terms_stop_at_1(serve):
    net = serve(recency_weight=0, engagement_weight=2, affinity_weight=0, preference_weight=0)
    assert net.Rank(viewers=[{**CANDIDATE, "reaction_counts": [10**9]}]).viewers[0].scores == [2]


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize("recency", [10**9, 1e300])
def test_a_huge_weight_still_ranks(net, recency):
    hour_ago = at(net.now() - 3600)
    posts = [{"post_id": name, "author_id": "v", "text": "t"} for name in ("liked", "plain")]
    net.load("ImportPosts", [post | {"create_time": hour_ago} for post in posts])
    net.react("liked", "a")
    weights = {"recency": recency, "engagement": recency / 10**9}
    net.feed_policy(variants=[{"name": "x", "percent": 100, "weights": weights}])
    page = net.GetHomeFeed(viewer_id="v", order=RANKED)
    assert (ids(page), page.degradations) == (["liked", "plain"], [])


@pytest.mark.usefixtures("patient")
def test_a_users_own_ranker_gets_ids_and_decides_the_order(serve):
    requests = []

    def oldest_first(request, context):
        requests.append(request)
        return scoring(lambda post_id: -int(post_id))(request, context)

    with ranker(oldest_first) as address:
        net = serve(ranking_target=address)
        net.users("v", "a", "b")
        net.follow("v", "b")
        net.community("g", "a", "v")
        net.post("b", "1", create_time=at(net.now() - 7200))
        net.post("a", "2", community_id="g")
        net.post("a", "3", visibility="VISIBILITY_FOLLOWERS")
        page = net.GetHomeFeed(viewer_id="v")
    assert (ids(page), page.order, page.degradations) == (["1", "2"], RANKED, [])
    ((seen,),) = (request.viewers for request in requests)
    assert (seen.viewer_id, seen.post_ids, seen.author_ids) == ("v", ["2", "1"], ["a", "b"])
    assert (seen.source_ids, round(seen.age_hours[1])) == (["c:g", "u:b"], 2)
    assert seen.features["recency"].values == pytest.approx([1, exp(-2 / 24)], abs=0.01)


def assert_whole_chronological_and_flagged(net):
    net.users("v")
    expected = net.posts("v", "p", 5)
    pages = list(net.pages("GetHomeFeed", viewer_id="v", page_size=2))
    assert [post_id for page in pages for post_id in ids(page)] == expected
    assert [(p.order, p.degradations) for p in pages] == [
        (CHRONOLOGICAL, [DEGRADATION_RANKING])
    ] * 3


def test_a_ranker_that_hangs_is_left_at_its_deadline(serve):
    released, deadlines = Event(), []

    def hang(_request, context):
        deadlines.append(context.time_remaining())
        released.wait()

    with ranker(hang) as address:
        try:
            assert_whole_chronological_and_flagged(serve(ranking_target=address))
        finally:
            released.set()
    assert all(seconds < 0.13 for seconds in deadlines)


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize(
    "rank",
    [
        lambda _, context: context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no"),
        lambda *_: b"\xff not protobuf",
        lambda *_: b"",
        lambda *_: RankResponse(viewers=[{"scores": [1]}]).SerializeToString(),
        scoring(lambda _: nan),
    ],
    ids=["error", "garbage", "no viewers", "too few scores", "NaN"],
)
def test_a_ranker_that_answers_wrongly_is_ignored(serve, rank):
    with ranker(rank) as address:
        assert_whole_chronological_and_flagged(serve(ranking_target=address))


def test_a_ranker_that_is_not_there_is_ignored(serve):
    with ranker(None) as address:
        pass
    assert_whole_chronological_and_flagged(serve(ranking_target=address))


def test_one_source_takes_at_most_half_a_page_while_others_have_posts(net):
    net.follow("v", "a", "b")
    of_a, of_b = net.posts("a", "a", 7), net.posts("b", "b", 20)
    first, second, *_ = net.pages("GetHomeFeed", viewer_id="v", page_size=10)
    assert (ids(first), ids(second)) == (of_b[:5] + of_a[:5], of_b[5:13] + of_a[5:])


def signals_of(net, requests):
    net.GetHomeFeed(viewer_id="v")
    (seen,) = requests.pop().viewers
    names = ("reaction_counts", "comment_counts", "author_affinities", "content_preferences")
    return {id_: tuple(getattr(seen, n)[i] for n in names) for i, id_ in enumerate(seen.post_ids)}


@pytest.mark.usefixtures("patient")
def test_signals_are_learned_from_the_viewers_acts_and_decay(serve):
    requests = []
    with ranker(lambda r, context: requests.append(r) or scoring(len)(r, context)) as address:
        net = serve(ranking_target=address)
        net.users("v", "a", "b")
        net.follow("v", "a", "b")
        video = [{"kind": "MEDIA_KIND_VIDEO", "url": "u"}]
        net.post("a", "liked", tags=["Cats"], media=video)
        net.post("a", "same author")
        net.post("b", "same tag", tags=["cats"])
        net.post("b", "same media", media=video)
        net.post("v", "own")
        net.react("liked", "v", "b")
        net.comment("v", "liked", "k")
        net.react("own", "v")
        expected = {
            "liked": (2, 1, 3 / 8, 3 / 8),
            "same author": (0, 0, 3 / 8, 0),
            "same tag": (0, 0, 0, 3 / 16),
            "same media": (0, 0, 0, 3 / 16),
            "own": (1, 0, 0, 0),
        }
        assert signals_of(net, requests) == {k: pytest.approx(v, 1e-2) for k, v in expected.items()}
        net.clock_offset += 14 * DAY
        assert signals_of(net, requests)["same author"][2] == pytest.approx(1.5 / 6.5, 1e-2)
        net.DeleteReaction(actor_id="v", post_id="liked")
        net.DeleteComment(actor_id="v", comment_id="k")
        assert signals_of(net, requests)["liked"] == (1, 0, 0, 0)


def test_without_signals_in_time_a_page_is_ranked_on_what_is_known(serve, monkeypatch):
    is_slow, read_log = Event(), InteractionInternalServicer.ReadLog

    async def sometimes_late(self, request):
        if is_slow.is_set():
            await asyncio.sleep(3)
        return await read_log(self, request)

    monkeypatch.setattr(InteractionInternalServicer, "ReadLog", sometimes_late)
    monkeypatch.setattr("feed_svc.ranking.ranker.DEADLINE", 2)
    net = serve()
    net.users("v", "a")
    net.posts("v", "p", 3)
    net.react("p0", "a")
    assert ids(net.GetHomeFeed(viewer_id="v")) == ["p0", "p2", "p1"]
    is_slow.set()
    net.react("p1", "a", "v")
    page = net.GetHomeFeed(viewer_id="v")
    assert (ids(page), page.order) == (["p0", "p2", "p1"], RANKED)


@pytest.mark.usefixtures("patient")
def test_the_example_ranker_puts_a_conversation_first(serve):
    command = [
        sys.executable,
        Path(__file__).parents[2] / "examples/custom_ranker.py",
        "127.0.0.1:0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        try:
            net = serve(ranking_target=f"127.0.0.1:{example.stdout.readline().split()[-1]}")
            net.users("v", "a")
            net.posts("v", "p", 3)
            net.comment("a", "p0", "k")
            net.react("p1", "v", "a")
            page = net.GetHomeFeed(viewer_id="v")
        finally:
            example.kill()
    assert (ids(page), page.order) == (["p0", "p2", "p1"], RANKED)
