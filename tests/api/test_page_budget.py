"""What a page may load and ask. The benchmark's figures rest on these counts."""

import re
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from feed_svc.caches.content import FeedPost
from interaction_svc import tables
from tests.client import CHRONOLOGICAL, RANKED, at, ids

pytestmark = pytest.mark.usefixtures("patient")
LOGS = {"post_log_head", "graph_log_head", "interaction_log_head"}
SEEN = {"feed_seen"}


@pytest.fixture(params=[False, True], ids=["one process", "mesh"])
def is_mesh(request):
    return request.param


@pytest.fixture
def network(net):
    """v follows 30 people, who have 300 posts in and out of a community."""
    authors = [f"u{n}" for n in range(30)]
    net.load("ImportFollows", [{"follower_id": "v", "followee_id": a} for a in authors])
    net.community("g", "a", "v")
    rows = [
        {"post_id": f"p{n}", "author_id": authors[n % 30], "text": "x", "create_time": at(1e9 + n)}
        | {"community_id": "g" * (n % 7 == 0), "tags": ["rare"] * (n % 100 == 0)}
        for n in range(300)
    ]
    net.load("ImportPosts", rows)
    net.react("p150", "a", "b")
    net.react("p299", "v")
    net.DeletePost(actor_id="u28", post_id="p298")
    net.settle()
    return net


@contextmanager
def posts_loaded():
    with patch.object(FeedPost, "of", wraps=FeedPost.of) as parse:
        yield lambda: parse.call_count


def tables_read(statements):
    return Counter(
        re.search(r"FROM (?!unnest|json_)(\w+)", statement)[1] for statement in statements
    )


@pytest.mark.parametrize(
    ("rpc", "fields"),
    [
        ("GetHomeFeed", {"order": RANKED}),
        ("GetHomeFeed", {"order": CHRONOLOGICAL}),
        ("GetCommunityFeed", {"community_id": "g"}),
        ("GetProfileFeed", {"user_id": "u29"}),
    ],
)
def test_a_warm_page_loads_no_post_and_reads_only_the_logs_and_seen_marks(network, rpc, fields):
    def counts():
        page = getattr(network, rpc)(viewer_id="v", **fields)
        return {i.post.post_id: (i.reaction_count, i.viewer_reaction) for i in page.items}

    network.walk(rpc, viewer_id="v", **fields)
    # In a ranked feed, the viewer's reaction would move another's post off the page.
    network.post("v", "own")
    network.finish("loading recent posts")
    post_id, (reactions, _) = [*counts().items()][0 if fields.get("order") else 1]
    network.react(post_id, "c", "v")
    with posts_loaded() as loaded, network.statements() as statements:
        assert counts()[post_id] == (reactions + 2, "like")
    read = LOGS | SEEN if fields.get("order") == RANKED else LOGS
    assert (loaded(), tables_read(statements)) == (0, dict.fromkeys(read, 1))


def test_new_posts_are_counted_in_the_background(network):
    network.finish("loading recent posts")
    network.GetHomeFeed(viewer_id="v")
    network.posts("u0", "new", 3)
    network.GetFeedStatus()
    network.finish("loading recent posts")
    with network.statements() as statements:
        assert "new2" in ids(network.GetHomeFeed(viewer_id="v"))
    assert not [statement for statement in statements if tables.counts.name in statement]


@pytest.mark.parametrize("has_columns", [False, True])
def test_a_cold_ranked_page_loads_at_most_30_posts(network, has_columns):
    if has_columns:
        network.finish("loading recent posts")
    with posts_loaded() as loaded:
        page = network.GetHomeFeed(viewer_id="v")
    assert (page.order, len(page.items), "p150" in ids(page)) == (RANKED, 20, True)
    assert 20 < loaded() <= 30


def test_a_filtered_page_loads_only_the_posts_that_may_match(network):
    with posts_loaded() as loaded:
        assert network.home("v", filter={"tags": ["rare"]}) == ["p200", "p100", "p0"]
    assert loaded() == 3


def test_an_import_of_older_posts_leaves_a_warm_page_warm(network):
    first = network.GetHomeFeed(viewer_id="v")
    older = network.history("u0", "older", 600, start=1e8)
    with posts_loaded() as loaded, network.statements() as statements:
        assert ids(network.GetHomeFeed(viewer_id="v")) == ids(first)
    assert (loaded(), tables_read(statements).keys() - LOGS - SEEN) == (0, set())
    network.forget()
    assert network.home("v")[-600:] == older
