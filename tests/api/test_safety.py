"""What an abuser, a victim, a moderator and an admin can each do, around blocks and suspensions."""

import base64

import pytest

from circulo.graph.v1.community_pb2 import MEMBERSHIP_STATE_ACTIVE, ROLE_MODERATOR, ROLE_OWNER
from circulo.graph.v1.follow_pb2 import FOLLOW_STATE_ACTIVE, FOLLOW_STATE_PENDING
from tests.api.test_moderation import ADMIN, queue, trail
from tests.client import at, refused
from tests.tokens import SECRET, token

either_blocks = pytest.mark.parametrize(("blocker", "blocked"), ["av", "va"])


def roles(net, community_id="g"):
    members = net.rows("ListMembers", "members", viewer_id="v", community_id=community_id)
    return {member.user.user_id: member.role for member in members}


def comment_ids(items):
    return [item.comment.comment_id for item in items]


def test_a_suspended_user_is_nobodys_follower_and_no_communitys_member(net):
    net.users("private", is_private=True)
    net.follow("b", "private", "a")
    net.community("g", "c", "b", is_closed=True)
    net.home("b")
    net.SuspendUser(user_id="b")
    net.post("private", "private")
    net.post("c", "closed", community_id="g")
    net.post("a", "followers", visibility="VISIBILITY_FOLLOWERS")
    net.post("a", "public")
    net.settle()
    net.index()
    assert net.home("b") == net.search("b", "text") == ["public"]
    for post_id in ("private", "closed", "followers"):
        with refused("NOT_FOUND"):
            net.GetPost(viewer_id="b", post_id=post_id)
    assert not net.ListMembers(viewer_id="b", community_id="g").members
    net.UnsuspendUser(user_id="b")
    assert net.home("b") == ["public", "followers", "closed", "private"]


def test_others_can_shut_a_suspended_user_out_and_that_outlasts_the_suspension(net):
    net.follow("b", "a", "v")
    net.community("g", "c", "b")
    net.SuspendUser(user_id="b")
    net.Block(actor_id="a", user_id="b")
    net.Mute(actor_id="v", user_id="b")
    net.RemoveFollower(actor_id="v", user_id="b")
    net.RemoveMember(actor_id="c", community_id="g", user_id="b", ban=True)
    assert net.CreateReport(actor_id="a", user_id="b").report.user_id == "b"
    assert [user.user_id for user in net.ListBlockedUsers(viewer_id="a").users] == ["b"]
    net.UnsuspendUser(user_id="b")
    assert not net.ListFollowing(viewer_id="b", user_id="b").follows
    assert roles(net) == {"c": ROLE_OWNER}


def test_a_suspended_user_can_appeal_read_their_inbox_and_delete_what_is_theirs(net):
    net.posts("a", "p", 2)
    net.post("b", "theirs")
    net.comment("a", "theirs", "own")
    net.comment("b", "p1", "other")
    net.react("theirs", "a")
    net.follow("v", "a")
    net.notify()
    net.RemovePost(post_id="p0", **ADMIN)
    net.SuspendUser(user_id="a")
    assert net.CreateAppeal(actor_id="a", post_id="p0", reason="a joke").report.is_appeal
    net.MarkRead(actor_id="a", read_token=net.ListNotifications(viewer_id="a").read_token)
    net.MarkSeen(actor_id="a", post_ids=["theirs"])
    with refused("PERMISSION_DENIED", "SUSPENDED"):
        net.DeleteComment(actor_id="a", comment_id="other")
    net.DeleteReaction(actor_id="a", post_id="theirs")
    net.DeleteComment(actor_id="a", comment_id="own")
    net.DeletePost(actor_id="a", post_id="p1")
    net.UnsuspendUser(user_id="a")
    item = net.item("v", "theirs")
    assert (net.home("a"), item.reaction_count, item.comment_count) == ([], 0, 0)
    assert [row.is_unread for row in net.inbox("a")] == [False]


