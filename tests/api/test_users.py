import pytest

from circulo.graph.v1.follow_pb2 import FOLLOW_STATE_ACTIVE as ACTIVE
from circulo.graph.v1.follow_pb2 import FOLLOW_STATE_PENDING as PENDING
from tests.client import refused


def listed(net, rpc, viewer, user_id, **fields):
    who = {"viewer_id": viewer, "anonymous": not viewer}
    pages = net.pages(rpc, user_id=user_id, **who, **fields)
    return [follow.user.user_id for page in pages for follow in page.follows]


def counts(net, user_id):
    user = net.GetUser(anonymous=True, user_id=user_id).user
    return user.follower_count, user.following_count


@pytest.mark.parametrize("id_", ["auth0|5f3", "007", "josé", "a b", "'; --", '"\\', "😀", "é" * 64])
def test_ids_are_the_callers_own(net, id_):
    net.users(id_)
    net.follow("v", id_)
    net.community(id_, id_, "v")
    net.home("v")
    net.post(id_, id_, community_id=id_)
    net.settle()
    (item,) = net.GetHomeFeed(viewer_id="v").items
    assert item.post.post_id == item.author.user_id == item.community.community_id == id_


def test_ids_are_case_sensitive(net):
    with refused("NOT_FOUND", "USER_NOT_FOUND"):
        net.GetUser(viewer_id="v", user_id="A")


def test_a_retried_create_returns_the_user_as_they_are_now(net):
    net.users("x", display_name="First")
    net.update("UpdateUser", "user", "x", display_name="Second")
    assert (
        net.CreateUser(user={"user_id": "x", "display_name": "First"}).user.display_name == "Second"
    )
    with refused("ALREADY_EXISTS", "ID_TAKEN"):
        net.users("x", display_name="Second")


def test_a_deleted_id_is_never_used_again(net):
    for _ in range(2):
        net.DeleteUser(user_id="a")
    with refused("ALREADY_EXISTS", "ID_DELETED"):
        net.users("a")
    with refused("ALREADY_EXISTS", "ID_DELETED"):
        net.UpdateUser(user={"user_id": "a"}, update_mask={"paths": ["custom"]}, allow_missing=True)


def test_an_update_changes_only_the_masked_fields_unless_it_creates(net):
    request = {"update_mask": {"paths": ["display_name"]}}
    user = {"user_id": "x", "display_name": "X", "is_private": True, "custom": {"k": 1}}
    with refused("NOT_FOUND", "USER_NOT_FOUND"):
        net.UpdateUser(user=user, **request)
    assert net.UpdateUser(user=user, allow_missing=True, **request).user.is_private
    stored = net.UpdateUser(user={"user_id": "x"}, allow_missing=True, **request).user
    assert (stored.display_name, stored.is_private, dict(stored.custom)) == ("", True, {"k": 1})


def test_an_unknown_viewer_or_actor_has_its_own_reason(net):
    with refused("NOT_FOUND", "VIEWER_NOT_FOUND"):
        net.GetUser(viewer_id="x", user_id="a")
    with refused("NOT_FOUND", "VIEWER_NOT_FOUND"):
        net.GetHomeFeed(viewer_id="x")
    with refused("NOT_FOUND", "ACTOR_NOT_FOUND"):
        net.follow("x", "a")
    with refused("NOT_FOUND", "ACTOR_NOT_FOUND"):
        net.post("x", "p")
    net.users("x")
    assert net.home("x") == []


def test_a_private_user_shows_outsiders_only_name_avatar_and_counts(net):
    net.users("p", is_private=True, display_name="P", avatar_url="u", custom={"bio": "secret"})
    net.follow("a", "p")
    net.follow("p", "b")
    net.community("g", "p", "v", "a")
    net.post("p", "in-the-open", community_id="g")
    for viewer, sees in (("v", False), ("a", True), ("p", True)):
        user = net.GetUser(viewer_id=viewer, user_id="p").user
        assert (user.display_name, user.avatar_url, user.follower_count) == ("P", "u", 1)
        assert user.HasField("custom") == sees
        assert net.GetHomeFeed(viewer_id=viewer).items[0].author == user
        assert net.BatchGetUsers(viewer_id=viewer, user_ids=["p"]).users[0] == user
        assert net.ListMembers(viewer_id=viewer, community_id="g").members[-1].user == user
        assert listed(net, "ListFollowers", viewer, "p") == ["a"] * sees
        assert listed(net, "ListFollowing", viewer, "p") == ["b"] * sees
        assert net.walk("GetProfileFeed", viewer_id=viewer, user_id="p") == ["in-the-open"] * sees


