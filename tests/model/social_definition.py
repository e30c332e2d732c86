"""The contract of interactions, moderation and notifications, on top of that of feeds."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from circulo_core.runtime.clock import DAY
from tests.model.definition import ACTIVE, BANNED, MODERATOR, OWNER, PENDING, Definition, need

REACTION, COMMENT, REPLY, MENTION, FOLLOW, REQUEST, APPROVAL = range(1, 8)


@dataclass
class Comment:
    comment_id: str
    post_id: str
    parent: str
    author: str
    text: str
    mentions: tuple
    is_deleted: bool = False


@dataclass
class Act:
    time: float
    is_unread: bool = True
    # A stream that resumes from the user's last MarkRead sends it.
    is_news: bool = True
    is_ended: bool = False


@dataclass
class SocialDefinition(Definition):
    """Posts, comments and communities have ids that differ, so an id alone says what it is."""

    told_again = (REQUEST, APPROVAL)

    # Both oldest first. A reaction is (user, post or comment) -> kind.
    comments: dict = field(default_factory=dict)
    reactions: dict = field(default_factory=dict)
    post_mentions: dict = field(default_factory=dict)
    # The open ones, oldest first: the reporter, the post or comment, its author, and its text then.
    reports: list = field(default_factory=list)
    # By (user, kind, about, actor).
    acts: dict = field(default_factory=dict)
    clock: Callable | None = None

    def _tell(self, user, kind, about, actor):
        if user == actor:
            return
        key, now = (user, kind, about, actor), self.clock()
        act = self.acts.setdefault(key, Act(now))
        act.is_ended = False
        is_told_again = kind in self.told_again
        if now >= act.time + DAY and (is_told_again or act.is_unread):
            self.acts[key] = Act(now)
        elif now > act.time and is_told_again:
            act.time, act.is_unread = now, True

    def Follow(self, actor_id, user_id):
        before = self.follows.get((actor_id, user_id))
        super().Follow(actor_id, user_id)
        if self.follows[actor_id, user_id] != before:
            # An approved request doesn't bring back the notification of an earlier follow.
            if earlier := self.acts.get((user_id, FOLLOW, "", actor_id)):
                earlier.is_ended = True
            self._tell(user_id, REQUEST if self.users[user_id] else FOLLOW, "", actor_id)

    def ApproveFollower(self, actor_id, user_id):
        was_pending = self.follows.get((user_id, actor_id)) == PENDING
        super().ApproveFollower(actor_id, user_id)
        if was_pending:
            self._tell(user_id, APPROVAL, "", actor_id)

    def JoinCommunity(self, actor_id, community_id):
        is_new = not self.state(community_id, actor_id)
        super().JoinCommunity(actor_id, community_id)
        for user in self.users if is_new and self.communities[community_id] else ():
            if self.role(community_id, user) >= MODERATOR:
                self._tell(user, REQUEST, community_id, actor_id)

    def ApproveMember(self, actor_id, community_id, user_id):
        was_pending = self.state(community_id, user_id) == PENDING
        super().ApproveMember(actor_id, community_id, user_id)
        if was_pending:
            self._tell(user_id, APPROVAL, community_id, actor_id)

    def mention(self, actor_id, post_id, users):
        self.UpdatePost(actor_id, post_id)
        for user in set(users) - set(self.post_mentions.get(post_id, ())):
            self._tell(user, MENTION, post_id, actor_id)
        self.post_mentions[post_id] = users

    def SuspendUser(self, user_id):
        need(user_id in self.users, "NOT_FOUND")
        self.suspended.add(user_id)

    def UnsuspendUser(self, user_id):
        need(user_id in self.users, "NOT_FOUND")
        self.suspended.discard(user_id)

    def post_of(self, id_):
        return self.posts.get(self.comments[id_].post_id if id_ in self.comments else id_)

    def author_of(self, id_):
        return (self.comments.get(id_) or self.posts[id_]).author

    def meets(self, viewer, user):
        return self.is_there(user) and not self.in_block(viewer, user)

    def shows(self, comment):
        """To anyone, once erasure has caught up. Suspension changes no count."""
        is_gone = comment.is_deleted or comment.author not in self.users
        return not (is_gone or self.removed.get(comment.comment_id))

    def sees(self, viewer, id_, despite_blocks=False):
        post, comment = self.post_of(id_), self.comments.get(id_)
        if not (post and self.may_see(viewer, post, despite_blocks)):
            return False
        if despite_blocks or self.moderates(viewer, post.community):
            return not comment or (self.shows(comment) and self.is_there(comment.author))
        return not comment or (self.shows(comment) and self.meets(viewer, comment.author))

    def _is_across_a_block(self, viewer, id_):
        authors = self.author_of(id_), self.post_of(id_).author
        return any(self.in_block(viewer, author) for author in authors)

    def _writing_to(self, actor_id, id_):
        self.acting(actor_id)
        need(self.sees(actor_id, id_), "NOT_FOUND")
        need(not self._is_across_a_block(actor_id, id_), "PERMISSION_DENIED")
        need(self.state(self.post_of(id_).community, actor_id) != BANNED, "PERMISSION_DENIED")

    def react(self, actor_id, id_, kind):
        self._writing_to(actor_id, id_)
        if (actor_id, id_) not in self.reactions:
            self._tell(self.author_of(id_), REACTION, id_, actor_id)
        self.reactions[actor_id, id_] = kind

    def unreact(self, actor_id, id_):
        need(actor_id in self.users, "NOT_FOUND")
        self.reactions.pop((actor_id, id_), None)

    def CreateComment(self, comment):
        self._writing_to(comment.author, comment.parent or comment.post_id)
        self.comments[comment.comment_id] = comment
        kinds = dict.fromkeys(comment.mentions, MENTION) | {
            self.author_of(comment.post_id): COMMENT
        }
        if comment.parent:
            kinds[self.author_of(comment.parent)] = REPLY
        for user, kind in kinds.items():
            self._tell(user, kind, comment.comment_id, comment.author)

    def UpdateComment(self, actor_id, comment_id, text):
        self._writing_to(actor_id, comment_id)
        need(self.author_of(comment_id) == actor_id, "PERMISSION_DENIED")
        vars(self.comments[comment_id]).update(text=text, mentions=())

    def DeleteComment(self, actor_id, comment_id):
        comment = self.comments[comment_id]
        if actor_id != comment.author or actor_id not in self.users:
            self.acting(actor_id)
        is_host = (
            self.sees(actor_id, comment.post_id) and self.author_of(comment.post_id) == actor_id
        )
        if actor_id != comment.author and (not is_host or self.removed.get(comment_id)):
            need(self.sees(actor_id, comment_id), "NOT_FOUND")
            need(False, "PERMISSION_DENIED")
        comment.is_deleted = True

    def moderate(self, actor_id, as_admin, id_, remove):
        if not as_admin:
            self.acting(actor_id)
        post, comment = self.post_of(id_), self.comments.get(id_)
        need(post and not (comment and comment.is_deleted), "NOT_FOUND")
        need(post.community in ("", *self.communities), "NOT_FOUND")
        for author in (post.author, self.author_of(id_)):
            need(author in self.users, "NOT_FOUND")
        if not as_admin and self.role(post.community, actor_id) < MODERATOR:
            need(False, "PERMISSION_DENIED" if self.sees(actor_id, id_) else "NOT_FOUND")
        is_own = actor_id == self.author_of(id_) and self.role(post.community, actor_id) < OWNER
        need(remove or not is_own, "PERMISSION_DENIED")
        before, own = self.removed.get(id_, 0), 1 + as_admin
        need(remove or before <= own, "PERMISSION_DENIED")
        self.removed[id_] = max(before, own) if remove else 0
        if self.removed[id_] > before and (as_admin or actor_id != self.author_of(id_)):
            self.resolve(id_)

    def report(self, actor_id, id_):
        self.acting(actor_id)
        need(self.sees(actor_id, id_, despite_blocks=True), "NOT_FOUND")
        text = (self.comments.get(id_) or self.posts[id_]).text
        earlier = [report[3] for report in self.reports if report[:2] == (actor_id, id_)]
        if earlier[-1:] != [text]:
            self.reports.append((actor_id, id_, self.author_of(id_), text))

    def resolve(self, id_):
        self.reports = [report for report in self.reports if report[1] != id_]

    def queue(self):
        """Each open report's reporter and target, and the text that is kept of it, oldest first."""
        return [
            (reporter, id_, text if author in self.users else "")
            for reporter, id_, author, text in self.reports
        ]

    def reactions_to(self, id_):
        """Newest first."""
        found = [(user, kind) for (user, to), kind in self.reactions.items() if to == id_]
        return [(user, kind) for user, kind in reversed(found) if user in self.users]

    def listed(self, post_id, parent):
        return [
            c
            for c in self.comments.values()
            if (c.post_id, c.parent) == (post_id, parent)
            and (self.shows(c) or self.listed(post_id, c.comment_id))
        ]

    def thread(self, viewer, post_id, parent):
        """Each id, with its text, number of replies and number of reactions."""
        rows = []
        for c in self.listed(post_id, parent):
            replies = len(self.listed(post_id, c.comment_id))
            if self.sees(viewer, c.comment_id):
                rows.append((c.comment_id, c.text, replies, len(self.reactions_to(c.comment_id))))
            elif self.thread(viewer, post_id, c.comment_id):
                rows.append((c.comment_id, "", replies, 0))
        return rows

    def _stands(self, user, kind, about, actor):
        if kind in (FOLLOW, REQUEST, APPROVAL) and about:
            if kind == APPROVAL:
                return about in self.communities and self.state(about, user) == ACTIVE
            is_staff = about in self.communities and self.moderates(user, about)
            return is_staff and self.state(about, actor) == PENDING
        if not about:
            pair = (user, actor) if kind == APPROVAL else (actor, user)
            return self.follows.get(pair) == (PENDING if kind == REQUEST else ACTIVE)
        if not self.sees(user, about) or self._is_across_a_block(user, about):
            return False
        if kind == MENTION:
            comment = self.comments.get(about)
            return user in (comment.mentions if comment else self.post_mentions[about])
        return kind != REACTION or (actor, about) in self.reactions

    def inbox(self, viewer):
        """By `row_key`, each row's acts that show, by actor."""
        need(viewer in self.users, "NOT_FOUND")
        rows = defaultdict(dict)
        for (user, kind, about, actor), act in self.acts.items():
            is_heard = (
                user == viewer and self.meets(user, actor) and (user, actor) not in self.mutes
            )
            if is_heard and not act.is_ended and self._stands(user, kind, about, actor):
                rows[row_key(kind, about, actor)][actor] = act
        return rows

    def countable(self, viewer, key):
        """A row's acts that its counts may include: hidden ones too, but none that was undone."""
        return [
            act
            for (user, kind, about, actor), act in self.acts.items()
            if (user, row_key(kind, about, actor)) == (viewer, key)
            and not act.is_ended
            and self._stands(user, kind, about, actor)
        ]

    def MarkRead(self, actor_id):
        need(actor_id in self.users, "NOT_FOUND")
        for (user, *_), act in self.acts.items():
            if user == actor_id:
                act.is_unread = act.is_news = False


def row_key(kind, about, actor):
    return kind, about, "" if kind in (REACTION, FOLLOW) else actor
