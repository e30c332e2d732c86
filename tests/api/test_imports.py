import math
from contextlib import contextmanager

import pytest

from circulo.bulk.v1.report_pb2 import RowOutcome
from circulo.contract import RPCS, service_of
from circulo.graph.v1.community_pb2 import ROLE_MEMBER, ROLE_OWNER
from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from post_svc import writes
from post_svc.tables import log as post_log
from tests.client import at, refused


def outcomes(response):
    report = response.report
    left_out = {
        row.index: RowOutcome.Name(row.outcome).removeprefix("ROW_OUTCOME_")
        for row in report.left_out
    }
    return report.added, report.present, left_out


def follows(*pairs):
    return [{"follower_id": follower, "followee_id": followee} for follower, followee in pairs]


def test_an_import_revives_nothing(net):
    rows = follows("va", "vb", "vc", "vx", "vv", "vx")
    assert outcomes(net.ImportFollows(rows=rows)) == (4, 1, {4: "SELF"})
    net.Unfollow(actor_id="v", user_id="a")
    net.Block(actor_id="b", user_id="v")
    net.DeleteUser(user_id="c")
    again = outcomes(net.ImportFollows(rows=rows))
    assert again == (0, 2, {0: "ENDED", 1: "BLOCKED", 2: "DELETED", 4: "SELF"})
    assert net.GetUser(anonymous=True, user_id="v").user.following_count == 1


def test_a_revocation_that_overtakes_its_row_still_holds(net):
    net.RemoveFollower(actor_id="a", user_id="v")
    assert outcomes(net.ImportFollows(rows=follows("va"))) == (0, 0, {0: "ENDED"})


def test_the_order_of_files_cannot_leave_a_private_account_public(net):
    net.ImportFollows(rows=follows("ax"))
    net.history("x", "p", 1)
    net.update("UpdateUser", "user", "x", display_name="Chosen live")
    assert net.walk("GetProfileFeed", viewer_id="v", user_id="x") == ["p0"]
    rows = [{"user_id": "x", "display_name": "Old", "is_private": True}, {"user_id": "x"}]
    assert outcomes(net.ImportUsers(rows=rows)) == (1, 0, {1: "DIFFERS"})
    assert outcomes(net.ImportUsers(rows=rows)) == (0, 1, {1: "DIFFERS"})
    assert net.walk("GetProfileFeed", viewer_id="v", user_id="x") == []
    assert net.GetUser(anonymous=True, user_id="x").user.display_name == "Chosen live"


def test_imported_follows_blocks_and_mutes_reach_a_warm_feed_at_once(net):
    for author in "abc":
        net.post(author, author)
    assert net.home("v") == []
    net.ImportFollows(rows=follows("va", "vb", "vc"))
    assert net.home("v") == ["c", "b", "a"]
    net.ImportBlocks(rows=[{"actor_id": "a", "user_id": "v"}])
    net.ImportMutes(rows=[{"actor_id": "v", "user_id": "b"}])
    assert net.home("v") == ["c"]
    assert net.GetUser(anonymous=True, user_id="a").user.follower_count == 0


def test_owners_become_members_and_unknown_communities_are_refused(net):
    net.ImportCommunities(rows=[{"community": {"community_id": "g"}, "owner_id": "x"}])
    rows = [{"community_id": c, "user_id": u} for c, u in ("gx", "gy", "hz")]
    assert outcomes(net.ImportMembers(rows=rows)) == (1, 1, {2: "UNKNOWN_COMMUNITY"})
    members = net.ListMembers(anonymous=True, community_id="g").members
    assert {m.user.user_id: m.role for m in members} == {"x": ROLE_OWNER, "y": ROLE_MEMBER}


def test_posts_are_history(net):
    net.community("g", "b")
    net.post("a", "gone")
    net.DeletePost(actor_id="a", post_id="gone")
    post = {"author_id": "a", "text": "x", "create_time": at(1e9)}
    rows = [
        {**post, "post_id": "no membership", "community_id": "g"},
        {**post, "post_id": "gone"},
        {**post, "post_id": "lost", "community_id": "h"},
        {**post, "post_id": "early", "create_time": at(net.now() + 1e6)},
        {**post, "post_id": "no membership"},
    ]
    left_out = {1: "DELETED", 2: "UNKNOWN_COMMUNITY", 3: "FUTURE_TIME", 4: "DIFFERS"}
    assert outcomes(net.ImportPosts(rows=rows)) == (1, 0, left_out)
    assert outcomes(net.ImportPosts(rows=rows)) == (0, 1, left_out)
    assert net.home("b") == ["no membership"]