def test_a_request_stays_pending_and_shows_only_to_its_two_sides(net):
    net.update("UpdateUser", "user", "a", is_private=True)
    for asker in ("v", "b"):
        assert net.Follow(actor_id=asker, user_id="a").state == PENDING
    net.update("UpdateUser", "user", "a", is_private=False)
    for viewer, expected in (("a", ["b", "v"]), ("v", ["v"]), ("c", []), ("", [])):
        assert listed(net, "ListFollowers", viewer, "a", state=PENDING) == expected
    for viewer, expected in (("v", ["a"]), ("a", ["a"]), ("b", [])):
        assert listed(net, "ListFollowing", viewer, "v", state=PENDING) == expected
    assert counts(net, "a") == (0, 0)
    net.ApproveFollower(actor_id="a", user_id="v")
    net.RemoveFollower(actor_id="a", user_id="b")
    assert (listed(net, "ListFollowers", "c", "a"), counts(net, "a")) == (["v"], (1, 0))
    with refused("NOT_FOUND", "REQUEST_NOT_FOUND"):
        net.ApproveFollower(actor_id="a", user_id="b")


def test_a_block_ends_follows_both_ways_and_refuses_new_ones(net):
    net.follow("v", "a")
    net.follow("a", "v")
    net.Block(actor_id="a", user_id="v")
    assert counts(net, "a") == counts(net, "v") == (0, 0)
    for actor, user in (("v", "a"), ("a", "v")):
        with refused("PERMISSION_DENIED", "BLOCKED"):
            net.follow(actor, user)
    assert [user.user_id for user in net.ListBlockedUsers(viewer_id="a").users] == ["v"]
    assert not net.ListBlockedUsers(viewer_id="v").users


def test_nobody_learns_who_muted_them(net):
    net.follow("v", "a")
    before = net.BatchGetRelationships(viewer_id="a", user_ids=["v"])
    net.Mute(actor_id="v", user_id="a")
    assert net.BatchGetRelationships(viewer_id="a", user_ids=["v"]) == before
    assert before.relationships[0].followed_by == ACTIVE
    mine, unknown = net.BatchGetRelationships(viewer_id="v", user_ids=["a", "x"]).relationships
    assert (mine.following, mine.muting, mine.blocking) == (ACTIVE, True, False)
    assert [field.name for field, _ in unknown.ListFields()] == ["user_id"]
    assert [user.user_id for user in net.ListMutedUsers(viewer_id="v").users] == ["a"]


def test_lists_page_newest_first_with_tokens_bound_to_the_query(net):
    fans = [f"fan{n}" for n in range(130)]
    net.load("ImportFollows", [{"follower_id": fan, "followee_id": "a"} for fan in fans])
    assert listed(net, "ListFollowers", "v", "a", page_size=13) == fans[::-1]
    assert len(net.ListFollowers(viewer_id="v", user_id="a", page_size=999).follows) == 100
    first = net.ListFollowers(viewer_id="v", user_id="a")
    assert len(first.follows) == 20
    for rpc, viewer, user_id in (
        (net.ListFollowers, "b", "a"),
        (net.ListFollowers, "v", "b"),
        (net.ListFollowing, "v", "a"),
    ):
        with refused("INVALID_ARGUMENT", "INVALID_TOKEN", naming="page_token"):
            rpc(viewer_id=viewer, user_id=user_id, page_token=first.next_page_token)


def test_a_deleted_user_leaves_lists_at_once_and_counts_in_chunks(net, monkeypatch):
    monkeypatch.setattr("graph_svc.deletion.CHUNK", 2)
    net.follow("a", "v", "b", "c")
    net.follow("v", "a")
    net.DeleteUser(user_id="a")
    assert listed(net, "ListFollowers", "v", "v") == listed(net, "ListFollowing", "v", "v") == []
    assert net.BatchGetUsers(viewer_id="v", user_ids=["a", "b"]).missing_user_ids == ["a"]
    net.restart()
    net.finish("unlinking")
    assert [counts(net, user_id) for user_id in "vbc"] == [(0, 0)] * 3


def test_service_custom_shows_wherever_the_name_does(net):
    badge, profile = {"verified": True}, {"custom": {"secret": 1}, "display_name": "Zed"}
    net.users("z", is_private=True, service_custom=badge, **profile)
    net.community("g", "z", service_custom=badge, **profile)
    net.post("z", "p", community_id="g")
    net.community("closed", "z", is_closed=True, service_custom=badge, **profile)
    net.index()
    for outline in (
        net.GetUser(anonymous=True, user_id="z").user,
        net.item("v", "p").author,
        net.SearchUsers(viewer_id="v", query="zed").users[0],
        net.GetCommunity(viewer_id="v", community_id="closed").community,
    ):
        assert (dict(outline.service_custom), dict(outline.custom)) == (badge, {})
    assert dict(net.item("v", "p").community.service_custom) == badge
    net.update("UpdateUser", "user", "z", service_custom={})
    assert not net.item("v", "p").author.HasField("service_custom")


def test_service_custom_is_part_of_a_request_and_has_its_own_limit(net):
    fitting = {"k": "x" * (4_096 - len('{"k":""}'))}
    net.users("z", "z", service_custom=fitting)
    with refused("ALREADY_EXISTS"):
        net.users("z")
    with refused("INVALID_ARGUMENT", naming="user.service_custom is over the limit of 4,096"):
        net.users("y", service_custom={"kk": fitting["k"]})
    net.ImportFollows(rows=[{"follower_id": "named", "followee_id": "z"}])
    net.users("named", service_custom=fitting)
    assert dict(net.GetUser(viewer_id="v", user_id="named").user.service_custom) == fitting
