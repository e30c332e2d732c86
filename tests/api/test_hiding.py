"""Every way of hiding, against every surface. The first read after the change shows nothing."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import grpc
import pytest

from tests.client import CHRONOLOGICAL, RANKED, reason_of

pytestmark = [
    pytest.mark.usefixtures("patient"),
    pytest.mark.parametrize(
        ("engine", "is_mesh", "transport"),
        [("sqlite", False, "grpc"), ("sqlite", False, "http"), ("postgresql", True, "grpc")],
    ),
]

# It is in all that must be hidden, and in nothing else.
WORD = "zebra"
V = {"viewer_id": "v"}


def says(answer):
    return WORD.encode() in answer.SerializeToString()


def is_found(call, **fields):
    """Whether the answer differs from that about something absent."""
    try:
        call(**fields)
    except grpc.RpcError as error:
        if error.code().name not in ("NOT_FOUND", "PERMISSION_DENIED"):
            raise
        # A suspended actor is refused before anything is looked up.
        return error.code().name != "NOT_FOUND" and reason_of(error) != "SUSPENDED"
    return True


def lists(call, **fields):
    with suppress(grpc.RpcError):
        return says(call(**fields))
    assert not is_found(call, **fields)
    return False


def streams(call, **fields):
    """Reads on to a later event, which shows that the stream has passed the hidden one."""
    with call(**fields) as stream:
        messages = [stream.first]
        while b"the end" not in messages[-1].SerializeToString():
            messages.append(next(stream))
    return any(map(says, messages))


class Scene:
    """a's post mentions v. Under it c reacts, mentions v, and answers v's comment. m owns g."""

    def __init__(self, net, prepare, community_id):
        self.net = net
        net.users("m", "herald")
        net.follow("v", "herald")
        net.community("g", "m", "a")
        prepare(net)
        net.notify()
        net.MarkRead(actor_id="v", read_token=net.ListNotifications(**V).read_token)
        self.since = net.GetHomeFeed(**V).since_token
        self.own_token = net.ListNotifications(**V).read_token
        with net.WatchAllNotifications() as stream:
            self.all_token = stream.first.resume_token
        net.post("a", "p", text=WORD, community_id=community_id, mentioned_user_ids=["v"])

    def end(self):
        self.net.notify()
        self.net.post("herald", "end", text="the end", mentioned_user_ids=["v"])
        self.net.notify()
        self.net.index()
        self.net.settle()

    def surfaces(self):
        """By RPC: whether it shows anything."""
        net, on_post, on_comment = self.net, {"post_id": "p"}, {"comment_id": "k"}
        new_posts = {"since_token": self.since, **V}
        text = {"update_mask": {"paths": ["text"]}, "actor_id": "v"}
        return {
            "GetHomeFeed": lambda: any(
                says(net.GetHomeFeed(**fields))
                for fields in ({"order": RANKED, **V}, {"order": CHRONOLOGICAL, **V}, new_posts)
            ),
            "GetCommunityFeed": partial(lists, net.GetCommunityFeed, community_id="g", **V),
            "GetProfileFeed": partial(lists, net.GetProfileFeed, user_id="a", **V),
            "GetPost": partial(is_found, net.GetPost, **on_post, **V),
            "BatchGetPosts": partial(lists, net.BatchGetPosts, post_ids=["p"], **V),
            "BatchGetFeedItems": partial(lists, net.BatchGetFeedItems, post_ids=["p"], **V),
            "CountNewPosts": lambda: net.CountNewPosts(**new_posts).count != 1,
            "ListComments": lambda: (
                lists(net.ListComments, **on_post, **V)
                or lists(net.ListComments, parent_comment_id="mine", **on_post, **V)
            ),
            "GetComment": partial(is_found, net.GetComment, **on_comment, **V),
            "ListReactions": lambda: (
                lists(net.ListReactions, **on_post, **V)
                or lists(net.ListReactions, **on_comment, **V)
            ),
            "SearchPosts": partial(lists, net.SearchPosts, query=WORD, **V),
            "ListNotifications": partial(lists, net.ListNotifications, **V),
            "GetUnreadCount": lambda: net.GetUnreadCount(**V).count != 1,
            "WatchHomeFeed": partial(streams, net.WatchHomeFeed, **new_posts),
            "WatchNotifications": partial(
                streams, net.WatchNotifications, resume_token=self.own_token, **V
            ),
            "WatchAllNotifications": self._gateway_tells_v,
            # A write that is refused otherwise than for an absent post would show that it is there.
            "UpdatePost": partial(is_found, net.UpdatePost, post=on_post, **text),
            "DeletePost": partial(is_found, net.DeletePost, actor_id="v", **on_post),
            "RemovePost": partial(is_found, net.RemovePost, actor_id="v", **on_post),
            "RestorePost": partial(is_found, net.RestorePost, actor_id="v", **on_post),
            "UpdateComment": partial(
                is_found, net.UpdateComment, comment={"text": "x", **on_comment}, **text
            ),
            **{
                rpc: partial(is_found, getattr(net, rpc), actor_id="v", **on_comment)
                for rpc in ("DeleteComment", "RemoveComment", "RestoreComment", "CreateReport")
            },
            "DeleteReaction": partial(is_found, net.DeleteReaction, actor_id="v", **on_comment),
            "SetReaction": partial(is_found, net.SetReaction, actor_id="v", **on_comment),
            "CreateComment": partial(
                is_found,
                net.CreateComment,
                actor_id="v",
                comment={"text": "x", "parent_comment_id": "k", **on_post},
            ),
        }

    def _gateway_tells_v(self):
        with self.net.WatchAllNotifications(resume_token=self.all_token) as stream:
            rows = []
            while not any(row.post.text == "the end" for row in rows):
                rows += next(stream).notifications
        return any(says(row) for row in rows if row.user_id == "v")

    def showing(self, but=()):
        return {rpc for rpc, shows in self.surfaces().items() if rpc not in but and shows()}


def follower(net):
    net.follow("v", "a")


def private_follower(net):
    follower(net)
    go_private(net)


def member(net):
    net.JoinCommunity(actor_id="v", community_id="g")


def closed_member(net):
    for user_id in "vc":
        net.JoinCommunity(actor_id=user_id, community_id="g")
    close(net)


def hidden_member(net):
    closed_member(net)
    hide(net)


def stranger(_):
    pass


def go_private(net):
    net.follow("c", "a")
    net.update("UpdateUser", "user", "a", is_private=True)


def close(net):
    net.update("UpdateCommunity", "community", "g", "m", is_closed=True)


def hide(net):
    net.update("UpdateCommunity", "community", "g", "m", is_closed=True, is_hidden=True)


def remove_and_invite(net):
    for rpc in net.RemoveMember, net.InviteMember:
        rpc(actor_id="m", community_id="g", user_id="v")


def make_moderator(net, role="ROLE_MODERATOR"):
    net.SetMemberRole(actor_id="m", community_id="g", user_id="v", role=role)


def suspend_as_a_moderator(net):
    make_moderator(net)
    net.SuspendUser(user_id="v")


def demote_a_blocked_moderator(net):
    make_moderator(net)
    net.Block(actor_id="a", user_id="v")
    assert net.item("v", "p").post.text == WORD
    make_moderator(net, "ROLE_MEMBER")


def call(rpc, **fields):
    return lambda net: getattr(net, rpc)(**fields)


@dataclass
class Way:
    prepare: object
    hide: object
    community_id: str = ""


IN_G = {"community_id": "g"}
POST_WAYS = {
    "post deleted": Way(member, call("DeletePost", actor_id="a", post_id="p"), "g"),
    "removed by a moderator": Way(member, call("RemovePost", actor_id="m", post_id="p"), "g"),
    "removed by an admin": Way(
        follower, call("RemovePost", actor_id="staff", post_id="p", as_admin=True)
    ),
    "viewer blocks author": Way(member, call("Block", actor_id="v", user_id="a"), "g"),
    "author blocks viewer": Way(member, call("Block", actor_id="a", user_id="v"), "g"),
    "author gone private": Way(stranger, go_private),
    "post narrowed": Way(
        stranger, lambda net: net.update("UpdatePost", "post", "p", "a", visibility=2)
    ),
    "follower suspended": Way(private_follower, call("SuspendUser", user_id="v")),
    "member of a closed community suspended": Way(
        closed_member, call("SuspendUser", user_id="v"), "g"
    ),
    "moderator of a closed community suspended": Way(closed_member, suspend_as_a_moderator, "g"),
    "blocked moderator demoted": Way(member, demote_a_blocked_moderator, "g"),
    "follower removed": Way(private_follower, call("RemoveFollower", actor_id="a", user_id="v")),
    "left a closed community": Way(
        closed_member, call("LeaveCommunity", actor_id="v", **IN_G), "g"
    ),
    "banned from a closed community": Way(
        closed_member, call("RemoveMember", actor_id="m", user_id="v", ban=True, **IN_G), "g"
    ),
    "community closed": Way(stranger, close, "g"),
    "community hidden": Way(stranger, hide, "g"),
    "left a hidden community": Way(
        hidden_member, call("LeaveCommunity", actor_id="v", **IN_G), "g"
    ),
    "only invited back to a hidden community": Way(hidden_member, remove_and_invite, "g"),
    "community deleted": Way(member, call("DeleteCommunity", actor_id="m", **IN_G), "g"),
    "author suspended": Way(member, call("SuspendUser", user_id="a"), "g"),
    "author deleted": Way(member, call("DeleteUser", user_id="a"), "g"),
}
COMMENT_WAYS = {
    "comment deleted": call("DeleteComment", actor_id="c", comment_id="k"),
    "comment removed": call("RemoveComment", actor_id="m", comment_id="k"),
    "viewer blocks commenter": call("Block", actor_id="v", user_id="c"),
    "commenter blocks viewer": call("Block", actor_id="c", user_id="v"),
    "commenter suspended": call("SuspendUser", user_id="c"),
    "commenter deleted": call("DeleteUser", user_id="c"),
}
# These would change the scene if they found anything, so they are tried only afterwards.
CHANGING = {"DeleteReaction", "SetReaction", "CreateComment"}
OF_HOME = {"GetHomeFeed", "CountNewPosts", "WatchHomeFeed"}
OF_COMMENTS = {
    *("ListComments", "GetComment", "ListReactions", "ListNotifications", "GetUnreadCount"),
    *("WatchNotifications", "WatchAllNotifications", "UpdateComment", "DeleteComment"),
    *("RemoveComment", "RestoreComment", "CreateReport", *CHANGING),
}
# Why each other RPC is no surface.
OTHERS = {
    "it deals in users and communities alone": [
        *("CreateUser", "UpdateUser", "GetUser", "BatchGetUsers", "DeleteUser", "SuspendUser"),
        *("UnsuspendUser", "Follow", "Unfollow", "ApproveFollower", "RemoveFollower", "Block"),
        *("Unblock", "Mute", "Unmute", "ListFollowers", "ListFollowing", "ListBlockedUsers"),
        *("ListMutedUsers", "BatchGetRelationships", "CreateCommunity", "UpdateCommunity"),
        *("GetCommunity", "DeleteCommunity", "JoinCommunity", "LeaveCommunity", "ApproveMember"),
        *("RemoveMember", "UnbanMember", "SetMemberRole", "ListMembers", "ListUserCommunities"),
        *("ImportUsers", "ImportFollows", "ImportBlocks", "ImportMutes", "ImportCommunities"),
        *("ImportMembers", "SearchUsers", "SearchCommunities", "InviteMember"),
    ],
    "it returns only what the actor gave it": [
        "CreatePost",
        "CreateAppeal",
        "MarkRead",
        "MarkSeen",
        "Rank",
    ],
    "it is for moderators and authors, and test_moderation.py has its rules": [
        *("ListReports", "ResolveReport", "ListRemovals", "ListAuditEntries"),
    ],
    "it is an export for admins, and test_export.py has its rules": [
        "ExportGraph",
        "ExportPosts",
        "ExportInteractions",
    ],
    "it has content only for admins, and test_events.py has its rules": ["WatchEvents"],
    "it is for admins, and returns no content": [
        *("ExplainPost", "GetFeedPolicy", "UpdateFeedPolicy", "VerifyFeeds", "GetFeedStatus"),
        *("ListUserIds", "GetGraphShape", "SampleTraffic"),
        *("ImportPosts", "ImportComments", "ImportReactions", "RebuildIndex", "GetIndexStatus"),
        *("ImportReports", "ImportAuditEntries"),
        *("GetPolicy", "UpdatePolicy", "GetStatus", "ResetFeeds"),
    ],
}


def reportable_despite(way):
    """No block stops a report, whose answer holds no content."""
    return {"CreateReport"} if "block" in way else set()


@pytest.mark.parametrize("way", POST_WAYS)
def test_a_hidden_post_shows_on_no_surface(net, way):
    reportable, way = reportable_despite(way), POST_WAYS[way]
    scene = Scene(net, way.prepare, way.community_id)
    net.comment("v", "p", "mine")
    net.comment("c", "p", "k", text=WORD, mentioned_user_ids=["v"])
    net.comment("c", "p", "reply", "mine", text=WORD)
    net.react("p", "c", kind=WORD)
    net.SetReaction(actor_id="c", comment_id="mine", kind=WORD)
    scene.end()
    never = {*([] if way.community_id else ["GetCommunityFeed"])}
    never |= OF_HOME if way.prepare is stranger else set()
    assert scene.showing(but=CHANGING) == scene.surfaces().keys() - CHANGING - never
    way.hide(net)
    assert scene.showing() == reportable


@pytest.mark.parametrize("way", COMMENT_WAYS)
def test_a_hidden_comment_shows_on_no_surface(net, way):
    scene = Scene(net, member, "g")
    net.update("UpdatePost", "post", "p", "a", text="plain", mentioned_user_ids=[])
    net.comment("v", "p", "mine")
    net.comment("c", "p", "k", "mine", text=WORD)
    net.SetReaction(actor_id="b", comment_id="k", kind=WORD)
    if "commenter" in way:
        net.react("p", "c", kind=WORD)
        net.SetReaction(actor_id="c", comment_id="mine", kind=WORD)
    scene.end()
    others = scene.surfaces().keys() - OF_COMMENTS
    assert scene.showing(but=others | CHANGING) == OF_COMMENTS - CHANGING
    COMMENT_WAYS[way](net)
    assert scene.showing(but=others) == reportable_despite(way)


@pytest.mark.parametrize("blocker", ["a", "v"])
def test_a_block_hides_nothing_where_a_moderator_looks_and_all_that_comes_to_them(net, blocker):
    scene = Scene(net, member, "g")
    make_moderator(net)
    net.comment("v", "p", "mine")
    net.comment("c", "p", "k", "mine", text=WORD)
    net.react("p", "c", kind=WORD)
    scene.end()
    for other in "ac":
        actor_id, user_id = (other, "v") if blocker == "a" else ("v", other)
        net.Block(actor_id=actor_id, user_id=user_id)
    reads = {rpc for rpc in scene.surfaces() if re.match("Get|Batch|List|Count|Search|Watch", rpc)}
    assert scene.showing(but=scene.surfaces().keys() - reads) == {
        *("GetCommunityFeed", "GetPost", "BatchGetPosts", "BatchGetFeedItems", "SearchPosts"),
        *("ListComments", "GetComment"),
    }


def test_every_public_rpc_is_a_surface_or_has_a_reason_not_to_be(net):
    served = {path for path in net.process.runtime.local_methods if ".internal." not in path}
    classified = [*Scene(net, stranger, "").surfaces(), *(n for ns in OTHERS.values() for n in ns)]
    names = [path.rpartition("/")[2] for path in served]
    assert not {*names} - {*classified}, "add these RPCs to Scene.surfaces or to OTHERS"
    assert sorted(classified) == sorted(names)