def test_a_suspended_moderator_has_no_power(net):
    net.community("g", "c", "a", "b")
    net.SetMemberRole(actor_id="c", community_id="g", user_id="b", role=ROLE_MODERATOR)
    net.post("a", "p", community_id="g")
    net.SuspendUser(user_id="b")
    for act in (
        lambda: net.RemovePost(actor_id="b", post_id="p"),
        lambda: net.RemoveMember(actor_id="b", community_id="g", user_id="a"),
        lambda: net.ListReports(viewer_id="b", community_id="g"),
        lambda: net.ListAuditEntries(viewer_id="b", community_id="g"),
    ):
        with refused("PERMISSION_DENIED"):
            act()


def test_a_member_cannot_hide_from_the_moderators_by_blocking_them(net):
    net.community("g", "c", "a", "v")
    net.post("v", "host", community_id="g")
    net.Block(actor_id="a", user_id="c")
    net.post("a", "p", community_id="g")
    net.post("a", "elsewhere")
    net.comment("a", "host", "k")
    net.index()
    assert net.walk("GetCommunityFeed", viewer_id="c", community_id="g") == ["p", "host"]
    assert (net.search("c", "text"), comment_ids(net.thread("c", "host"))) == (["p", "host"], ["k"])
    assert net.home("c") == ["host"]
    # Seeing it is for moderating. The block still keeps the moderator from answering.
    for answer in (lambda: net.react("p", "c"), lambda: net.comment("c", "host", "r", "k")):
        with refused("PERMISSION_DENIED", "BLOCKED"):
            answer()
    net.RemoveComment(actor_id="c", comment_id="k")
    net.RemovePost(actor_id="c", post_id="p")
    assert net.walk("GetCommunityFeed", viewer_id="v", community_id="g") == ["host"]


@either_blocks
def test_a_block_stops_no_report_and_the_answer_holds_no_content(net, blocker, blocked):
    net.post("a", "p", text="abuse")
    net.post("a", "narrow", visibility="VISIBILITY_FOLLOWERS")
    net.post("b", "host")
    net.comment("a", "host", "k", text="abuse")
    net.comment("b", "p", "under")
    net.Block(actor_id=blocker, user_id=blocked)
    targets = [{"post_id": "p"}, {"comment_id": "k"}, {"comment_id": "under"}, {"user_id": "a"}]
    for target in targets:
        answer = net.CreateReport(actor_id="v", **target)
        assert answer.report.report_id
        assert b"abuse" not in answer.SerializeToString()
    with refused("NOT_FOUND"):
        net.CreateReport(actor_id="v", post_id="narrow")
    assert len(net.ListReports(viewer_id="staff", as_admin=True).reports) == len(targets)


@either_blocks
def test_a_follower_can_still_report_what_they_saw_before_a_block(net, blocker, blocked):
    net.update("UpdateUser", "user", "a", is_private=True)
    net.follow("v", "a")
    net.Follow(actor_id="b", user_id="a")
    net.post("a", "p")
    net.Block(actor_id=blocker, user_id=blocked)
    net.Block(actor_id="a", user_id="b")
    assert net.CreateReport(actor_id="v", post_id="p").report.post_id == "p"
    net.Unblock(actor_id=blocker, user_id=blocked)
    for outsider in "vb":
        with refused("NOT_FOUND"):
            net.CreateReport(actor_id=outsider, post_id="p")


@either_blocks
def test_an_imported_block_leaves_a_former_follower_able_to_report_too(net, blocker, blocked):
    net.follow("v", "a")
    net.post("a", "p", visibility="VISIBILITY_FOLLOWERS")
    net.ImportBlocks(rows=[{"actor_id": blocker, "user_id": blocked}])
    assert net.CreateReport(actor_id="v", post_id="p").report.post_id == "p"


