"""Who may see what. Every post that leaves the system passes `why_hidden` or `may_review`.

Nothing modifies an instance of these classes. Freezing them would triple the cost of making one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from sys import intern
from typing import Self

from circulo.feed.v1 import feed_pb2
from circulo.feed.v1.feed_pb2 import ExplainReason
from circulo.graph.v1.community_pb2 import ROLE_MEMBER, ROLE_MODERATOR, ROLE_OWNER, Community, Role
from circulo.graph.v1.user_pb2 import User
from circulo.internal.graph.v1 import graph_pb2
from circulo.post.v1.post_pb2 import VISIBILITY_PUBLIC, Post
from circulo_core.domain.sources import is_community, post_source, user_source


@dataclass(slots=True)
class Viewer:
    """A user's relations. Users and communities are named as in `circulo_core.domain.sources`."""

    user_id: str = ""
    # Their own source, those of the users they follow, and those of their communities.
    sources: frozenset[str] = frozenset()
    blocks: frozenset[str] = frozenset()
    mutes: frozenset[str] = frozenset()
    bans: frozenset[str] = frozenset()
    subscriptions: int = 0
    moderates: frozenset[str] = frozenset()
    owns: frozenset[str] = frozenset()
    followed_until_block: frozenset[str] = frozenset()
    invitations: frozenset[str] = frozenset()
    is_suspended: bool = False
    is_admin: bool = False

    @classmethod
    def of(cls, user_id: str, facts: graph_pb2.Viewer) -> Self:
        return cls(
            user_id,
            frozenset([user_source(user_id), *facts.sources[:]]),
            _names(facts.blocks),
            _names(facts.mutes),
            _names(facts.bans),
            facts.subscriptions,
            _names(() if facts.is_suspended else facts.moderates),
            _names(() if facts.is_suspended else facts.owns),
            _names(facts.followed_until_block),
            _names(facts.invitations),
            facts.is_suspended,
        )

    def with_sources(self, sources: frozenset[str]) -> "Viewer":
        """Every feed page calls this, and `dataclasses.replace` would take five times as long."""
        return Viewer(self.user_id, sources, *_fields_after_sources(self))

    def but_for_blocks(self) -> Self:
        return replace(self, sources=self.sources | self.followed_until_block, blocks=frozenset())

    def is_insider(self, source: str) -> bool:
        """A suspended user counts as nobody's follower and no community's member."""
        return self.is_admin or (source in self.sources and not self.is_suspended)


def _names(names: Sequence[str]) -> frozenset[str]:
    """Most of a viewer's sets are empty, and cached viewers share one empty set."""
    return frozenset(names[:]) if names else _NO_NAMES


_NO_NAMES = frozenset[str]()
_fields_after_sources = attrgetter(*(field.name for field in fields(Viewer)[2:]))
ANONYMOUS = Viewer()
ADMIN = Viewer(is_admin=True)


@dataclass(slots=True)
class Profile:
    """A user or community, serialized `whole` for insiders and as an `outline` for outsiders.

    The feed service's cache wraps both forms in a serialized FeedItem.
    """

    source: str
    is_restricted: bool
    whole: bytes
    outline: bytes
    is_hidden: bool = False
    is_suspended: bool = False
    posting_role: Role.ValueType = ROLE_MEMBER

    @classmethod
    def of(cls, facts: graph_pb2.Profile) -> Self:
        return cls(
            facts.source,
            facts.is_restricted,
            facts.whole,
            facts.outline,
            facts.is_hidden,
            facts.is_suspended,
            facts.posting_role,
        )


# None means deleted or unknown, or suspended unless suspended users were asked for. Looking up a
# profile that was never loaded raises KeyError, so that visibility is never guessed.
Profiles = Mapping[str, Profile | None]


@dataclass(slots=True)
class Origin:
    """The fields of a post that its visibility depends on."""

    author_id: str
    author: str
    source: str
    is_public: bool
    is_removed: bool

    @classmethod
    def of(cls, post: Post, is_removed: bool) -> Self:
        """Interned, so that cached posts share their names, and lookups find them by identity."""
        return cls(
            author_id := intern(post.author_id),
            intern(user_source(author_id)),
            intern(post_source(author_id, post.community_id)),
            post.visibility == VISIBILITY_PUBLIC,
            is_removed,
        )

    @property
    def profiles(self) -> tuple[str, str]:
        """The sources whose profiles are needed to decide the post's visibility."""
        return self.author, self.source


