"""An ordinary request for each public RPC, in an order that keeps them valid."""

from collections.abc import Callable, Mapping
from typing import Any

from bench.calls.data import Subjects

Fields = dict[str, Any]
# A function is given this round's answers so far, by label.
Case = Fields | Callable[[Mapping[str, Any]], Fields]

YARDSTICK = "GetHomeFeed, chronological"
IMPORT_ROWS = 100
_OLD_TIME = {"create_time": {"seconds": 10**9}}
_OLD = {"text": "From long ago", **_OLD_TIME}


def cases_of(round_: int, subjects: Subjects) -> dict[str, Case]:
    """One round's requests, by label. A label is an RPC's name, and perhaps a remark."""
    user, other = subjects.users[round_], subjects.users[round_ + 1]
    post, community = subjects.posts[round_], subjects.communities[round_]
    # Each round has a new user, who has a community, a post and a comment of their own.
    new = f"new{round_}"
    viewer, by_new, by_user = {"viewer_id": user}, {"actor_id": new}, {"actor_id": user}
    admin = {"actor_id": other, "as_admin": True}
    to_new, club = {**by_user, "user_id": new}, {"community_id": new}
    member, own_post, own_comment = (
        {**by_new, **club, "user_id": user},
        {"post_id": new},
        {"comment_id": new},
    )
    batch = [f"{new}.{n}" for n in range(IMPORT_ROWS)]
    some_users, some_posts = subjects.users[round_:][:20], subjects.posts[round_:][:20]

    def masked(resource: str, **values: Any) -> Fields:
        return {resource: {f"{resource}_id": new, **values}, "update_mask": {"paths": [*values]}}

    def rows(make: Callable[[str], Fields]) -> Fields:
        return {"rows": [make(id_) for id_ in batch]}

    def since(answers: Mapping[str, Any]) -> Fields:
        return {**viewer, "since_token": answers[YARDSTICK].since_token}

    return {
        YARDSTICK: {**viewer, "order": "FEED_ORDER_CHRONOLOGICAL"},
        "GetHomeFeed, ranked": viewer,
        "GetHomeFeed, a tag that no post has": {**viewer, "filter": {"tags": ["rare"]}},
        "GetCommunityFeed": {**viewer, "community_id": community},
        "GetProfileFeed": {**viewer, "user_id": other},
        "BatchGetFeedItems": {**viewer, "post_ids": some_posts},
        "CountNewPosts": since,
        "MarkSeen": {**by_user, "post_ids": [f"{post}-{n}" for n in range(20)]},
        "WatchHomeFeed": since,
        "ExplainPost": {**viewer, "post_id": post},
        "GetUser": {**viewer, "user_id": other},
        "BatchGetUsers": {**viewer, "user_ids": some_users},
        "BatchGetRelationships": {**viewer, "user_ids": some_users},
        "ListFollowers": {**viewer, "user_id": other},
        "ListFollowing": {**viewer, "user_id": other},
        "GetCommunity": {**viewer, "community_id": community},
        "ListMembers": {**viewer, "community_id": community},
        "ListMembers, owners": {**viewer, "community_id": community, "role": "ROLE_OWNER"},
        "ListUserCommunities": {**viewer, "user_id": other},
        "GetPost": {**viewer, "post_id": post},
        "BatchGetPosts": {**viewer, "post_ids": some_posts},
        "ListComments": {**viewer, "post_id": post},
        "SearchPosts": {**viewer, "query": "about"},
        "SearchUsers": {**viewer, "query": "jo"},
        "SearchCommunities": {**viewer, "query": "wall"},
        "CreateUser": {"user": {"user_id": new, "is_private": True}},
        "UpdateUser": masked("user", display_name="Someone new"),
        "Follow": to_new,
        "ApproveFollower": {**by_new, "user_id": user},
        "CreateCommunity": {**by_new, "community": {**club, "is_closed": True}},
        "UpdateCommunity": by_new | masked("community", description="A club"),
        "JoinCommunity": by_user | club,
        "ApproveMember": member,
        "SetMemberRole": {**member, "role": "ROLE_MODERATOR"},
        "CreatePost": {**by_new, "post": {**own_post, **club, "text": "Hello"}},
        "UpdatePost": by_new | masked("post", text="Hello again"),
        "SetReaction": {**by_new, "post_id": post},
        "ListReactions": {**viewer, "post_id": post},
        "DeleteReaction": {**by_new, "post_id": post},
        "CreateComment": {**by_user, "comment": {**own_comment, **own_post, "text": "Welcome"}},
        "UpdateComment": by_user | masked("comment", text="Welcome back"),
        "GetComment": viewer | own_comment,
        "ListNotifications": {"viewer_id": new},
        "GetUnreadCount": {"viewer_id": new},
        "MarkRead": lambda answers: {
            **by_new,
            "read_token": answers["ListNotifications"].read_token,
        },
        "WatchNotifications": viewer,
        "WatchAllNotifications": {},
        "WatchEvents": {},
        "CreateReport": {**by_user, **own_post, "reason": "Spam"},
        "ListReports": {"viewer_id": new, **club},
        "ResolveReport": lambda answers: {
            **admin,
            "report_id": answers["CreateReport"].report.report_id,
        },
        "RemovePost": admin | own_post,
        "ListRemovals": {"viewer_id": new},
        "CreateAppeal": {**by_new, **own_post, "reason": "It isn't spam"},
        "RestorePost": admin | own_post,
        "RemoveComment": admin | own_comment,
        "RestoreComment": admin | own_comment,
        "ListAuditEntries": {"viewer_id": new, **club},
        "DeleteComment": by_user | own_comment,
        "DeletePost": by_new | own_post,
        "LeaveCommunity": by_user | club,
        "RemoveMember": {**member, "ban": True},
        "UnbanMember": member,
        "InviteMember": member,
        "RemoveFollower": {**by_new, "user_id": user},
        "Unfollow": to_new,
        "Mute": to_new,
        "ListMutedUsers": viewer,
        "Unmute": to_new,
        "Block": to_new,
        "ListBlockedUsers": viewer,
        "Unblock": to_new,
        "SuspendUser": {"user_id": new},
        "UnsuspendUser": {"user_id": new},
        "Rank": {"viewers": [_candidates(subjects.posts[:200])]},
        "GetPolicy": {},
        "UpdatePolicy": {"policy": {}, "update_mask": {"paths": ["paused"]}},
        "GetStatus": {},
        "SampleTraffic": {},
        "GetFeedPolicy": {},
        "UpdateFeedPolicy": {"policy": {}, "update_mask": {"paths": ["variants"]}},
        "GetFeedStatus": {},
        "VerifyFeeds": {"user_ids": [user]},
        "GetIndexStatus": {},
        "GetGraphShape": {},
        "ListUserIds": {},
        "ExportGraph": {"only_user_id": user},
        "ExportPosts": {"only_user_id": user},
        "ExportInteractions": {"only_user_id": user},
        "ImportUsers": rows(lambda id_: {"user_id": id_}),
        "ImportFollows": rows(lambda id_: {"follower_id": id_, "followee_id": new}),
        "ImportBlocks": rows(lambda id_: {"actor_id": id_, "user_id": user}),
        "ImportMutes": rows(lambda id_: {"actor_id": id_, "user_id": other}),
        "ImportCommunities": rows(
            lambda id_: {"community": {"community_id": id_}, "owner_id": id_}
        ),
        "ImportMembers": rows(lambda id_: {**club, "user_id": id_}),
        "ImportPosts": rows(lambda id_: {"post_id": id_, "author_id": id_, **_OLD}),
        "ImportComments": rows(
            lambda id_: {"comment_id": id_, "post_id": id_, "author_id": id_, **_OLD}
        ),
        "ImportReactions": rows(lambda id_: {"user_id": id_, "post_id": id_}),
        "ImportReports": rows(
            lambda id_: {"report_id": id_, "reporter_id": id_, "user_id": user, **_OLD_TIME}
        ),
        "ImportAuditEntries": rows(
            lambda id_: {"entry_id": id_, "action": "AUDIT_ACTION_BAN", "user_id": id_, **_OLD_TIME}
        ),
        "DeleteCommunity": by_new | club,
        "DeleteUser": {"user_id": new},
        "ResetFeeds": {},
        "RebuildIndex": {},
    }


def _candidates(post_ids: list[str]) -> Fields:
    ids = dict.fromkeys(["post_ids", "author_ids", "source_ids"], post_ids)
    numbers = "age_hours reaction_counts comment_counts author_affinities content_preferences"
    return ids | {name: [1] * len(post_ids) for name in numbers.split()}