def test_an_owner_cannot_close_reports_about_themself_by_removing_and_restoring(net):
    net.community("g", "c", "v")
    net.post("c", "p", community_id="g")
    net.CreateReport(actor_id="v", post_id="p")
    net.RemovePost(actor_id="c", post_id="p")
    net.RestorePost(actor_id="c", post_id="p")
    assert [report.post_id for report in queue(net, "staff")] == ["p"]


def test_an_admins_removal_can_be_appealed_after_a_moderator_dismissed_an_appeal(net):
    net.community("g", "c", "a")
    net.post("a", "p", community_id="g")
    net.RemovePost(actor_id="c", post_id="p")
    first = net.CreateAppeal(actor_id="a", post_id="p").report
    net.ResolveReport(actor_id="c", report_id=first.report_id)
    net.RemovePost(post_id="p", **ADMIN)
    second = net.CreateAppeal(actor_id="a", post_id="p").report
    assert [report.report_id for report in queue(net, "staff")] == [second.report_id]


def test_an_admin_can_give_a_closed_community_to_someone_who_asked_to_join(net):
    net.community("g", "c", is_closed=True)
    net.JoinCommunity(actor_id="v", community_id="g")
    net.SuspendUser(user_id="c")
    net.SetMemberRole(community_id="g", user_id="v", role=ROLE_OWNER, **ADMIN)
    net.RemoveMember(community_id="g", user_id="c", ban=True, **ADMIN)
    assert roles(net) == {"v": ROLE_OWNER}
    assert net.GetCommunity(viewer_id="v", community_id="g").community.member_count == 1


@either_blocks
def test_a_posts_author_deletes_a_comment_under_it_despite_a_block(net, blocker, blocked):
    net.post("v", "p")
    net.comment("a", "p", "k")
    net.Block(actor_id=blocker, user_id=blocked)
    net.DeleteComment(actor_id="v", comment_id="k")
    assert net.thread("b", "p") == []


def test_an_admin_runs_a_community_whose_owner_is_suspended(net):
    net.community("g", "c", "a", "b")
    net.SuspendUser(user_id="c")
    in_g = {"community_id": "g", **ADMIN}
    net.SetMemberRole(user_id="a", role=ROLE_OWNER, **in_g)
    net.RemoveMember(user_id="c", **in_g)
    net.RemoveMember(user_id="b", ban=True, **in_g)
    net.UnbanMember(user_id="b", **in_g)
    net.UnsuspendUser(user_id="c")
    assert roles(net) == {"a": ROLE_OWNER}
    closed = {"community_id": "g", "is_closed": True}
    update = net.UpdateCommunity(community=closed, update_mask={"paths": ["is_closed"]}, **ADMIN)
    assert update.community.is_closed
    net.DeleteCommunity(**in_g)
    assert [entry[:3] for entry in trail(net, "staff") if entry[1] == "staff"] == [
        ("SET_ROLE", "staff", "a"),
        ("REMOVE_MEMBER", "staff", "c"),
        ("BAN", "staff", "b"),
        ("UNBAN", "staff", "b"),
        ("UPDATE_COMMUNITY", "staff", ""),
        ("DELETE_COMMUNITY", "staff", "a"),
    ]


def test_a_suspended_member_inherits_no_community(net):
    net.community("g", "c", "a", "b")
    net.SetMemberRole(actor_id="c", community_id="g", user_id="a", role=ROLE_MODERATOR)
    net.SuspendUser(user_id="a")
    net.DeleteUser(user_id="c")
    net.UnsuspendUser(user_id="a")
    assert roles(net) == {"a": ROLE_MODERATOR, "b": ROLE_OWNER}


def test_each_ban_and_change_of_role_is_audited_once(net):
    net.community("g", "c", "a", "b")
    in_g = {"actor_id": "c", "community_id": "g"}
    for _ in range(2):
        net.RemoveMember(user_id="a", ban=True, **in_g)
        net.SetMemberRole(user_id="b", role=ROLE_MODERATOR, **in_g)
    assert trail(net) == [("BAN", "c", "a", ""), ("SET_ROLE", "c", "b", "")]