def test_a_malformed_row_fails_the_whole_call(net):
    with refused("INVALID_ARGUMENT", naming="rows[1].followee_id"):
        net.ImportFollows(rows=[*follows("va"), {"follower_id": "v"}])
    assert net.GetUser(anonymous=True, user_id="v").user.following_count == 0


def test_a_community_whose_owner_is_deleted_is_reported(net):
    net.DeleteUser(user_id="a")
    rows = [{"community": {"community_id": id_}, "owner_id": id_} for id_ in "ab"]
    assert outcomes(net.ImportCommunities(rows=rows)) == (1, 0, {0: "DELETED"})


def test_a_row_that_would_have_hidden_what_is_stored_is_refused(net):
    net.community("g", "a", "v")
    net.post("a", "p")
    post = {"post_id": "p", "author_id": "a", "text": "x", "create_time": {}, "visibility": 2}
    for response in (
        net.ImportUsers(rows=[{"user_id": "a", "is_private": True}]),
        net.ImportCommunities(rows=[{"community": {"community_id": "g", "is_closed": True}}]),
        net.ImportMembers(rows=[{"community_id": "g", "user_id": "v", "state": 3}]),
        net.ImportPosts(rows=[post]),
    ):
        assert outcomes(response) == (0, 0, {0: "STORED_MORE_OPEN"})


def old_posts(count, **fields):
    common = {"author_id": "a", "text": "x", **fields}
    return [{"post_id": f"p{n}", "create_time": at(1e9 + n), **common} for n in range(count)]


def post_events(net):
    request = ReadLogRequest(after=0, limit=2_000)
    return net.sql("post", lambda connection: post_log.read(connection, request)).events


def test_a_malformed_last_row_fails_a_call_of_many_slices_before_any_write(net):
    rows = [{"follower_id": "v", "followee_id": f"u{n}"} for n in range(3_000)]
    with refused("INVALID_ARGUMENT", naming="rows[3000].followee_id"):
        net.ImportFollows(rows=[*rows, {"follower_id": "v"}])
    assert net.GetUser(anonymous=True, user_id="v").user.following_count == 0


def test_the_report_counts_rows_from_the_start_of_the_call(net):
    rows = [{"follower_id": "v", "followee_id": f"u{n}"} for n in range(2_500)]
    rows[1_700] = rows[5]
    rows[2_400]["followee_id"] = "v"
    assert outcomes(net.ImportFollows(rows=rows)) == (2_498, 1, {2_400: "SELF"})


def test_a_deleted_post_that_a_call_repeats_is_added_once(net):
    assert outcomes(net.ImportPosts(rows=old_posts(1, standing="STANDING_DELETED") * 2)) == (
        1,
        1,
        {},
    )


def test_a_reply_may_come_many_slices_before_its_parent(net):
    net.post("a", "p")
    common = {"post_id": "p", "author_id": "b", "text": "x", "create_time": at(1e9)}
    rows = [
        {"comment_id": f"c{n}", "parent_comment_id": f"c{n + 1}" * (n < 899), **common}
        for n in range(900)
    ]
    rows.insert(3, {"comment_id": "orphan", "parent_comment_id": "unknown", **common})
    assert outcomes(net.ImportComments(rows=rows)) == (900, 0, {3: "UNKNOWN_COMMENT"})


@contextmanager
def transactions(net, monkeypatch, name):
    store = net.stores[service_of(RPCS[name])]
    made, write = [], store.write
    with monkeypatch.context() as patch:
        patch.setattr(store, "write", lambda *a, **k: made.append(1) or write(*a, **k))
        yield made


@pytest.fixture
def in_use(monkeypatch):
    monkeypatch.setattr("circulo_core.runtime.pacing._RECENT_SECONDS", math.inf)


