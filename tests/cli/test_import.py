"""What an import stores, and what it does beside rows that are stored already."""

import pytest

from bench.import_graph import numbered_users, reaches_a_follower
from circulo.graph.v1.community_pb2 import ROLE_OWNER
from circulo_core.errors import Unavailable, UsageError
from graph_svc import users
from tests.client import RANKED
from tests.processes import circulo


def test_an_owner_gets_the_time_of_their_row_among_the_members(net, load):
    load("communities", "community_id,owner_id\ng,a")
    rows = "community_id,user_id,created_at\ng,a,2020-01-01\ng,a,2019-01-01\ng,b,2021-01-01"
    for _ in range(2):
        assert load("members", rows)["refused"] == {}
    members = {m.user.user_id: m for m in net.ListMembers(viewer_id="a", community_id="g").members}
    assert members["a"].create_time.ToJsonString() == "2019-01-01T00:00:00Z"
    assert members["a"].role == ROLE_OWNER
    assert net.GetCommunity(viewer_id="a", community_id="g").community.member_count == 2


def test_a_row_that_was_stored_more_openly_is_refused_by_line(net, load):
    net.community("g", "a", is_closed=True)
    net.post("a", "q")
    posts = "id,author_id,created_at,body,{}\np,a,2020-01-01,secret,g"
    comments = "id,post_id,author_id,created_at,body\nk,{},a,2020-01-01,secret"
    follows = "follower_id,followee_id,state\nv,a,{}"
    for kind, first, second in (
        ("posts", posts.format("club_id"), posts.format("community_id")),
        ("comments", comments.format("p"), comments.format("q")),
        ("follows", follows.format("active"), follows.format("pending")),
    ):
        assert load(kind, first, ignore=["club_id"])["added"] == 1
        summary = load(kind, second)
        assert summary["refused"] == {"stored_more_open": 1}
        assert summary["problems"][0].startswith("line 2: already stored")


@pytest.mark.parametrize(
    ("kind", "header", "ids"),
    [
        ("follows", "follower_id,followee_id", "v,b"),
        ("members", "community_id,user_id", "g,v"),
        ("blocks", "actor_id,user_id", "v,b"),
        ("mutes", "actor_id,user_id", "v,b"),
        ("reactions", "user_id,post_id", "v,p"),
    ],
)
def test_a_rows_time_is_kept_and_another_time_is_a_difference(net, load, kind, header, ids):
    net.community("g", "a")
    net.post("a", "p")
    assert load(kind, f"{header},created_at\n{ids},2020-01-01")["added"] == 1
    assert load(kind, f"{header},created_at\n{ids},2020-01-01T00:00:00Z")["present"] == 1
    assert load(kind, f"{header}\n{ids}")["present"] == 1
    assert load(kind, f"{header},created_at\n{ids},2021-01-01")["skipped"] == {"differs": 1}


def test_a_date_from_next_year_is_refused_by_line_and_breaks_no_score(net):
    content = "post_id,author_id,create_time,text\nold,a,1975-06-01,x\nnext,a,{},x\n"
    next_year = int(net.now()) + 365 * 86_400
    result = circulo(
        "import", "posts", "/dev/stdin", "--target", net.address, stdin=content.format(next_year)
    )
    assert result.returncode == 1
    assert result.stderr.startswith("line 3: its create_time is more than 5 minutes ahead")
    assert "posts: 1 added, 0 already present, 0 skipped, 1 refused" in result.stdout
    net.post("a", "new")
    page = net.GetHomeFeed(viewer_id="a")
    assert (page.order, net.home("a", RANKED)) == (RANKED, ["new", "old"])


