"""The writes, background work and faults of a random history. `machine.py` adds the reads."""

import tempfile
from contextlib import ExitStack
from itertools import count, permutations
from pathlib import Path

import grpc
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from circulo_core.runtime.clock import DAY, HOUR
from feed_svc.candidates import key_cache
from tests.client import at
from tests.engines import empty_stores
from tests.model.definition import COMMUNITY, FOLLOWERS, Definition, Post, Refusal
from tests.server import Server

# An index into the users, communities or posts so far.
picks = st.integers(0, 59)
tags = st.sampled_from([(), ("red",), ("blue", "Réd"), ("#ｒｅｄ",), ("red+",), (*"abcd", "red")])
imported_rows = st.lists(st.tuples(picks, st.none() | picks, st.integers(1, 3)), max_size=4)
JOBS = [
    "community fan-out",
    "personal fan-out",
    "feed store poll",
    "feed store sweep",
    "loading recent posts",
]


class WritingMachine(RuleBasedStateMachine):
    definition = Definition
    is_adaptive = False

    def __init__(self, engine):
        super().__init__()
        self.resources = ExitStack()
        folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        stores = self.resources.enter_context(empty_stores(engine))
        # So few that histories cross the end of the columns.
        self.net = Server(folder, recent_posts=6, **stores)
        self.model = self.definition()
        self.users, self.communities, self.post_ids = [], [], []
        self.numbers = count()
        self.walks = []
        # By viewer: a since token, and the time of the newest post before it.
        self.moments = {}
        self.live_ids = []

    def teardown(self):
        self.net.close()
        self.resources.close()

    def user(self, pick):
        return self.users[pick % len(self.users)]

    def community(self, pick):
        return self.communities[pick % len(self.communities)]

    def agree(self, call, define):
        """Both must succeed, or be refused alike. Returns their answers."""
        try:
            expected = define()
        except Refusal as refusal:
            expected = refusal
        try:
            answer, code = call(), "OK"
        except grpc.RpcError as error:
            answer, code = None, error.code().name
        assert code == (expected.args[0] if isinstance(expected, Refusal) else "OK")
        for walk in self.walks:
            viewer = walk.request["viewer_id"]
            walk.owed &= (
                {p.post_id for p in self.model.home(viewer)}
                if viewer in self.model.users
                else set()
            )
        return (answer, expected) if code == "OK" else (None, None)

    def write(self, rpc, **fields):
        self.agree(
            lambda: getattr(self.net, rpc)(**fields), lambda: getattr(self.model, rpc)(**fields)
        )

    @initialize(
        threshold=st.sampled_from([0, 2, 3, 100]),
        skip=st.integers(2, 4),
        remembered_seconds=st.sampled_from([0, 600]),
    )
    def begin(self, threshold, skip, remembered_seconds):
        # A feed that is remembered would hide the feed store's mistakes.
        key_cache.SECONDS = remembered_seconds
        for _ in range(4):
            self.create_user(False)
        for index, (actor_id, user_id) in enumerate(permutations(self.users, 2)):
            if index % skip:
                self.write("Follow", actor_id=actor_id, user_id=user_id)
        self.create_community(0, False)
        for pick in (1, 2):
            self.join_or_leave("JoinCommunity", pick, 0)
        self.net.policy(push_threshold=threshold, adaptive=self.is_adaptive)
        self.net.settle()
        self.check_everyone()

    @rule(is_private=st.booleans())
    def create_user(self, is_private):
        if len(self.model.users) < 6:
            user_id = f"u{next(self.numbers)}"
            self.net.users(user_id, is_private=is_private)
            self.users.append(user_id)
            self.model.users[user_id] = is_private

    @rule(user=picks, action=st.sampled_from(["private", "public", "private", "public", "delete"]))
    def change_user(self, user, action):
        user_id, is_private = self.user(user), action == "private"
        if action == "delete":
            return self.write("DeleteUser", user_id=user_id)
        self.agree(
            lambda: self.net.update("UpdateUser", "user", user_id, is_private=is_private),
            lambda: self.model.UpdateUser(user_id, is_private),
        )

    @rule(rpc=st.sampled_from(["Follow", "Unfollow", "ApproveFollower"]), actor=picks, user=picks)
    def follow(self, rpc, actor, user):
        self.write(rpc, actor_id=self.user(actor), user_id=self.user(user))

    @rule(
        rpc=st.sampled_from(["RemoveFollower", "Block", "Unblock", "Mute", "Unmute"]),
        actor=picks,
        user=picks,
    )
    def shun(self, rpc, actor, user):
        self.follow(rpc, actor, user)

    @rule(actor=picks, is_closed=st.booleans())
    def create_community(self, actor, is_closed):
        if len(self.model.communities) < 2:
            actor_id, community_id = self.user(actor), f"g{next(self.numbers)}"
            self.communities.append(community_id)
            self.agree(
                lambda: self.net.community(community_id, actor_id, is_closed=is_closed),
                lambda: self.model.CreateCommunity(actor_id, community_id, is_closed),
            )

    @rule(
        actor=picks, community=picks, action=st.sampled_from(["close", "open", "close", "delete"])
    )
    def change_community(self, actor, community, action):
        actor_id, id_, is_closed = self.user(actor), self.community(community), action == "close"
        if action == "delete":
            return self.write("DeleteCommunity", actor_id=actor_id, community_id=id_)
        self.agree(
            lambda: self.net.update(
                "UpdateCommunity", "community", id_, actor_id, is_closed=is_closed
            ),
            lambda: self.model.UpdateCommunity(actor_id, id_, is_closed),
        )

    @rule(rpc=st.sampled_from(["JoinCommunity", "LeaveCommunity"]), actor=picks, community=picks)
    def join_or_leave(self, rpc, actor, community):
        self.write(rpc, actor_id=self.user(actor), community_id=self.community(community))

    @rule(
        action=st.sampled_from(
            [
                ("ApproveMember", {}),
                ("UnbanMember", {}),
                *(("RemoveMember", {"ban": ban}) for ban in (False, True)),
                *(("SetMemberRole", {"role": role}) for role in (1, 2, 3)),
            ]
        ),
        actor=st.one_of(st.just(0), picks),
        community=picks,
        user=picks,
    )
    def moderate(self, action, actor, community, user):
        rpc, fields = action
        who = {"actor_id": self.user(actor), "user_id": self.user(user)}
        self.write(rpc, community_id=self.community(community), **who, **fields)

    def new_post(self, author, community, narrow, tags, second=None):
        post = Post(f"p{next(self.numbers)}", self.user(author), text="new", tags=tags)
        post.community = "" if community is None else self.community(community)
        post.visibility = self.model.visibility(post, narrow)
        fields = {
            "post_id": post.post_id,
            "community_id": post.community,
            "text": "new",
            "tags": tags,
        }
        if narrow:
            fields["visibility"] = COMMUNITY if post.community else FOLLOWERS
        if second is not None:
            post.millis, fields["create_time"] = second * 1000, at(second)
        return post, fields

    @rule(
        authors=st.lists(picks, min_size=1, max_size=4),
        community=st.none() | picks,
        narrow=st.booleans(),
        tags=tags,
        second=st.sampled_from([None, None, None, 1, 2]),
        settle=st.booleans(),
    )
    def publish(self, authors, community, narrow, tags, second, settle):
        for author in authors:
            post, fields = self.new_post(author, community, narrow, tags, second)
            if second is None:
                # Live posts follow each other in order, whatever the clock does.
                post.millis = 10**12 + next(self.numbers)
            answer, _ = self.agree(
                lambda p=post, f=fields: self.net.CreatePost(actor_id=p.author, post=f),
                lambda p=post: self.model.CreatePost(p),
            )
            if answer:
                self.post_ids.append(post.post_id)
                self.live_ids += [post.post_id] * (second is None)
        if settle:
            self.net.settle()

    @rule(rows=imported_rows)
    def import_posts(self, rows):
        drafts = [self.new_post(author, c, False, (), second) for author, c, second in rows]
        report = self.net.ImportPosts(rows=[{**f, "author_id": p.author} for p, f in drafts]).report
        fit = [
            post
            for post, _ in drafts
            if post.author in self.model.users and post.community in ("", *self.model.communities)
        ]
        assert report.added == len(fit)
        self.model.posts.update((post.post_id, post) for post in fit)
        self.post_ids += [post.post_id for post in fit]

    @rule(
        post=picks, actor=st.none() | picks, narrow=st.booleans(), tags=tags, delete=st.booleans()
    )
    def edit_or_delete(self, post, actor, narrow, tags, delete):
        if not self.post_ids:
            return
        post_id = self.post_ids[-1 - post % len(self.post_ids)]
        known = {**self.model.posts, **self.model.deleted_posts}[post_id]
        actor_id = known.author if actor is None else self.user(actor)
        if delete:
            return self.write("DeletePost", actor_id=actor_id, post_id=post_id)
        values = {"text": f"edit {next(self.numbers)}", "tags": tags}
        visibility = self.model.visibility(known, narrow)
        self.agree(
            lambda: self.net.update(
                "UpdatePost", "post", post_id, actor_id, visibility=visibility * narrow, **values
            ),
            lambda: self.model.UpdatePost(actor_id, post_id, visibility=visibility, **values),
        )

    @rule(
        change=st.sampled_from(
            [{"paused": True}, {"paused": False}, *({"push_threshold": n} for n in (0, 2, 3, 100))]
        )
    )
    def set_policy(self, change):
        self.net.policy(**change)

    @rule(
        jobs=st.lists(
            st.sampled_from(JOBS),
            min_size=1,
            max_size=4,
        )
    )
    def work(self, jobs):
        for job in jobs:
            self.net.step(job)

    @rule(
        seconds=st.sampled_from(
            [-60, 2 * DAY, *(3 * DAY + more for more in (1, HOUR, 2 * HOUR)), 8 * DAY]
        ),
        author=st.none() | picks,
    )
    def pass_time(self, seconds, author):
        self.net.clock_offset += seconds
        for job in ("feed store sweep", "post log trim", "graph log trim"):
            self.net.finish(job)
        self.deliver_and_read(author)

    @rule(
        fault=st.sampled_from(["empty_feed_store", "restart", "ResetFeeds"]),
        then_read=st.booleans(),
        author=st.none() | picks,
    )
    def disturb(self, fault, then_read, author):
        getattr(self.net, fault)()
        if then_read:
            self.check_everyone()
        self.deliver_and_read(author)

    def deliver_and_read(self, author):
        if author is not None:
            self.publish([author], None, False, (), None, settle=True)
            self.check_everyone()