def old_comments(count, prefix="c", **fields):
    common = {"post_id": "liked", "author_id": "a", "text": "x", "create_time": at(1e9), **fields}
    return [{"comment_id": f"{prefix}{n}", **common} for n in range(count)]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("ImportUsers", [{"user_id": f"u{n}", "standing": "STANDING_DELETED"} for n in range(30)]),
        ("ImportUsers", [{"user_id": f"u{n}", "custom": {"k": [0] * 8_000}} for n in range(12)]),
        ("ImportFollows", [{"follower_id": "v", "followee_id": f"u{n}"} for n in range(4_000)]),
        ("ImportBlocks", [{"actor_id": "v", "user_id": f"u{n}"} for n in range(4_000)]),
        ("ImportMutes", [{"actor_id": "v", "user_id": f"u{n}"} for n in range(4_000)]),
        ("ImportCommunities", [{"community": {"community_id": f"g{n}"}} for n in range(2_000)]),
        ("ImportMembers", [{"community_id": "g", "user_id": f"u{n}"} for n in range(4_000)]),
        ("ImportPosts", old_posts(30, standing="STANDING_REMOVED")),
        ("ImportPosts", old_posts(100, mentioned_user_ids=[f"u{n}" for n in range(100)])),
        ("ImportPosts", old_posts(200, text="word " * 1_000)),
        ("ImportComments", old_comments(20, text="x" * 60_000)),
        ("ImportReactions", [{"user_id": f"u{n}", "post_id": "liked"} for n in range(2_000)]),
    ],
)
def test_rows_that_cost_more_go_in_more_transactions(net, monkeypatch, name, rows):
    net.post("a", "liked")
    net.community("g", "a")
    with transactions(net, monkeypatch, name) as made:
        assert outcomes(getattr(net, name)(rows=rows)) == (len(rows), 0, {})
    # The call's end is a transaction too, and so is the creation of each slice's unknown users.
    assert 3 <= len(made) <= 9


def test_a_server_that_nobody_else_calls_imports_in_larger_transactions(net, monkeypatch):
    monkeypatch.setattr("circulo_core.runtime.pacing._RECENT_SECONDS", 0)
    rows = [{"follower_id": "v", "followee_id": f"u{n}"} for n in range(5_000)]
    with transactions(net, monkeypatch, "ImportFollows") as made:
        assert outcomes(net.ImportFollows(rows=rows)) == (5_000, 0, {})
    # Two slices, and the call's IMPORTED event.
    assert len(made) == 3


def test_small_rows_that_name_large_comments_go_in_more_transactions(net, monkeypatch, in_use):
    net.post("a", "liked")
    net.ImportComments(rows=old_comments(120, text="x" * 60_000))
    replies = [row | {"parent_comment_id": f"c{n}"} for n, row in enumerate(old_comments(120, "r"))]
    likes = [{"user_id": "b", "post_id": "liked", "comment_id": f"c{n}"} for n in range(120)]
    for name, rows in ("ImportComments", replies), ("ImportReactions", likes):
        with transactions(net, monkeypatch, name) as made:
            assert outcomes(getattr(net, name)(rows=rows)) == (120, 0, {})
        assert len(made) >= 3


def test_the_follows_of_someone_in_thousands_of_blocks_are_checked_against_them(net):
    net.ImportBlocks(rows=[{"actor_id": f"u{n}", "user_id": "v"} for n in range(3_000)])
    net.Block(actor_id="v", user_id="a")
    net.Block(actor_id="v", user_id="b")
    net.Unblock(actor_id="v", user_id="b")
    rows = [{"follower_id": "v", "followee_id": id_} for id_ in ("u0", "u2999", "a", "b", "new")]
    left_out = {0: "BLOCKED", 1: "BLOCKED", 2: "BLOCKED", 3: "ENDED"}
    assert outcomes(net.ImportFollows(rows=rows)) == (1, 0, left_out)


def test_each_slice_of_a_large_import_logs_one_reset_with_its_own_posts(net, in_use):
    net.ImportPosts(rows=old_posts(600))
    events = post_events(net)
    assert [len(event.imported_keys) for event in events if event.bytes] == [416, 184]
    # Only the posts that a call adds count towards a reset.
    net.ImportPosts(rows=old_posts(610))
    assert [bool(event.key) for event in post_events(net)[len(events) : -1]] == [True] * 10


def test_feeds_are_exact_after_an_import_that_was_cut_short_and_a_retry_finishes_it(
    net, monkeypatch, in_use
):
    net.follow("v", "a")
    assert net.home("v") == []
    rows, adds = old_posts(600), iter([writes.add])
    with monkeypatch.context() as patch:
        patch.setattr(writes, "add", lambda *arguments: next(adds, None)(*arguments))
        with refused("INTERNAL"):
            net.ImportPosts(rows=rows)
    net.settle()
    assert net.home("v") == [f"p{n}" for n in reversed(range(416))]
    assert outcomes(net.ImportPosts(rows=rows)) == (184, 416, {})
    assert net.home("v") == [f"p{n}" for n in reversed(range(600))]
