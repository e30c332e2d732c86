"""Each public RPC's largest and most awkward requests, in an order that keeps them valid.

The imports come first and build the network. `STAR` follows, is followed by, blocks and mutes
thousands, and owns thousands of communities. `FAN` follows `STAR`, and so reads the largest posts.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from bench.bounds import content
from bench.bounds.content import RULES, Fields, accents, ligatures, long_id, long_ids, words
from circulo.feed.v1.admin_pb2 import Variant
from circulo_core.api import limits
from circulo_core.runtime.clock import DAY

ROWS = limits.IMPORT_ROWS
STAR, CLUB, OTHER = long_id("star"), long_id("club0"), long_id("other")
FANS = long_ids("fan", ROWS)
FAN = FANS[0]
MENTIONED = FANS[: RULES["mentioned_user_ids"].max_items]
# As many of the largest posts and comments as one import holds.
LARGE_POSTS, LARGE_COMMENTS = long_ids("large", 92), long_ids("long", 420)
POST, COMMENT = long_id("post"), long_id("comment")
ESSAYS = long_ids("essay", ROWS)
CHAINS = [long_ids(f"chain{n}.", limits.COMMENT_DEPTH + 1) for n in range(4)]
TEXTS = {
    "ligatures": ligatures("text"),
    "combining marks": accents("text"),
    "distinct words": words(RULES["text"].max_bytes // 5, 0),
}
PAGE: Fields = {"page_size": limits.PAGE_SIZE_MAX}
REASON = {"reason": accents("reason")}


class Case(NamedTuple):
    rpc: str
    what: str = ""
    # A function is given the latest answer of each RPC so far.
    fields: Fields | Callable[[Mapping[str, Any]], Fields] = {}  # noqa: RUF012
    # Words that its refusal must hold, if it is past a limit.
    refusal: str = ""


def all_cases() -> list[Case]:
    parts = _graph_imports, _content_imports, _writes, _reads, _moderation, _operations, _deletions
    return [case for part in parts for case in part()]


def _ago(seconds: int) -> Fields:
    return {"create_time": {"seconds": int(time.time()) - seconds}}


def _masked(values: Fields) -> Fields:
    return {"update_mask": {"paths": list(values)}}


def _graph_imports() -> Iterator[Case]:
    def rows(rpc: str, what: str, given: Any) -> Case:
        return Case(rpc, what, {"rows": list(given)})

    small = content.profile({"bio": "x" * 1_800})
    dense = content.profile(content.dense_custom())
    yield rows("ImportUsers", "long profiles", ({"user_id": id_, **small} for id_ in FANS))
    yield rows(
        "ImportUsers", "dense custom", ({"user_id": id_, **dense} for id_ in long_ids("dense", 350))
    )
    gone = {"standing": "STANDING_DELETED"}
    yield rows("ImportUsers", "deleted", ({"user_id": i, **gone} for i in long_ids("gone", ROWS)))
    for rpc, name in ("ImportBlocks", "blocked"), ("ImportMutes", "muted"):
        yield rows(rpc, "", ({"actor_id": STAR, "user_id": id_} for id_ in long_ids(name, ROWS)))
    yield rows("ImportFollows", "of one", ({"follower_id": f, "followee_id": STAR} for f in FANS))
    yield rows("ImportFollows", "by one", ({"follower_id": STAR, "followee_id": f} for f in FANS))
    club = {"display_name": ligatures("display_name"), "description": ligatures("url")}
    yield rows(
        "ImportCommunities",
        "of one owner",
        (
            {"community": {"community_id": id_, "is_closed": True, **club}, "owner_id": STAR}
            for id_ in long_ids("club", ROWS)
        ),
    )
    yield rows("ImportMembers", "", ({"community_id": CLUB, "user_id": id_} for id_ in FANS))


def _content_imports() -> Iterator[Case]:
    def posts(what: str, post_ids: list[str], fields: Callable[[int], Fields]) -> Case:
        common = {"author_id": STAR, "text": "x", **_ago(DAY)}
        rows = [{"post_id": id_, **common, **fields(n)} for n, id_ in enumerate(post_ids)]
        return Case("ImportPosts", what, {"rows": rows})

    def comment(id_: str, **fields: Any) -> Fields:
        common = {"post_id": LARGE_POSTS[0], "author_id": FAN, "text": "x", **_ago(60)}
        return {"comment_id": id_, **common, **fields}

    yield posts("of 1,000 words", ESSAYS, lambda n: {"text": words(1_000, n)})
    yield posts("over 50 years", long_ids("old", 600), lambda n: _ago(30 * DAY * (n + 1)))
    authors = long_ids("dense", 350)
    yield posts("by dense profiles", long_ids("brief", 350), lambda n: {"author_id": authors[n]})
    removed = {"standing": "STANDING_REMOVED", "community_id": CLUB}
    yield posts("removed", long_ids("removed", ROWS), lambda _: removed)
    largest = [content.post_content(text, MENTIONED) | _ago(600) for text in TEXTS.values()]
    yield posts(
        "the largest",
        LARGE_POSTS,
        lambda n: largest[n % len(largest)] | {"community_id": CLUB * (n % 2)},
    )
    history = {"user_id": STAR, "reason": ligatures("reason"), **_ago(DAY)}
    reports = [{"report_id": id_, "reporter_id": id_, **history} for id_ in FANS]
    yield Case("ImportReports", "at one time", {"rows": reports})
    entries = [{"entry_id": id_, "action": "AUDIT_ACTION_REMOVE", **history} for id_ in FANS]
    yield Case("ImportAuditEntries", "at one time", {"rows": entries})
    chains = [
        comment(id_, parent_comment_id=parent)
        for chain in CHAINS
        for id_, parent in zip(chain, ["", *chain], strict=False)
    ]
    yield Case("ImportComments", "deepest threads, replies first", {"rows": chains[::-1]})
    long = {"text": ligatures("text"), "mentioned_user_ids": MENTIONED}
    yield Case(
        "ImportComments", "the largest", {"rows": [comment(id_, **long) for id_ in LARGE_COMMENTS]}
    )
    for what, targets in {
        "to one post": [{"post_id": LARGE_POSTS[0]}],
        "to as many posts": [{"post_id": id_} for id_ in (*LARGE_POSTS, *ESSAYS)],
        "to long comments": [{"post_id": LARGE_POSTS[0], "comment_id": c} for c in LARGE_COMMENTS],
    }.items():
        rows = [
            {"user_id": id_, "kind": f"{n:064}", **targets[n % len(targets)]}
            for n, id_ in enumerate(FANS)
        ]
        yield Case("ImportReactions", what, {"rows": rows})


def _writes() -> Iterator[Case]:
    dense = content.profile(content.dense_custom())
    dense["service_custom"] = content.dense_custom(content.RULES["service_custom"].max_bytes)
    deep = content.profile(content.nested_custom(limits.CUSTOM_DEPTH)) | {"is_private": True}
    yield Case("CreateUser", "", {"user": {"user_id": OTHER, **deep}})
    yield Case("UpdateUser", "", {"user": {"user_id": STAR, **dense}, **_masked(dense)})
    club = dense | {"description": accents("description")}
    new_club = {"community_id": long_id("new"), **club}
    yield Case("CreateCommunity", "", {"actor_id": STAR, "community": new_club})
    changed = {"community": {"community_id": CLUB, **club}, **_masked(club)}
    yield Case("UpdateCommunity", "", {"actor_id": STAR, **changed})

    to_other, to_star = {"actor_id": STAR, "user_id": OTHER}, {"actor_id": OTHER, "user_id": STAR}
    yield Case("Follow", "a private user", to_other)
    for rpc in "ApproveFollower", "RemoveFollower", "Follow", "Unfollow":
        yield Case(rpc, "", to_star)
    for rpc in "Mute", "Unmute", "Block", "Unblock":
        yield Case(rpc, "", to_other)
    joining, member = {"actor_id": OTHER, "community_id": CLUB}, to_other | {"community_id": CLUB}
    yield Case("JoinCommunity", "", joining)
    yield Case("ApproveMember", "", member)
    yield Case("SetMemberRole", "", member | {"role": "ROLE_MODERATOR"})
    yield Case("LeaveCommunity", "", joining)
    yield Case("RemoveMember", "a ban", member | {"ban": True})
    yield Case("UnbanMember", "", member)
    yield Case("InviteMember", "", member)

    # The tokens of these are from before the largest posts and comments, for the streams to resume.
    yield Case("GetHomeFeed", "the first visit", {"viewer_id": FAN, **PAGE})
    yield Case("WatchNotifications", "from now", {"viewer_id": FAN})
    yield Case("WatchAllNotifications", "from now")
    yield Case("WatchEvents", "from now")
    for n, (what, text) in enumerate(TEXTS.items()):
        post = content.post_content(text, MENTIONED)
        ids = {"post_id": long_id(f"new{n}") if n else POST, "community_id": CLUB}
        yield Case("CreatePost", what, {"actor_id": STAR, "post": ids | post})
    post = content.post_content(accents("text"), FANS[-len(MENTIONED) :])
    yield Case(
        "UpdatePost", "", {"actor_id": STAR, "post": {"post_id": POST, **post}, **_masked(post)}
    )

    said = {"text": accents("text"), "mentioned_user_ids": MENTIONED}
    new = {"actor_id": FANS[1], "comment": {"comment_id": COMMENT, "post_id": POST, **said}}
    yield Case("CreateComment", "the largest", new)
    for what, parent, refusal in (("the deepest", -2, ""), ("too deep", -1, "1,000")):
        reply = {"post_id": LARGE_POSTS[0], "parent_comment_id": CHAINS[0][parent], **said}
        yield Case("CreateComment", what, {"actor_id": STAR, "comment": reply}, refusal)
    said = {"text": ligatures("text"), "mentioned_user_ids": FANS[-len(MENTIONED) :]}
    edit = {"comment": {"comment_id": COMMENT, **said}, **_masked(said)}
    yield Case("UpdateComment", "", {"actor_id": FANS[1], **edit})
    reaction = {"actor_id": STAR, "post_id": LARGE_POSTS[0]}
    yield Case("SetReaction", "", reaction | {"kind": ligatures("kind")})
    yield Case("DeleteReaction", "", reaction)


def _reads() -> Iterator[Case]:
    star, fan = {"viewer_id": STAR}, {"viewer_id": FAN}
    most = RULES["user_ids"].max_items
    yield Case("GetUser", "", fan | {"user_id": STAR})
    yield Case("BatchGetUsers", "dense custom", star | {"user_ids": long_ids("dense", most)})
    yield Case("BatchGetRelationships", "", star | {"user_ids": FANS[:most]})
    for rpc in "ListFollowers", "ListFollowing", "ListUserCommunities":
        yield Case(rpc, "", {**star, **PAGE, "user_id": STAR})
    for rpc in "ListBlockedUsers", "ListMutedUsers":
        yield Case(rpc, "", star | PAGE)
    yield Case("GetCommunity", "", star | {"community_id": CLUB})
    yield Case("ListMembers", "", {**star, **PAGE, "community_id": CLUB})

    yield Case("GetPost", "", fan | {"post_id": POST})
    for rpc in "BatchGetPosts", "BatchGetFeedItems":
        yield Case(
            rpc,
            "16 MB of posts",
            fan | {"post_ids": LARGE_POSTS[: 44 if rpc == "BatchGetPosts" else 28]},
        )
        yield Case(rpc, "too large", fan | {"post_ids": LARGE_POSTS}, f"{limits.BATCH_BYTES:,}")
    thread = {**star, **PAGE, "post_id": LARGE_POSTS[0]}
    yield Case("ListReactions", "", thread)
    yield Case("ListComments", "the largest", thread)
    yield Case("GetComment", "the deepest", star | {"comment_id": CHAINS[1][-1]})

    rare: Fields = {"filter": {"tags": [tag[::-1] for tag in content.tags()]}}

    def since(more: Fields) -> Callable[[Mapping[str, Any]], Fields]:
        return lambda answers: {**fan, **more, "since_token": answers["GetHomeFeed"].since_token}

    for what, more in ("the largest posts", {}), ("tags that nothing has", rare):
        yield Case("CountNewPosts", what, since(more))
        yield Case("WatchHomeFeed", what, since(more))
    for what, more in ("the largest posts", PAGE), ("tags that nothing has", PAGE | rare):
        for order in "RANKED", "CHRONOLOGICAL":
            ordered = {**more, "order": f"FEED_ORDER_{order}"}
            yield Case("GetHomeFeed", f"{order.lower()}, {what}", fan | ordered)
        yield Case("GetCommunityFeed", what, {**fan, **more, "community_id": CLUB})
        yield Case("GetProfileFeed", what, {**fan, **more, "user_id": STAR})
    yield Case("GetHomeFeed", "10,000 sources", star | PAGE)
    yield Case("BatchGetFeedItems", "by dense profiles", fan | {"post_ids": long_ids("brief", 160)})
    yield Case("ExplainPost", "", fan | {"post_id": POST})
    yield Case("MarkSeen", "", {"actor_id": FAN, "post_ids": [f"{n:0128}" for n in range(200)]})

    def resumed(rpc: str, fields: Fields) -> Case:
        return Case(rpc, "resumed", lambda got: fields | {"resume_token": got[rpc].resume_token})

    yield resumed("WatchNotifications", fan)
    yield resumed("WatchAllNotifications", {})
    yield resumed("WatchEvents", {"with_resources": True})
    yield Case("GetUnreadCount", "", fan)
    yield Case("ListNotifications", "", fan | PAGE)
    yield Case(
        "MarkRead",
        "",
        lambda answers: {"actor_id": FAN, "read_token": answers["ListNotifications"].read_token},
    )
    for what, query in {
        "ligatures": ligatures("query"),
        "combining marks": accents("query"),
        "a word of every post": "every",
        "many words": words(RULES["query"].max_bytes // 5, 0),
    }.items():
        for rpc in "SearchPosts", "SearchUsers", "SearchCommunities":
            yield Case(rpc, what, {**fan, **PAGE, "query": query})

    names = FANS[: limits.RANK_CANDIDATES]
    numbers = "age_hours reaction_counts comment_counts author_affinities content_preferences"
    viewer: Fields = {name: [2**31] * len(names) for name in numbers.split()}
    viewer |= {"post_ids": names, "author_ids": names, "source_ids": names, "with_terms": True}
    yield Case("Rank", "", {"viewers": [viewer] * RULES["viewers"].max_items})


def _moderation() -> Iterator[Case]:
    queue = {"viewer_id": STAR, "community_id": CLUB, **PAGE}
    for what, target in ("a post", {"post_id": POST}), ("a comment", {"comment_id": COMMENT}):
        yield Case("CreateReport", what, {"actor_id": FAN, **target, **REASON})
    yield Case("ListReports", "", queue)
    by_admin = {"actor_id": OTHER, "as_admin": True, **REASON}
    yield Case(
        "ResolveReport",
        "",
        lambda answers: {
            "report_id": answers["CreateReport"].report.report_id,
            "state": "REPORT_STATE_DISMISSED",
            **by_admin,
        },
    )
    yield Case("RemovePost", "", by_admin | {"post_id": POST})
    yield Case("ListRemovals", "", {"viewer_id": STAR, **PAGE})
    yield Case("CreateAppeal", "", {"actor_id": STAR, "post_id": POST, **REASON})
    yield Case("RestorePost", "", by_admin | {"post_id": POST})
    for rpc in "RemoveComment", "RestoreComment":
        yield Case(rpc, "the deepest", by_admin | {"comment_id": CHAINS[1][-1]})
    yield Case("ListAuditEntries", "", queue)
    for rpc in "SuspendUser", "UnsuspendUser":
        yield Case(rpc, "", {"user_id": STAR})


def _operations() -> Iterator[Case]:
    statuses = "GetPolicy GetStatus SampleTraffic GetFeedPolicy GetFeedStatus GetIndexStatus"
    for rpc in (*statuses.split(), "GetGraphShape", "ListUserIds"):
        yield Case(rpc)
    for rpc in "ExportGraph", "ExportPosts", "ExportInteractions":
        yield Case(rpc, "everything")
        yield Case(rpc, "one user", {"only_user_id": STAR if rpc != "ExportInteractions" else FAN})
    policy = {"push_threshold": 2**63 - 1, "adaptive": True}
    yield Case("UpdatePolicy", "", {"policy": policy, **_masked(policy)})
    longest = limits.field_rules(Variant.DESCRIPTOR.fields_by_name["name"]).max_bytes
    variants = [
        {"name": f"{n:0{longest}}", "percent": 5, "weights": {"recency": 1e300}}
        for n in range(RULES["variants"].max_items)
    ]
    feed_policy = {"variants": variants}
    yield Case("UpdateFeedPolicy", "", {"policy": feed_policy, **_masked(feed_policy)})
    deepest = RULES["depth"].max_value
    checked = {"user_ids": FANS[: RULES["user_ids"].max_items], "depth": deepest}
    yield Case("VerifyFeeds", "", checked)
    too_deep = checked | {"depth": deepest + 1}
    yield Case("VerifyFeeds", "too deep", too_deep, f"{deepest:,}")
    yield Case("ResetFeeds")
    yield Case("RebuildIndex")


def _deletions() -> Iterator[Case]:
    yield Case("DeleteComment", "a thread's root", {"actor_id": FAN, "comment_id": CHAINS[2][0]})
    yield Case("DeleteUser", "the author of the deepest threads", {"user_id": FAN})
    yield Case("DeletePost", "the most discussed", {"actor_id": STAR, "post_id": LARGE_POSTS[0]})
    yield Case("DeleteCommunity", "the largest", {"actor_id": STAR, "community_id": CLUB})
    yield Case("DeleteUser", "the owner of 5,000 communities", {"user_id": STAR})
