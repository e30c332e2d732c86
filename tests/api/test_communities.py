import pytest

from circulo.graph.v1.community_pb2 import (
    MEMBERSHIP_STATE_BANNED,
    MEMBERSHIP_STATE_PENDING,
    ROLE_MEMBER,
    ROLE_MODERATOR,
    ROLE_OWNER,
)
from tests.client import refused


def roles(net, viewer="v", **fields):
    members = net.ListMembers(viewer_id=viewer, community_id="g", **fields).members
    return {member.user.user_id: member.role for member in members}


def test_leaving_a_closed_community_hides_its_posts(net):
    net.community("g", "a", "v", is_closed=True)
    net.post("a", "p", community_id="g")
    assert net.home("v") == net.walk("GetCommunityFeed", viewer_id="v", community_id="g") == ["p"]
    net.LeaveCommunity(actor_id="v", community_id="g")
    assert net.home("v") == net.walk("GetCommunityFeed", viewer_id="v", community_id="g") == []
    with refused("NOT_FOUND", "POST_NOT_FOUND"):
        net.GetPost(viewer_id="v", post_id="p")


def test_a_closed_community_shows_outsiders_only_name_avatar_and_count(net):
    net.community("g", "a", "b", is_closed=True, display_name="G", description="D", custom={"k": 1})
    net.JoinCommunity(actor_id="v", community_id="g")
    outside = net.GetCommunity(viewer_id="v", community_id="g")
    shown = {field.name for field, _ in outside.community.ListFields()}
    assert shown == {"community_id", "display_name", "is_closed", "member_count"}
    assert outside.community.member_count == 2
    assert outside.viewer_membership.state == MEMBERSHIP_STATE_PENDING
    assert roles(net) == {}
    assert not net.GetCommunity(anonymous=True, community_id="g").HasField("viewer_membership")
    assert net.GetCommunity(viewer_id="b", community_id="g").community.description == "D"
    assert len(net.ListUserCommunities(viewer_id="b", user_id="a").communities) == 1
    assert not net.ListUserCommunities(viewer_id="v", user_id="a").communities


def test_requests_and_bans_show_only_to_moderators_and_the_user(net):
    net.community("g", "a", "b", is_closed=True)
    net.JoinCommunity(actor_id="v", community_id="g")
    net.RemoveMember(actor_id="a", community_id="g", user_id="c", ban=True)
    for state, user_id in ((MEMBERSHIP_STATE_PENDING, "v"), (MEMBERSHIP_STATE_BANNED, "c")):
        seen_by = [viewer for viewer in "vabc" if roles(net, viewer, state=state) == {user_id: 0}]
        assert sorted(seen_by) == sorted(["a", user_id])
        assert roles(net, "b", state=state) == {}


def test_leaving_does_not_lift_a_ban(net):
    net.community("g", "a", "v")
    net.Block(actor_id="v", user_id="a")
    net.RemoveMember(actor_id="a", community_id="g", user_id="v", ban=True)
    net.LeaveCommunity(actor_id="v", community_id="g")
    with refused("PERMISSION_DENIED", "BANNED"):
        net.JoinCommunity(actor_id="v", community_id="g")
    net.UnbanMember(actor_id="a", community_id="g", user_id="v")
    net.JoinCommunity(actor_id="v", community_id="g")
    assert roles(net) == {"a": ROLE_OWNER, "v": ROLE_MEMBER}


def test_a_moderator_cannot_do_what_only_an_owner_may(net):
    net.community("g", "a", "b", "c")
    net.SetMemberRole(actor_id="a", community_id="g", user_id="b", role=ROLE_MODERATOR)
    by_b = {"actor_id": "b", "community_id": "g"}
    for act in (
        lambda: net.RemoveMember(user_id="a", **by_b),
        lambda: net.SetMemberRole(user_id="b", role=ROLE_OWNER, **by_b),
        lambda: net.DeleteCommunity(**by_b),
        lambda: net.update("UpdateCommunity", "community", "g", "b", is_closed=True),
    ):
        with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
            act()
    net.RemoveMember(user_id="c", **by_b)
    assert roles(net) == {"a": ROLE_OWNER, "b": ROLE_MODERATOR}


def test_the_last_owner_cannot_leave_or_step_down(net):
    net.community("g", "a", "b")
    by_a = {"actor_id": "a", "community_id": "g"}
    for act in (
        lambda: net.LeaveCommunity(**by_a),
        lambda: net.RemoveMember(user_id="a", **by_a),
        lambda: net.SetMemberRole(user_id="a", role=ROLE_MEMBER, **by_a),
    ):
        with refused("FAILED_PRECONDITION", "LAST_OWNER"):
            act()
    net.SetMemberRole(user_id="b", role=ROLE_OWNER, **by_a)
    net.LeaveCommunity(**by_a)
    assert roles(net) == {"b": ROLE_OWNER}


@pytest.mark.parametrize(("moderators", "heir"), [("", "c"), ("vb", "b")])
def test_ownership_passes_to_the_longest_standing_moderator_or_member(net, moderators, heir):
    net.community("g", "a", "c", "b", "v")
    for user_id in moderators:
        net.SetMemberRole(actor_id="a", community_id="g", user_id=user_id, role=ROLE_MODERATOR)
    net.DeleteUser(user_id="a")
    assert [user for user, role in roles(net).items() if role == ROLE_OWNER] == [heir]
    assert net.GetCommunity(anonymous=True, community_id="g").community.member_count == 3


def test_a_deleted_community_hides_its_posts_even_from_their_authors(net):
    net.community("g", "a")
    net.community("g", "a")
    with refused("ALREADY_EXISTS", "ID_TAKEN"):
        net.community("g", "b")
    net.post("a", "p", community_id="g")
    assert net.home("a") == ["p"]
    for _ in range(2):
        net.DeleteCommunity(actor_id="a", community_id="g")
    assert net.home("a") == net.walk("GetProfileFeed", viewer_id="a", user_id="a") == []
    with refused("ALREADY_EXISTS", "ID_DELETED"):
        net.community("g", "a")


def test_users_and_communities_have_separate_id_spaces(net):
    net.community("a", "b", "v", is_closed=True)
    net.post("a", "by the user")
    net.post("b", "in the community", community_id="a")
    net.follow("c", "a")
    assert (net.home("v"), net.home("c")) == (["in the community"], ["by the user"])


def test_a_retried_create_shows_its_ousted_creator_no_more_than_any_outsider(net):
    net.community("g", "a", "b", is_closed=True)
    net.SetMemberRole(actor_id="a", community_id="g", user_id="b", role=ROLE_OWNER)
    net.RemoveMember(actor_id="b", community_id="g", user_id="a", ban=True)
    net.update("UpdateCommunity", "community", "g", "b", description="secret")
    retried = net.CreateCommunity(actor_id="a", community={"community_id": "g", "is_closed": True})
    assert retried.community == net.GetCommunity(anonymous=True, community_id="g").community
