from circulo.bulk.v1.report_pb2 import RowOutcome
from circulo.graph.v1.community_pb2 import ROLE_MEMBER, ROLE_OWNER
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
