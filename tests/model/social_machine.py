"""Adds reactions, comments, moderation, notifications, search and erasure to random histories."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from circulo.feed.v1.feed_pb2 import DEGRADATION_INTERACTIONS, EXPLAIN_REASON_IN_FEED
from circulo_core.runtime.clock import DAY
from tests.client import ids
from tests.event_copy import EventCopy
from tests.model.definition import need
from tests.model.machine import FeedMachine, sizes
from tests.model.social_definition import Comment, SocialDefinition, row_key
from tests.model.writing_machine import imported_rows, picks
from tests.server import ERASURE_JOBS

some_users = st.lists(picks, max_size=2)
kinds = st.sampled_from(["like", "wow", None])
BACKGROUND = [
    *ERASURE_JOBS,
    "index erasure",
    "announcing erasures",
    *(f"notifying of {log}" for log in ("graph", "posts", "interactions")),
]


def key_of(row):
    about = row.comment.comment_id or row.post.post_id or row.community.community_id
    return row_key(row.kind, about, row.actors[0].user_id)


class SocialMachine(FeedMachine):
    definition = SocialDefinition

    def __init__(self, engine):
        super().__init__(engine)
        self.model.clock = self.net.now
        self.read_tokens = {}
        self.copy = EventCopy(self.net)

    def write(self, rpc, **fields):
        # An act that is undone before it is collected leaves no trace, which the definition can't
        # foresee.
        if rpc in ("Unfollow", "RemoveFollower", "Block"):
            self.net.notify()
        super().write(rpc, **fields)

    def item(self, pick, of_comment):
        """One of the latest, so that acts meet. Gives its id, and the request field for it."""
        what, known = ("comment", self.model.comments) if of_comment else ("post", self.post_ids)
        latest = list(known)[-5:]
        return (id_ := latest[pick % len(latest)]), {f"{what}_id": id_}

    @initialize(threshold=st.sampled_from([0, 100]), skip=st.integers(2, 4))
    def begin(self, threshold, skip):
        super().begin(threshold, skip, remembered_seconds=600)
        for community in (None, 0):
            self.publish([0, 1], community, False, (), None, settle=False)
        self.comment([(2, 3, False, []), (3, 0, True, [1])])

    def teardown(self):
        try:
            if self.post_ids and not sys.exception():
                for viewer in range(len(self.users)):
                    self.check_explanations_and_stored_feeds(viewer)
                self.check_society(size=20)
                self.check_the_queue(dismiss=False)
                self.copy.check()
        finally:
            super().teardown()

    @rule(seconds=st.sampled_from([-60, 8 * DAY]))
    def pass_time(self, seconds):
        # Search and erasure make up for the events that expire. Notifications can't.
        self.net.notify()
        # The definition knows nothing of an inbox's 90 days.
        if self.net.clock_offset < 80 * DAY:
            super().pass_time(seconds, None)

    @rule(messages=st.integers(1, 6))
    def follow_events_and_hang_up(self, messages):
        self.copy.follow(messages)

    @rule()
    def check_the_copy_of_events(self):
        self.copy.check()

    @rule(rows=imported_rows)
    def import_posts(self, rows):
        # The consumer exports again after an import, which would mend any mistake unseen.
        self.copy.check()
        super().import_posts(rows)
        self.copy.follow()

    @rule(acts=st.lists(st.tuples(picks, picks, st.booleans(), some_users), min_size=1, max_size=4))
    def comment(self, acts):
        for author, pick, is_reply, mentioned in acts:
            id_, _ = self.item(pick, is_reply)
            post_id, parent = (self.model.comments[id_].post_id, id_) if is_reply else (id_, "")
            comment_id, users = f"k{next(self.numbers)}", tuple(map(self.user, mentioned))
            c = Comment(comment_id, post_id, parent, self.user(author), "new", users)
            self.agree(
                lambda c=c: self.net.comment(
                    c.author,
                    c.post_id,
                    c.comment_id,
                    c.parent,
                    text="new",
                    mentioned_user_ids=c.mentions,
                ),
                lambda c=c: self.model.CreateComment(c),
            )

    @rule(pick=picks, actor=st.none() | picks, delete=st.booleans())
    def edit_or_delete_comment(self, pick, actor, delete):
        id_, named = self.item(pick, True)
        actor_id = self.model.author_of(id_) if actor is None else self.user(actor)
        if delete:
            return self.write("DeleteComment", actor_id=actor_id, **named)
        if actor is None:
            values = {"text": f"edit {next(self.numbers)}", "mentioned_user_ids": []}
            self.agree(
                lambda: self.net.update("UpdateComment", "comment", id_, actor_id, **values),
                lambda: self.model.UpdateComment(actor_id, id_, values["text"]),
            )

    @rule(
        actors=st.lists(picks, min_size=1, max_size=4),
        pick=picks,
        of_comment=st.booleans(),
        kind=kinds,
    )
    def react(self, actors, pick, of_comment, kind):
        id_, named = self.item(pick, of_comment)
        for actor_id in map(self.user, actors):
            if kind:
                self.agree(
                    lambda a=actor_id: self.net.SetReaction(actor_id=a, kind=kind, **named),
                    lambda a=actor_id: self.model.react(a, id_, kind),
                )
            # Of something hidden, the answer depends on how far erasure has got.
            elif self.model.sees(actor_id, id_):
                self.net.notify()
                self.agree(
                    lambda a=actor_id: self.net.DeleteReaction(actor_id=a, **named),
                    lambda a=actor_id: self.model.unreact(a, id_),
                )

    @rule(viewer=picks, acts=st.lists(st.tuples(picks, picks, kinds), min_size=1, max_size=8))
    def react_while_feed_is_cut_off_from_interactions(self, viewer, acts):
        self.check_numbers()
        with self.net.without_internal_calls("interaction"):
            for actor, pick, kind in acts:
                self.react([actor], pick, False, kind or "like")
            if (viewer_id := self.user(viewer)) in self.model.users:
                pages = list(self.net.pages("GetHomeFeed", viewer_id=viewer_id))
                feed = {post.post_id for post in self.model.home(viewer_id)}
                assert {id_ for page in pages for id_ in ids(page)} == feed
                for page in (page for page in pages if page.items):
                    assert page.degradations == [DEGRADATION_INTERACTIONS]
                    assert not any(item.HasField("reaction_count") for item in page.items)
        self.check_numbers()

    @rule()
    def check_numbers(self):
        """Counts may trail the erasure of a deleted user, and the folding of a popular post's."""
        self.net.erase()
        for viewer_id in self.model.users:
            request = {"viewer_id": viewer_id, "post_ids": self.post_ids[-6:]}
            for item in self.net.BatchGetFeedItems(**request).items:
                self.check_counts(viewer_id, item)

    @rule(pick=picks, mentioned=some_users)
    def mention(self, pick, mentioned):
        post_id, users = self.item(pick, False)[0], list(map(self.user, mentioned))
        author = {**self.model.posts, **self.model.deleted_posts}[post_id].author
        self.agree(
            lambda: self.net.update(
                "UpdatePost", "post", post_id, author, mentioned_user_ids=users
            ),
            lambda: self.model.mention(author, post_id, users),
        )

    @rule(
        actor=st.sampled_from([None, 0, 0, 1]),
        pick=picks,
        of_comment=st.booleans(),
        remove=st.booleans(),
    )
    def remove_or_restore(self, actor, pick, of_comment, remove):
        id_, named = self.item(pick, of_comment)
        who = {
            "actor_id": "staff" if actor is None else self.user(actor),
            "as_admin": actor is None,
        }
        rpc = ("Remove" if remove else "Restore") + ("Comment" if of_comment else "Post")
        self.agree(
            lambda: getattr(self.net, rpc)(**who, **named),
            lambda: self.model.moderate(**who, id_=id_, remove=remove),
        )

    @rule(actors=st.lists(picks, min_size=1, max_size=3), pick=picks, of_comment=st.booleans())
    def report(self, actors, pick, of_comment):
        id_, named = self.item(pick, of_comment)
        for actor_id in map(self.user, actors):
            self.agree(
                lambda a=actor_id: self.net.CreateReport(actor_id=a, reason="rude", **named),
                lambda a=actor_id: self.model.report(a, id_),
            )

    @rule(dismiss=st.booleans())
    def check_the_queue(self, dismiss):
        rows = self.net.rows("ListReports", "reports", viewer_id="staff", as_admin=True)
        assert [
            (
                r.reporter_id,
                r.post_id or r.comment_id,
                r.reported_post.text or r.reported_comment.text,
            )
            for r in rows
        ] == self.model.queue()
        if rows and dismiss:
            self.net.ResolveReport(actor_id="staff", as_admin=True, report_id=rows[-1].report_id)
            self.model.resolve(rows[-1].post_id or rows[-1].comment_id)

    @rule(community=picks, user=picks, role=st.sampled_from([None, 0, 1, 2, 2, 3]))
    def run_a_community_as_admin(self, community, user, role):
        request = {"actor_id": "staff", "as_admin": True, "user_id": self.user(user)}
        request["community_id"] = self.community(community)
        if role:
            self.write("SetMemberRole", role=role, **request)
        elif role is None:
            self.write("UnbanMember", **request)
        else:
            self.write("RemoveMember", ban=True, **request)

    @rule(pick=picks, of_comment=st.booleans())
    def block_the_owner(self, pick, of_comment):
        """Random blocks seldom fall between a community's owner and someone who wrote in it."""
        id_, _ = self.item(pick, of_comment)
        if self.model.post_of(id_):
            self.write("Block", actor_id=self.model.author_of(id_), user_id=self.user(0))

    @rule(user=picks)
    def suspend_or_lift(self, user):
        if self.model.suspended & self.model.users.keys():
            self.write("UnsuspendUser", user_id=min(self.model.suspended & self.model.users.keys()))
        else:
            self.write("SuspendUser", user_id=self.user(user))

    @rule(jobs=st.lists(st.sampled_from(BACKGROUND), max_size=6), rebuild=st.booleans())
    def work_a_little(self, jobs, rebuild):
        if rebuild:
            self.net.RebuildIndex()
        for job in jobs:
            self.net.step(job)

    @rule(viewer=picks)
    def mark_read(self, viewer):
        viewer_id = self.user(viewer)
        self.net.notify()

        def mark():
            token = self.net.ListNotifications(viewer_id=viewer_id).read_token
            self.net.MarkRead(actor_id=viewer_id, read_token=token)
            self.read_tokens[viewer_id] = token

        self.agree(mark, lambda: self.model.MarkRead(viewer_id))

    @rule(viewer=picks)
    def check_that_nothing_hidden_shows_while_work_is_behind(self, viewer):
        viewer_id, model = self.user(viewer), self.model
        if viewer_id not in model.users:
            return
        assert set(self.net.search(viewer_id, "new")) <= set(self.matching(viewer_id))
        inbox = model.inbox(viewer_id)
        for row in self.net.inbox(viewer_id):
            assert {user.user_id for user in row.actors} <= inbox[key_of(row)].keys()
        for comment_id in list(model.comments)[-8:]:
            self.agree(
                lambda id_=comment_id: self.net.GetComment(viewer_id=viewer_id, comment_id=id_),
                lambda id_=comment_id: need(model.sees(viewer_id, id_), "NOT_FOUND"),
            )

    @rule(size=sizes)
    def check_society(self, size):
        self.net.notify()
        self.net.erase()
        for viewer_id in self.model.users:
            self.check_inbox(viewer_id, size)
            self.check_notification_stream(viewer_id)
            assert self.net.search(viewer_id, "#NÉW", page_size=size) == self.matching(viewer_id)
            request = {"viewer_id": viewer_id, "post_ids": self.post_ids[-200:]}
            for item in self.net.BatchGetFeedItems(**request).items:
                self.check_item(viewer_id, item, size)

    @rule(viewer=picks)
    def check_the_home_stream(self, viewer):
        viewer_id = self.user(viewer)
        if viewer_id in self.moments and viewer_id in self.model.users:
            token, known = self.moments[viewer_id]
            new = [
                p.post_id for p in self.model.home(viewer_id) if p.post_id in self.live_ids[known:]
            ]
            with self.net.WatchHomeFeed(viewer_id=viewer_id, since_token=token) as stream:
                got = []
                while len(got) < len(new):
                    got = ids(next(stream)) + got
            assert got == new

    @rule(adaptive=st.booleans(), percent=st.sampled_from([0, 50, 100, 100]))
    def roll_out(self, adaptive, percent):
        self.net.policy(adaptive=adaptive)
        self.net.feed_policy(materialized_percent=percent)

    @rule(viewer=picks)
    def check_explanations_and_stored_feeds(self, viewer):
        assert not self.net.VerifyFeeds(user_ids=self.users).differences
        if (viewer_id := self.user(viewer)) in self.model.users:
            post_ids = self.post_ids[-12:]
            answers = [self.net.ExplainPost(viewer_id=viewer_id, post_id=id_) for id_ in post_ids]
            feed = self.net.home(viewer_id)
            assert feed == [post.post_id for post in self.model.home(viewer_id)]
            for id_, answer in zip(post_ids, answers, strict=True):
                assert (answer.in_feed, answer.may_see) == (
                    id_ in feed,
                    self.model.sees(viewer_id, id_),
                )
                assert (
                    (answer.reason == EXPLAIN_REASON_IN_FEED)
                    == bool(answer.delivery)
                    == answer.in_feed
                )

    def check_counts(self, viewer_id, item):
        post_id, model = item.post.post_id, self.model
        reactions = model.reactions_to(post_id)
        comments = [c for c in model.comments.values() if c.post_id == post_id]
        assert (item.reaction_count, item.comment_count) == (
            len(reactions),
            sum(map(model.shows, comments)),
        )
        assert item.viewer_reaction == dict(reactions).get(viewer_id, "")
        return reactions, comments

    def check_item(self, viewer_id, item, size):
        post_id, model = item.post.post_id, self.model
        reactions, comments = self.check_counts(viewer_id, item)
        request = {"viewer_id": viewer_id, "post_id": post_id, "page_size": size}
        if reactions:
            rows = self.net.rows("ListReactions", "reactions", **request)
            expected = [(user, kind) for user, kind in reactions if model.meets(viewer_id, user)]
            assert [(row.user.user_id, row.kind) for row in rows] == expected
        parents = [""] * bool(comments)
        for parent in parents:
            rows = [
                (i.comment.comment_id, i.comment.text, i.reply_count, i.reaction_count)
                for i in self.net.thread(viewer_id, post_id, parent, page_size=size)
            ]
            assert rows == model.thread(viewer_id, post_id, parent)
            parents += [comment_id for comment_id, _, replies, _ in rows if replies]

    def matching(self, viewer_id):
        return [post.post_id for post in self.model.visible(viewer_id) if post.text == "new"]

    def check_inbox(self, viewer_id, size):
        rows, inbox = self.net.inbox(viewer_id, page_size=size), self.model.inbox(viewer_id)
        assert sorted(map(key_of, rows)) == sorted(inbox)
        assert self.net.GetUnreadCount(viewer_id=viewer_id).count == sum(r.is_unread for r in rows)
        for row in rows:
            shown, countable = inbox[key_of(row)], self.model.countable(viewer_id, key_of(row))
            actors = {user.user_id for user in row.actors}
            assert actors <= shown.keys()
            assert len(actors) == min(len(shown), 3)
            new = sum(act.is_unread for act in shown.values())
            assert row.is_unread == bool(new) == bool(row.new_actor_count)
            assert len(shown) <= row.actor_count <= len(countable)
            assert new <= row.new_actor_count <= sum(act.is_unread for act in countable)

    def check_notification_stream(self, viewer_id):
        inbox = self.model.inbox(viewer_id)
        news = {key for key, acts in inbox.items() if any(a.is_news for a in acts.values())}
        if news and (token := self.read_tokens.get(viewer_id)):
            with self.net.WatchNotifications(viewer_id=viewer_id, resume_token=token) as stream:
                sent = set()
                while not sent >= news:
                    sent.update(map(key_of, next(stream).notifications))
            assert sent == news
