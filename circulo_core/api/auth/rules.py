"""Who may call each RPC. One that isn't here is refused."""

from operator import attrgetter
from typing import Any, NamedTuple

from circulo.reasons import Reason
from circulo_core.api.auth.caller import ANYONE, Caller
from circulo_core.errors import ApiError


class Rule(NamedTuple):
    # Any of these will do, and the first is the least.
    scopes: tuple[str, ...]
    # For a `user` token: the field that must be its `sub`, and the rate limit that it counts for.
    acts_as: str = ""
    rate: str = ""

    def check_scope(self, caller: Caller) -> None:
        if not self.scopes:
            raise ApiError(Reason.SCOPE_REQUIRED, "this RPC has no rule, so nobody may call it")
        if caller.scopes.isdisjoint(self.scopes):
            raise _needs(self.scopes[0], "this RPC")

    def is_rate_limited(self, caller: Caller) -> bool:
        """Services' own tokens lack the scope `service` too, but their RPCs have no rate."""
        return bool(self.rate) and caller.is_user

    def apply(self, caller: Caller, request: Any) -> None:
        """Checks whom the request acts as, and marks an admin's as such."""
        if self.acts_as and caller.is_user:
            # An empty one is `anonymous`, or else is refused as missing.
            if attrgetter(self.acts_as)(request) not in ("", caller.subject):
                raise ApiError(Reason.WRONG_USER, f"{self.acts_as} must be the token's `sub`")
            if getattr(request, "allow_missing", False):
                raise _needs("service", "allow_missing")
        if hasattr(request, "as_admin") and caller is not ANYONE:
            if request.as_admin and "admin" not in caller.scopes:
                raise _needs("admin", "as_admin")
            request.as_admin = "admin" in caller.scopes


def _needs(scope: str, what: str) -> ApiError:
    return ApiError(Reason.SCOPE_REQUIRED, f"{what} needs a token with the scope `{scope}`")


_USERS = ("user", "service", "admin")
READ = Rule(_USERS, "viewer_id", "reads")
SEARCH = Rule(_USERS, "viewer_id", "searches")
WATCH = Rule(_USERS, "viewer_id", "streams")
WRITE = Rule(_USERS, "actor_id", "writes")
UPDATE_SELF = Rule(_USERS, "user.user_id", "writes")
BACK_END = Rule(("service", "admin"))
ADMIN = Rule(("admin",))
MESH = Rule(("mesh",))
# Feed calls it with `ranking`, so that a user's own ranker is given nothing that opens the mesh.
RANK = Rule(("service", "admin", "mesh", "ranking"))
NOBODY = Rule(())

_TABLE = {
    "graph.v1.GraphService": {
        READ: """GetUser BatchGetUsers ListFollowers ListFollowing ListBlockedUsers ListMutedUsers
            BatchGetRelationships GetCommunity ListMembers ListUserCommunities""",
        WRITE: """Follow Unfollow ApproveFollower RemoveFollower Block Unblock Mute Unmute
            CreateCommunity UpdateCommunity DeleteCommunity JoinCommunity LeaveCommunity
            ApproveMember RemoveMember UnbanMember SetMemberRole""",
        UPDATE_SELF: "UpdateUser",
        BACK_END: "CreateUser DeleteUser",
        ADMIN: "SuspendUser UnsuspendUser",
    },
    "graph.v1.GraphImportService": {
        ADMIN: "ImportUsers ImportFollows ImportBlocks ImportMutes ImportCommunities ImportMembers"
    },
    "post.v1.PostService": {
        READ: "GetPost BatchGetPosts",
        WRITE: "CreatePost UpdatePost DeletePost",
    },
    "graph.v1.GraphAdminService": {ADMIN: "ExportGraph ListUserIds GetGraphShape"},
    "post.v1.PostImportService": {ADMIN: "ImportPosts ExportPosts"},
    "post.v1.ModerationService": {
        READ: "ListReports ListRemovals ListAuditEntries",
        WRITE: "RemovePost RestorePost CreateReport ResolveReport CreateAppeal",
    },
    "feed.v1.FeedService": {
        READ: "GetHomeFeed GetCommunityFeed GetProfileFeed BatchGetFeedItems CountNewPosts",
        WATCH: "WatchHomeFeed",
        ADMIN: "ExplainPost",
    },
    "feed.v1.FeedAdminService": {ADMIN: "GetFeedPolicy UpdateFeedPolicy VerifyFeeds GetFeedStatus"},
    "fanout.v1.FanoutService": {ADMIN: "GetPolicy UpdatePolicy GetStatus ResetFeeds SampleTraffic"},
    "ranking.v1.RankingService": {RANK: "Rank"},
    "interaction.v1.InteractionService": {
        READ: "ListReactions GetComment ListComments",
        WRITE: """SetReaction DeleteReaction CreateComment UpdateComment DeleteComment
            RemoveComment RestoreComment""",
    },
    "interaction.v1.InteractionImportService": {
        ADMIN: "ImportReactions ImportComments ExportInteractions"
    },
    "notification.v1.NotificationService": {
        READ: "ListNotifications GetUnreadCount",
        WRITE: "MarkRead",
        WATCH: "WatchNotifications",
        BACK_END: "WatchAllNotifications",
    },
    "search.v1.SearchService": {
        SEARCH: "SearchPosts SearchUsers SearchCommunities",
        ADMIN: "RebuildIndex GetIndexStatus",
    },
    "internal.graph.v1.GraphInternalService": {
        MESH: """GetFacts ReadLog ReadAudiences EnsureUsers ListTombstones ListNames CheckNotices
            ListRelations GetPageKey"""
    },
    "internal.post.v1.PostInternalService": {
        MESH: "ReadLog AppendReset LoadPosts PullKeys ListRecentKeys ScanPosts RecordDecisions"
    },
    "internal.interaction.v1.InteractionInternalService": {MESH: "ReadLog GetTallies LoadComments"},
    "internal.feed.v1.FeedInternalService": {MESH: "GetItems"},
}
RULES = {
    f"circulo.{service}.{name}": rule
    for service, rules in _TABLE.items()
    for rule, names in rules.items()
    for name in names.split()
}
