import pytest

from circulo.graph.v1.community_pb2 import (
    MEMBERSHIP_STATE_ACTIVE,
    MEMBERSHIP_STATE_BANNED,
    MEMBERSHIP_STATE_INVITED,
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


def invite(net, user_id, actor_id="a"):
    return net.InviteMember(actor_id=actor_id, community_id="g", user_id=user_id).state


def test_an_invitation_is_accepted_declined_or_withdrawn(net):
    net.community("g", "a", is_closed=True)
    assert [invite(net, user_id) for user_id in "vvbc"] == [MEMBERSHIP_STATE_INVITED] * 4
    assert roles(net, "a", state=MEMBERSHIP_STATE_INVITED).keys() == set("vbc")
    assert roles(net, "v", state=MEMBERSHIP_STATE_INVITED).keys() == {"v"}
    net.notify()
    (told,) = net.inbox("v")
    assert (told.kind, told.actors[0].user_id, told.community.community_id) == (8, "a", "g")
    with refused("NOT_FOUND", "REQUEST_NOT_FOUND"):
        net.ApproveMember(actor_id="a", community_id="g", user_id="v")
    assert net.JoinCommunity(actor_id="v", community_id="g").state == MEMBERSHIP_STATE_ACTIVE
    net.LeaveCommunity(actor_id="b", community_id="g")
    net.RemoveMember(actor_id="a", community_id="g", user_id="c")
    assert roles(net) == {"v": ROLE_MEMBER, "a": ROLE_OWNER}
    for user_id in "vbc":
        assert net.inbox(user_id) == []
    assert net.JoinCommunity(actor_id="c", community_id="g").state == MEMBERSHIP_STATE_PENDING
    assert [invite(net, user_id) for user_id in "ca"] == [MEMBERSHIP_STATE_ACTIVE] * 2
    assert roles(net)["a"] == ROLE_OWNER


def test_an_invitation_needs_a_moderator_and_passes_no_ban_or_block(net):
    net.community("g", "a", "b")
    net.RemoveMember(actor_id="a", community_id="g", user_id="c", ban=True)
    net.Block(actor_id="v", user_id="a")
    for actor_id, user_id, code, reason in (
        ("b", "v", "PERMISSION_DENIED", "ROLE_REQUIRED"),
        ("a", "c", "PERMISSION_DENIED", "BANNED"),
        ("a", "v", "PERMISSION_DENIED", "BLOCKED"),
        ("a", "nobody", "NOT_FOUND", "USER_NOT_FOUND"),
    ):
        with refused(code, reason):
            invite(net, user_id, actor_id)


@pytest.mark.parametrize(
    ("role", "authors"),
    [(0, "vba"), (ROLE_MEMBER, "vba"), (ROLE_MODERATOR, "ba"), (ROLE_OWNER, "a")],
)
def test_the_posting_role_limits_posts_and_not_comments_edits_or_retries(net, role, authors):
    net.community("g", "a", "b", "v")
    net.SetMemberRole(actor_id="a", community_id="g", user_id="b", role=ROLE_MODERATOR)
    net.post("v", "early", community_id="g")
    net.update("UpdateCommunity", "community", "g", "a", posting_role=role)
    for author in "abv":
        if author in authors:
            net.post(author, author, community_id="g")
        else:
            with refused("PERMISSION_DENIED", "ROLE_REQUIRED", "owners may post in 'g'"):
                net.post(author, author, community_id="g")
    net.post("v", "early", community_id="g")
    net.update("UpdatePost", "post", "early", "v", text="edited")
    net.comment("v", "a", "k")
    assert net.home("v") == [*authors, "early"]
    assert net.item("v", "a").community.posting_role == role


def test_members_are_listed_by_role(net):
    net.community("g", "a", "b", "c", "v")
    for user_id in "bv":
        net.SetMemberRole(actor_id="a", community_id="g", user_id=user_id, role=ROLE_MODERATOR)
    for role, expected in (ROLE_MEMBER, "c"), (ROLE_MODERATOR, "vb"), (ROLE_OWNER, "a"):
        fields = {"viewer_id": "v", "community_id": "g", "role": role, "page_size": 1}
        assert [m.user.user_id for m in net.rows("ListMembers", "members", **fields)] == [*expected]
    with refused("INVALID_ARGUMENT", naming="role is only for the state ACTIVE"):
        roles(net, role=ROLE_MEMBER, state=MEMBERSHIP_STATE_PENDING)


def test_a_users_requests_invitations_and_bans_are_listed_for_that_user_alone(net):
    # One community has the id of the viewer, whose own edges must not be confused with it.
    net.community("own", "v")
    for community_id in "b", "banned", "g":
        net.community(community_id, "a", is_closed=True, description="for members")
    net.JoinCommunity(actor_id="v", community_id="b")
    net.RemoveMember(actor_id="a", community_id="banned", user_id="v", ban=True)
    invite(net, "v")

    def listed(viewer_id, state):
        page = net.ListUserCommunities(viewer_id=viewer_id, user_id="v", state=state)
        rows = zip(page.communities, page.memberships, strict=True)
        return [(c.community_id, c.description, m.state, m.role) for c, m in rows]

    assert listed("v", 0) == listed("b", 0) == [("own", "", MEMBERSHIP_STATE_ACTIVE, ROLE_OWNER)]
    for state, community_id in (2, "b"), (3, "banned"), (4, "g"):
        assert listed("v", state) == [(community_id, "", state, 0)]
        assert listed("a", state) == listed("b", state) == []
