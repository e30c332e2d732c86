"""The columns only mask and rank, so a collision or a race in them must never change a feed."""

from threading import Event

import pytest

from feed_svc.caches.interactions import Interactions
from feed_svc.caches.recent_posts import RecentPosts
from interaction_svc.tables import counts
from post_svc.tables import bodies
from tests.client import RANKED, at, ids
from tests.model.rewriting import rewrite
from tests.pausing import pausing

pytestmark = pytest.mark.usefixtures("patient")


def test_muting_someone_hides_no_post_of_an_author_with_the_same_checksum(net):
    net.users("plumless", "buckeroo")
    net.follow("v", "plumless", "buckeroo", "a")
    for author in ("a", "plumless", "buckeroo"):
        net.post(author, author)
    net.Mute(actor_id="v", user_id="plumless")
    assert net.home("v", RANKED) == ["a", "buckeroo"]


@pytest.mark.parametrize("summary", [None, b"of another size"])
def test_posts_without_a_stored_summary_are_filtered_and_ranked_alike(net, summary):
    net.post("v", "tagged", tags=["x"], text="x" * 20_000)
    net.posts("v", "p", 2)
    net.react("p0", "a")
    net.sql("post", lambda connection: connection.execute(bodies.update(), {"summary": summary}))
    net.restart()
    net.finish("loading recent posts")
    assert net.GetFeedStatus().recent_posts == 3
    assert net.home("v", RANKED) == ["p0", "p1", "tagged"]
    assert net.home("v", filter={"tags": ["X"]}) == ["tagged"]


def test_the_columns_fill_up_to_their_size_and_then_follow_the_log(serve, monkeypatch):
    monkeypatch.setattr("feed_svc.caches.recent_posts.STEP_POSTS", 4)
    net = serve(recent_posts=10)
    net.users("v")
    old = net.posts("v", "old", 15)
    net.restart()
    assert net.GetFeedStatus().is_loading_recent_posts
    net.finish("loading recent posts")
    new = net.posts("v", "new", 3)
    status = net.GetFeedStatus()
    assert (status.recent_posts, status.is_loading_recent_posts) == (10, False)
    assert net.home("v", RANKED) == new + old


@pytest.mark.parametrize("is_backdated", [False, True])
@pytest.mark.parametrize("has_counted_new_posts", [False, True])
def test_a_post_that_is_created_again_after_a_restore_has_its_reactions(
    net, is_backdated, has_counted_new_posts
):
    net.sql(
        "interaction",
        lambda connection: connection.execute(counts.insert().values(("p:p", 3, 0, 3, 0))),
    )
    net.finish("loading recent posts")
    net.home("v")
    net.post("v", "p", create_time=at(net.now() - 0.001) if is_backdated else None)
    net.post("v", "newer")
    if has_counted_new_posts:
        net.GetFeedStatus()
        net.finish("loading recent posts")
    assert net.home("v", RANKED) == ["p", "newer"]
    assert net.item("v", "p").reaction_count == 3


def test_a_count_that_is_read_before_its_post_is_not_lost(net):
    def post_and_react():
        assert has_read_posts.wait(60)
        net.post("a", "new")
        net.react("new", "a")

    has_read_posts = Event()
    net.post("a", "p")
    net.home("a")
    with (
        pausing(net, "post.ReadLog", after=has_read_posts.set),
        pausing(net, "interaction.ReadLog", before=post_and_react),
    ):
        assert ids(net.GetHomeFeed(viewer_id="a")) == ["p"]
    assert net.item("a", "new").reaction_count == 1


def a_post_is_edited_while_its_summary_loads(net):
    def edit():
        net.update("UpdatePost", "post", "p", "a", tags=["new"])
        net.GetFeedStatus()

    with pausing(net, "post.LoadSummaries", after=edit):
        net.home("a", filter={"tags": ["new"]})
    return net.home("a", filter={"tags": ["new"]}) == ["p"]


def a_reaction_overtakes_the_load_of_its_count(net):
    def react():
        net.react("p", "a")
        net.BatchGetFeedItems(viewer_id="a", post_ids=["p"])

    with pausing(net, "interaction.GetTallies", after=react):
        net.item("a", "p")
    return net.item("a", "p").reaction_count == 1


# Each race, and the arguments of `rewrite` that take out the rule which handles it.
RACES = {
    a_post_is_edited_while_its_summary_loads: (RecentPosts, "_unchanged", "if changed", "if False"),
    a_reaction_overtakes_the_load_of_its_count: (
        Interactions,
        "load_counts",
        "if overtaken",
        "if False",
    ),
}


@pytest.mark.parametrize("has_its_rule", [True, False])
@pytest.mark.parametrize("race", RACES)
def test_a_race_ends_right_only_with_its_rule(serve, monkeypatch, race, has_its_rule):
    if not has_its_rule:
        rewrite(monkeypatch, *RACES[race])
    net = serve()
    net.users("a")
    net.post("a", "p", tags=["old"])
    net.restart()
    net.settle()
    assert race(net) == has_its_rule
