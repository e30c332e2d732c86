"""What a release is asked about `network.py`. Its fixture holds the questions with the answers."""

_BY_DATE = {"order": "FEED_ORDER_CHRONOLOGICAL"}

# Reports that are still open, ids that are taken, and ended rows, which no import may revive.
REPEATS = [
    ("CreateReport", {"actor_id": "fan1", "post_id": "pattern", "reason": "Says fan1"}),
    ("CreateReport", {"actor_id": "fan1", "comment_id": "reported", "reason": "Says fan1"}),
    ("CreateUser", {"user": {"user_id": "ann", "display_name": "Another"}}),
    ("CreateCommunity", {"actor_id": "cy", "community": {"community_id": "knit"}}),
    ("CreatePost", {"actor_id": "bob", "post": {"post_id": "photo", "text": "Another"}}),
    (
        "CreateComment",
        {"actor_id": "bob", "comment": {"comment_id": "top", "post_id": "hello", "text": "Other"}},
    ),
    ("ImportFollows", {"rows": [{"follower_id": "ann", "followee_id": "cy"}]}),
    ("ImportBlocks", {"rows": [{"actor_id": "bob", "user_id": "loud"}]}),
    ("ImportMembers", {"rows": [{"community_id": "knit", "user_id": "loud"}]}),
    ("ImportReactions", {"rows": [{"user_id": "cy", "post_id": "photo"}]}),
]


def reads():
    for questions in (_graph, _content, _moderation, _derived):
        yield from questions()
    for rpc in ("ExportGraph", "ExportPosts", "ExportInteractions", "GetPolicy", "GetFeedPolicy"):
        yield rpc, {}


def with_tokens(tokens):
    since = {"viewer_id": "ann", "since_token": tokens["since"]}
    yield "CountNewPosts", since
    yield "GetHomeFeed", since | _BY_DATE
    yield "WatchHomeFeed", since
    yield "WatchNotifications", {"viewer_id": "bob", "resume_token": tokens["resume"]}
    yield "WatchAllNotifications", {"resume_token": tokens["resume_all"]}
    yield "MarkRead", {"actor_id": "ann", "read_token": tokens["read"]}
    yield "GetUnreadCount", {"viewer_id": "ann"}


def _as(viewer, rpc, **fields):
    return rpc, ({"viewer_id": viewer} if viewer else {"anonymous": True}) | fields


def _graph():
    others = ["bob", "cy", "pia", "named", "troll", "loud", "spammer", "gone", "leaver"]
    yield _as("ann", "BatchGetUsers", user_ids=["ann", *others])
    yield _as("ann", "BatchGetRelationships", user_ids=others)
    yield _as("ann", "ListFollowers", user_id="ann", page_size=5)
    yield _as("ann", "ListFollowing", user_id="ann")
    yield _as("pia", "ListFollowers", user_id="pia", state="FOLLOW_STATE_PENDING")
    yield _as("ann", "ListBlockedUsers")
    yield _as("ann", "ListMutedUsers")
    yield _as("ann", "ListUserCommunities", user_id="ann")
    yield _as("ann", "GetCommunity", community_id="defunct")
    yield _as("bob", "ListMembers", community_id="knit")
    yield _as("bob", "ListMembers", community_id="knit", state="MEMBERSHIP_STATE_BANNED")
    yield _as("bob", "ListMembers", community_id="den", state="MEMBERSHIP_STATE_PENDING")


def _content():
    hidden = ["narrow", "deleted", "secret", "orphan", "removed", "by-pia", "by-troll", "by-gone"]
    yield _as("", "BatchGetPosts", post_ids=["old1", "by-spammer", "by-leaver", *hidden])
    yield _as("ann", "GetHomeFeed", page_size=5, **_BY_DATE)
    for tag in ("Café", "編み物", "вязание"):
        yield _as("ann", "GetHomeFeed", filter={"tags": [tag]}, **_BY_DATE)
    yield _as("cy", "GetHomeFeed", filter={"media_kinds": ["MEDIA_KIND_IMAGE"]}, **_BY_DATE)
    yield _as("cy", "GetProfileFeed", user_id="named", page_size=5)
    yield _as("", "GetCommunityFeed", community_id="knit")
    for parent in ("", "top", "middle", "of-gone"):
        yield _as("ann", "ListComments", post_id="hello", parent_comment_id=parent)
    yield _as("ann", "ListComments", post_id="pattern")
    yield _as("ann", "GetComment", comment_id="under-deleted")
    yield _as("ann", "ListReactions", post_id="hello", page_size=5)
    yield _as("ann", "ListReactions", post_id="photo")
    yield _as("ann", "ListReactions", comment_id="top")


def _moderation():
    for state in ("OPEN", "UPHELD", "DISMISSED"):
        yield _as("root", "ListReports", as_admin=True, state=f"REPORT_STATE_{state}")
    yield _as("root", "ListAuditEntries", as_admin=True, page_size=5)
    yield _as("cy", "ListRemovals")
    yield _as("troll", "ListRemovals")


def _derived():
    for viewer in ("ann", "bob", "cy", "pia"):
        yield _as(viewer, "ListNotifications", page_size=3)
        yield _as(viewer, "GetUnreadCount")
    for query in ("wool", "東京", "draft", "zanzibar"):
        yield _as("ann", "SearchPosts", query=query)
    for query in ("müller", "пия", "newcomer", "zanzibar"):
        yield _as("bob", "SearchUsers", query=query)
    yield _as("bob", "SearchCommunities", query="knitting")
    # Feeds are exact without the feed store, so only these tell that stored feeds were kept.
    yield "VerifyFeeds", {"user_ids": ["ann", "bob", "cy", "pia"]}
    for post_id in ("hello", "photo", "old1", "undelivered"):
        yield _as("cy", "ExplainPost", post_id=post_id)
