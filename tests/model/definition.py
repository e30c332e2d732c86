"""The contract, written as plainly as it can be. Methods are named after the RPCs they define."""

from dataclasses import dataclass, field

PUBLIC, FOLLOWERS, COMMUNITY = 1, 2, 3
ACTIVE, PENDING, BANNED = 1, 2, 3
MEMBER, MODERATOR, OWNER = 1, 2, 3


class Refusal(Exception):
    """Holds the status code's name."""


def need(condition, code):
    if not condition:
        raise Refusal(code)


@dataclass
class Post:
    post_id: str
    author: str
    community: str = ""
    visibility: int = PUBLIC
    text: str = ""
    tags: tuple = ()
    millis: int = 0


@dataclass
class Definition:
    # Whether each user is private, and each community closed.
    users: dict = field(default_factory=dict)
    communities: dict = field(default_factory=dict)
    deleted: set = field(default_factory=set)
    follows: dict = field(default_factory=dict)
    blocks: set = field(default_factory=set)
    # Each active follow that a block ended, with that block, for as long as it lasts.
    ended_by_block: dict = field(default_factory=dict)
    mutes: set = field(default_factory=set)
    # (community, user) -> (state, role), longest-standing first.
    members: dict = field(default_factory=dict)
    posts: dict = field(default_factory=dict)
    deleted_posts: dict = field(default_factory=dict)
    suspended: set = field(default_factory=set)
    # By post id: 1 for a moderator's removal, 2 for an admin's.
    removed: dict = field(default_factory=dict)

    def is_there(self, user):
        return user in self.users and user not in self.suspended

    def acting(self, actor_id):
        need(actor_id in self.users, "NOT_FOUND")
        need(actor_id not in self.suspended, "PERMISSION_DENIED")

    def role(self, community, user):
        return self.members.get((community, user), (0, 0))[1]

    def state(self, community, user):
        return self.members.get((community, user), (0, 0))[0]

    def is_following(self, viewer, user):
        return viewer == user or self.follows.get((viewer, user)) == ACTIVE

    def is_insider(self, viewer, community, author):
        """A suspended viewer counts as nobody's follower and no community's member."""
        if viewer in self.suspended:
            return False
        if community:
            return self.state(community, viewer) == ACTIVE
        return self.is_following(viewer, author)

    def moderates(self, viewer, community):
        return viewer not in self.suspended and self.role(community, viewer) >= MODERATOR

    def in_block(self, one, other):
        return (one, other) in self.blocks or (other, one) in self.blocks

    def may_see(self, viewer, post, despite_blocks=False):
        if not self.is_there(post.author) or self.removed.get(post.post_id):
            return False
        if post.community and post.community not in self.communities:
            return False
        if viewer == post.author:
            return True
        sees_across = despite_blocks or self.moderates(viewer, post.community)
        if self.in_block(viewer, post.author) and not sees_across:
            return False
        if post.community:
            is_open = not self.communities[post.community] and post.visibility != COMMUNITY
        else:
            is_open = not self.users[post.author] and post.visibility != FOLLOWERS
        if despite_blocks and not post.community and (viewer, post.author) in self.ended_by_block:
            return True
        return is_open or self.is_insider(viewer, post.community, post.author)

    def visible(self, viewer):
        """Newest first; of equal times, the one written last."""
        need(viewer == "" or viewer in self.users, "NOT_FOUND")
        oldest_first = sorted(self.posts.values(), key=lambda post: post.millis)
        return [post for post in reversed(oldest_first) if self.may_see(viewer, post)]

    def home(self, viewer):
        return [
            post
            for post in self.visible(viewer)
            if (viewer, post.author) not in self.mutes
            and not self.in_block(viewer, post.author)
            and (
                self.state(post.community, viewer) == ACTIVE
                if post.community
                else self.is_following(viewer, post.author)
            )
        ]

    def community_feed(self, viewer, community):
        posts = self.visible(viewer)
        need(community in self.communities, "NOT_FOUND")
        if self.communities[community] and not self.is_insider(viewer, community, ""):
            return []
        return [
            p for p in posts if p.community == community and (viewer, p.author) not in self.mutes
        ]

    def profile_feed(self, viewer, user):
        posts = self.visible(viewer)
        need(self.is_there(user), "NOT_FOUND")
        if self.in_block(viewer, user) or (
            self.users[user] and not self.is_insider(viewer, "", user)
        ):
            return []
        return [post for post in posts if post.author == user]

    def UpdateUser(self, user_id, is_private):
        self.acting(user_id)
        self.users[user_id] = is_private

    def DeleteUser(self, user_id):
        need(user_id in self.users or user_id in self.deleted, "NOT_FOUND")
        self.users.pop(user_id, None)
        self.deleted.add(user_id)
        self.follows = {pair: s for pair, s in self.follows.items() if user_id not in pair}
        for community in self.communities:
            was_owner = self.members.pop((community, user_id), (0, 0))[1] == OWNER
            others = [
                user
                for (c, user), (_, role) in self.members.items()
                if c == community and role and self.is_there(user)
            ]
            if was_owner and others:
                heir = max(others, key=lambda user, c=community: self.role(c, user))
                self.members[community, heir] = (ACTIVE, OWNER)

    def _pair(self, actor_id, user_id, or_deleted=False, or_suspended=False):
        need(actor_id != user_id, "INVALID_ARGUMENT")
        self.acting(actor_id)
        is_found = user_id in self.users if or_suspended else self.is_there(user_id)
        need(is_found or or_deleted, "NOT_FOUND")
        return actor_id, user_id

    def Follow(self, actor_id, user_id):
        pair = self._pair(actor_id, user_id)
        need(not self.in_block(*pair), "PERMISSION_DENIED")
        if self.follows.get(pair) != ACTIVE:
            self.follows[pair] = PENDING if self.users[user_id] else ACTIVE

    def Unfollow(self, actor_id, user_id):
        self.follows.pop(self._pair(actor_id, user_id, or_deleted=True), None)

    def ApproveFollower(self, actor_id, user_id):
        pair = self._pair(actor_id, user_id)[::-1]
        need(pair in self.follows, "NOT_FOUND")
        self.follows[pair] = ACTIVE

    def RemoveFollower(self, actor_id, user_id):
        self.follows.pop(self._pair(actor_id, user_id, or_deleted=True)[::-1], None)

    def Block(self, actor_id, user_id):
        pair = self._pair(actor_id, user_id, or_suspended=True)
        self.blocks.add(pair)
        for follow in pair, pair[::-1]:
            if self.follows.pop(follow, None) == ACTIVE:
                self.ended_by_block[follow] = pair

    def Unblock(self, actor_id, user_id):
        self.blocks.discard(pair := self._pair(actor_id, user_id, or_deleted=True))
        self.ended_by_block = {f: b for f, b in self.ended_by_block.items() if b != pair}

    def Mute(self, actor_id, user_id):
        self.mutes.add(self._pair(actor_id, user_id, or_suspended=True))

    def Unmute(self, actor_id, user_id):
        self.mutes.discard(self._pair(actor_id, user_id, or_deleted=True))

    def _as(self, actor_id, community_id, role=0, as_admin=False):
        if not as_admin:
            self.acting(actor_id)
        need(community_id in self.communities, "NOT_FOUND")
        need(as_admin or self.role(community_id, actor_id) >= role, "PERMISSION_DENIED")

    def _enter(self, community_id, user_id, state):
        if self.state(community_id, user_id) != state:
            self.members.pop((community_id, user_id), None)
            self.members[community_id, user_id] = (state, MEMBER if state == ACTIVE else 0)

    def _keep_owner(self, community_id, user_id):
        owners = [u for c, u in self.members if c == community_id and self.role(c, u) == OWNER]
        has_another = any(owner != user_id and self.is_there(owner) for owner in owners)
        need(user_id not in owners or has_another, "FAILED_PRECONDITION")

    def _remove(self, community_id, user_id, ban):
        self._keep_owner(community_id, user_id)
        stays_out = ban or self.state(community_id, user_id) == BANNED
        self._enter(community_id, user_id, BANNED if stays_out else 0)

    def CreateCommunity(self, actor_id, community_id, is_closed):
        self.acting(actor_id)
        self.communities[community_id] = is_closed
        self.members[community_id, actor_id] = (ACTIVE, OWNER)

    def UpdateCommunity(self, actor_id, community_id, is_closed):
        self._as(actor_id, community_id, OWNER)
        self.communities[community_id] = is_closed

    def DeleteCommunity(self, actor_id, community_id):
        if not self.is_there(actor_id) or community_id not in self.deleted:
            self._as(actor_id, community_id, OWNER)
            del self.communities[community_id]
            self.deleted.add(community_id)

    def JoinCommunity(self, actor_id, community_id):
        self._as(actor_id, community_id)
        state = self.state(community_id, actor_id)
        need(state != BANNED, "PERMISSION_DENIED")
        if state != ACTIVE:
            self._enter(
                community_id, actor_id, PENDING if self.communities[community_id] else ACTIVE
            )

    def LeaveCommunity(self, actor_id, community_id):
        if not self.is_there(actor_id) or community_id not in self.deleted:
            self._as(actor_id, community_id)
            self._remove(community_id, actor_id, ban=False)

    def ApproveMember(self, actor_id, community_id, user_id):
        self._as(actor_id, community_id, MODERATOR)
        need(self.is_there(user_id), "NOT_FOUND")
        need(self.state(community_id, user_id) in (ACTIVE, PENDING), "NOT_FOUND")
        self._enter(community_id, user_id, ACTIVE)

    def RemoveMember(self, actor_id, community_id, user_id, ban, as_admin=False):
        outranks = self.role(community_id, user_id) > MEMBER and user_id != actor_id
        self._as(actor_id, community_id, OWNER if outranks else MODERATOR, as_admin)
        if user_id not in self.deleted:
            self._remove(community_id, user_id, ban)

    def UnbanMember(self, actor_id, community_id, user_id, as_admin=False):
        self._as(actor_id, community_id, MODERATOR, as_admin)
        if self.state(community_id, user_id) == BANNED:
            self._enter(community_id, user_id, 0)

    def SetMemberRole(self, actor_id, community_id, user_id, role, as_admin=False):
        self._as(actor_id, community_id, OWNER, as_admin)
        states = (ACTIVE, PENDING) if as_admin else (ACTIVE,)
        need(user_id in self.users and self.state(community_id, user_id) in states, "NOT_FOUND")
        need(self.is_there(user_id) or role <= self.role(community_id, user_id), "NOT_FOUND")
        if role != OWNER:
            self._keep_owner(community_id, user_id)
        self.members[community_id, user_id] = (ACTIVE, role)

    def visibility(self, post, narrow):
        """The narrow one, or else the default."""
        if post.community:
            return COMMUNITY if narrow or self.communities.get(post.community) else PUBLIC
        return FOLLOWERS if narrow or self.users.get(post.author) else PUBLIC

    def CreatePost(self, post):
        self.acting(post.author)
        if post.community:
            self._as(post.author, post.community, MEMBER)
        self.posts[post.post_id] = post

    def _own(self, actor_id, post_id):
        self.acting(actor_id)
        need(post_id in [post.post_id for post in self.visible(actor_id)], "NOT_FOUND")
        need(self.posts[post_id].author == actor_id, "PERMISSION_DENIED")
        return self.posts[post_id]

    def UpdatePost(self, actor_id, post_id, **values):
        post = self._own(actor_id, post_id)
        need(self.state(post.community, actor_id) != BANNED, "PERMISSION_DENIED")
        vars(post).update(values)

    def DeletePost(self, actor_id, post_id):
        post = self.posts.get(post_id) or self.deleted_posts[post_id]
        if actor_id != post.author or actor_id not in self.users:
            self._own(actor_id, post_id)
        self.deleted_posts[post_id] = self.posts.pop(post_id, post)