def test_the_audit_trail_is_in_the_order_of_events_across_services(net):
    net.community("g", "c", "a", "b")
    net.post("a", "p", community_id="g")
    net.comment("b", "p", "k")
    net.RemoveMember(actor_id="c", community_id="g", user_id="b", ban=True)
    net.RemoveComment(actor_id="c", comment_id="k")
    net.SuspendUser(user_id="a")
    net.RemovePost(actor_id="c", post_id="p")
    assert [entry[0] for entry in trail(net, "staff")] == ["BAN", "REMOVE", "SUSPEND", "REMOVE"]


@pytest.mark.parametrize("rpc", ["ListReactions", "ListComments"])
def test_a_page_token_tells_nothing_of_the_hidden_row_that_it_ends_at(net, monkeypatch, rpc):
    monkeypatch.setattr("circulo_core.api.paging.SCAN_BUDGET", 2)
    net.post("a", "p")
    for user_id in ("hidden" * length for length in range(1, 9)):
        net.users(user_id)
        net.Block(actor_id=user_id, user_id="v")
        net.react("p", user_id)
        net.comment(user_id, "p", user_id)
    tokens = [page.next_page_token for page in net.pages(rpc, viewer_id="v", post_id="p")][:-1]
    assert len(tokens) > 2
    assert not any(b"hidden" in base64.urlsafe_b64decode(each + "==") for each in tokens)
    assert len(set(map(len, tokens))) == 1


def test_a_placeholder_shows_only_if_it_leads_to_something(net):
    net.post("a", "p")
    net.comment("b", "p", "top")
    net.comment("b", "p", "reply", "top")
    net.Block(actor_id="v", user_id="b")
    assert net.thread("v", "p") == []
    with refused("NOT_FOUND"):
        net.thread("v", "p", "top")
    net.comment("c", "p", "deep", "reply")
    levels = [comment_ids(net.thread("v", "p", parent)) for parent in ("", "top", "reply")]
    assert levels == [["top"], ["reply"], ["deep"]]
    net.SuspendUser(user_id="c")
    assert net.thread("v", "p") == []


def test_asking_again_after_the_target_has_opened_takes_effect(net):
    net.users("private", is_private=True)
    net.community("g", "c", is_closed=True)
    assert net.Follow(actor_id="v", user_id="private").state == FOLLOW_STATE_PENDING
    net.JoinCommunity(actor_id="v", community_id="g")
    net.update("UpdateUser", "user", "private", is_private=False)
    net.update("UpdateCommunity", "community", "g", "c", is_closed=False)
    assert net.Follow(actor_id="v", user_id="private").state == FOLLOW_STATE_ACTIVE
    assert net.JoinCommunity(actor_id="v", community_id="g").state == MEMBERSHIP_STATE_ACTIVE
    net.post("private", "p")
    net.post("c", "q", community_id="g")
    assert net.home("v") == ["q", "p"]
    assert net.GetUser(viewer_id="v", user_id="private").user.follower_count == 1


def test_a_user_token_cannot_backdate(serve):
    net = serve(jwt_secret=SECRET)
    net.token = token("service")
    net.users("a")
    past = {"create_time": at(net.now() - 3600)}
    net.post("a", "p", **past)
    net.token = token("user", "a")
    for write in (lambda: net.post("a", "q", **past), lambda: net.comment("a", "p", "k", **past)):
        with refused("PERMISSION_DENIED", "SCOPE_REQUIRED", naming="create_time"):
            write()
    assert (net.home("a"), net.thread("a", "p")) == (["p"], [])
    soon = {"create_time": at(net.now() + 60)}
    created = net.post("a", "q", **soon), net.comment("a", "p", "k", **soon)
    net.clock_offset += 120
    assert (net.post("a", "q", **soon), net.comment("a", "p", "k", **soon)) == created