def why_hidden(viewer: Viewer, post: Origin, profiles: Profiles) -> ExplainReason.ValueType | None:
    author, source = profiles[post.author], profiles[post.source]
    if post.is_removed:
        return feed_pb2.EXPLAIN_REASON_REMOVED
    if author is None:
        return feed_pb2.EXPLAIN_REASON_AUTHOR_DELETED
    if author.is_suspended:
        return feed_pb2.EXPLAIN_REASON_AUTHOR_SUSPENDED
    if source is None:
        return feed_pb2.EXPLAIN_REASON_COMMUNITY_DELETED
    if post.author_id == viewer.user_id:
        return None
    if post.author in viewer.blocks and post.source not in viewer.moderates:
        return feed_pb2.EXPLAIN_REASON_BLOCKED
    if (post.is_public and not source.is_restricted) or viewer.is_insider(post.source):
        return None
    if is_community(post.source):
        return feed_pb2.EXPLAIN_REASON_MEMBERS_ONLY
    return feed_pb2.EXPLAIN_REASON_FOLLOWERS_ONLY


def may_see(viewer: Viewer, post: Origin, profiles: Profiles) -> bool:
    return why_hidden(viewer, post, profiles) is None


def may_review(viewer: Viewer, post: Origin, profiles: Profiles) -> bool:
    """Whether the viewer moderates a post and its comments, and so sees them even if removed."""
    if profiles[post.source] is None or profiles[post.author] is None:
        return False
    return viewer.is_admin or post.source in viewer.moderates


def may_meet(viewer: Viewer, source: str, profiles: Profiles) -> bool:
    """Whether the viewer may see a user's name, reactions and other actions."""
    return _is_active(profiles[source]) and source not in viewer.blocks


def may_see_comment(viewer: Viewer, post: Origin, commenter: str, profiles: Profiles) -> bool:
    """For a comment that is neither deleted nor removed. No block hides it from a moderator."""
    is_blocked = commenter in viewer.blocks and post.source not in viewer.moderates
    return may_see(viewer, post, profiles) and _is_active(profiles[commenter]) and not is_blocked


def _is_active(profile: Profile | None) -> bool:
    return profile is not None and not profile.is_suspended


def may_look_inside(viewer: Viewer, profile: Profile) -> bool:
    """Whether a user's or community's feed, lists and details are open to the viewer."""
    if profile.source in viewer.blocks:
        return False
    return not profile.is_restricted or viewer.is_insider(profile.source)


def may_know_of(viewer: Viewer, profile: Profile) -> bool:
    """Whether the viewer may learn that a community exists. If not, treat it as an unknown one."""
    if not profile.is_hidden or viewer.is_insider(profile.source):
        return True
    return profile.source in viewer.invitations and not viewer.is_suspended


def has_posting_role(member: Viewer, profile: Profile) -> bool:
    holders = {ROLE_MODERATOR: member.moderates, ROLE_OWNER: member.owns}
    return profile.source in holders.get(profile.posting_role, member.sources)


def as_shown(viewer: Viewer, profile: Profile) -> bytes:
    """Empty for a hidden community, as beside the post of an author who has left it."""
    if may_look_inside(viewer, profile):
        return profile.whole
    return profile.outline if may_know_of(viewer, profile) else b""


def all_as_shown(viewer: Viewer, profiles: Profiles) -> dict[str, bytes]:
    """For the profiles that exist. Most have one form for everyone, and need no decision."""
    return {
        source: profile.whole
        if profile.whole is profile.outline and not profile.is_hidden
        else as_shown(viewer, profile)
        for source, profile in profiles.items()
        if profile
    }


def shown_user(viewer: Viewer, source: str, profiles: Profiles) -> User | None:
    profile = profiles[source]
    return User.FromString(as_shown(viewer, profile)) if profile else None


def shown_community(viewer: Viewer, source: str, profiles: Profiles) -> Community | None:
    profile = profiles[source]
    shown = as_shown(viewer, profile) if profile else None
    return Community.FromString(shown) if shown else None