def test_posts_of_one_time_or_id_keep_the_files_order_across_calls(net, load, monkeypatch):
    monkeypatch.setattr("circulo_core.api.limits.IMPORT_ROWS", 2)
    lines = [f"p{n},a,{10**9 + n // 5},first" for n in range(60)]
    lines += [f"q{n // 4},a,{10**9 - 1 - n},text {n % 4}" for n in range(40)]
    summary = load("posts", "\n".join(["id,author_id,created_at,body", *lines]))
    assert (summary["added"], summary["skipped"]) == (70, {"differs": 30})
    items = net.GetProfileFeed(viewer_id="a", user_id="a", page_size=100).items
    assert [item.post.post_id for item in items[:60]] == [f"p{n}" for n in reversed(range(60))]
    assert {item.post.text for item in items[60:]} == {"text 0"}


def test_running_again_finishes_an_interrupted_import(net, load, monkeypatch):
    monkeypatch.setattr("circulo_core.api.limits.IMPORT_ROWS", 2000)
    content = "".join(f"{n},star\n" for n in range(5000)) + "star,star\n"
    ensure = users.ensure

    def fail_in_the_second_call(change, user_ids):
        if "2000" in user_ids:
            raise Unavailable("the graph database")
        return ensure(change, user_ids)

    with monkeypatch.context() as patch:
        patch.setattr(users, "ensure", fail_in_the_second_call)
        with pytest.raises(UsageError, match="Stopped after 2,000 of 5,001 rows; run it again"):
            load("follows", content)
    summary = load("follows", content)
    assert (summary["added"], summary["present"], summary["skipped"]) == (3000, 2000, {"self": 1})
    assert net.GetUser(anonymous=True, user_id="star").user.follower_count == 5000


@pytest.mark.long
def test_a_real_graph_imports_as_shipped(net, load, shared_data):
    summary = load("follows", (shared_data / "slashdot/soc-Slashdot0902.txt.gz").read_bytes())
    assert (summary["added"], summary["skipped"]) == (870_161, {"self": 78_303})
    everyone = numbered_users(net.channel)
    star = max(everyone, key=lambda user: user.follower_count)
    assert (len(everyone), star.follower_count) == (82_168, 2_552)
    assert reaches_a_follower(net.channel, star.user_id)


def test_replies_may_come_before_their_parents(net, load, monkeypatch):
    monkeypatch.setattr("circulo_core.api.limits.IMPORT_ROWS", 2)
    net.post("a", "p")
    net.DeleteUser(user_id="c")
    lines = [f"k{n},p,{f'k{n - 1}' * (n > 0)},{'bc'[n == 2]},2024-05-01,x" for n in range(7)]
    lines += ["orphan,p,nothing,b,2024-05-01,x", "astray,q,,b,2024-05-01,x"]
    content = "\n".join(
        ["comment_id,post_id,parent_comment_id,author_id,create_time,text", *lines[::-1]]
    )
    summary = load("comments", content)
    assert (summary["added"], summary["skipped"]) == (6, {"deleted": 1})
    assert summary["refused"] == {"unknown_post": 1, "unknown_comment": 1}
    assert [problem.split(":")[0] for problem in summary["problems"]] == ["line 2", "line 3"]
    assert [item.is_placeholder for item in net.thread("v", "p", "k1")] == [True]
    assert (load("comments", content)["present"], net.item("v", "p").comment_count) == (6, 6)


def test_imported_reactions_neither_overwrite_nor_revive(net, load):
    net.posts("a", "p", 2)
    net.comment("a", "p0", "k")
    net.DeletePost(actor_id="a", post_id="p1")
    net.react("p0", "b", kind="wow")
    net.DeleteReaction(actor_id="c", post_id="p0")
    summary = load(
        "reactions", "User ID;Post ID;Comment ID\nb;p0;\nc;p0;\nnew;p0;\nnew;p0;k\nv;p1;\n"
    )
    assert (summary["added"], summary["skipped"]) == (2, {"differs": 1, "ended": 1, "deleted": 1})
    item = net.item("new", "p0")
    assert (item.reaction_count, item.viewer_reaction) == (2, "like")
    assert net.thread("new", "p0")[0].viewer_reaction == "like"
