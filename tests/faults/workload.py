"""Writers and readers that spread over a mesh's replicas, and record all that they see."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, cycle
from threading import Event
from time import monotonic

import grpc

from tests.client import CHRONOLOGICAL, RANKED, RPCS, Client, ids
from tests.faults.conversations import Conversations
from tests.faults.history import NEVER, History, Page, Walk, Written

# A caller that retries takes these to mean "perhaps not done".
RETRIED = ("UNAVAILABLE", "DEADLINE_EXCEEDED")


class Stopped(Exception):
    pass


class MeshClient(Client):
    """Sends each call to a replica of its service, and to the next one until it is answered."""

    def __init__(self, replicas, stop, on_failure):
        self.replicas = replicas
        self._stop, self._on_failure = stop, on_failure
        for clients in self.replicas.values():
            for client in clients:
                client.timeout, client.avoid_until = 8, 0

    def send(self, name, data):
        replicas = self.replicas[RPCS[name].full_name.split(".")[1]]
        while True:
            # A frozen replica would hold every other call for its whole time-out.
            client = random.choice([r for r in replicas if r.avoid_until < monotonic()] or replicas)
            try:
                return client.send(name, data)
            except grpc.RpcError as error:
                if error.code().name not in RETRIED:
                    raise
                client.avoid_until = monotonic() + 2
                self._on_failure(name, error.code().name)
            if self._stop.wait(0.05):
                raise Stopped


class Workload:
    """`steady` reads from one checkpoint. `restless` follows, joins and loses all the time.

    Nothing that is revoked is granted again, because a write that timed out may land at any time.
    """

    def __init__(self, replicas):
        """Takes the clients of each service."""
        self.history = History()
        self._stop = Event()
        self._prefix = uuid.uuid4().hex[:8]
        self._numbers = count()
        self.net = MeshClient(replicas, self._stop, self.history.note_failure)
        self.steady, self.restless, self.pushed, self.pulled = users = [
            self._new_id() for _ in range(4)
        ]
        self.net.users(*users)
        self.net.policy(push_threshold=3, adaptive=False)
        self.net.follow(self.pushed, self.pulled)
        for viewer in (self.steady, self.restless):
            self.net.follow(viewer, self.pushed, self.pulled)
        self.conversations = Conversations(self.net, self._new_id)

    def __enter__(self):
        revocations = cycle([self._delete, self._block, self._ban])
        self._pool = ThreadPoolExecutor(7)
        self._loops = [
            self._pool.submit(self._repeat, action)
            for action in (
                lambda: self.publish(self.pushed),
                lambda: self.publish(self.pulled),
                lambda: next(revocations)(),
                lambda: self.walk(self.steady),
                lambda: self.walk(self.restless),
                self.conversations.converse,
                self.conversations.listen,
            )
        ]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for loop in self._loops:
            loop.result()
        self._stop.clear()

    def has_progressed(self, since):
        """Whether posts were revoked in all three ways since then, and both viewers then walked."""
        for loop in self._loops:
            if loop.done():
                loop.result()
        posts = [post for post in list(self.history.posts.values()) if post.began > since]
        revoked = sorted(post.revoked for post in posts)[2:3] or [NEVER]
        return len({walk.viewer for walk in self.history.walks if walk.began > revoked[0]}) == 2

    def publish(self, author, viewers=(), **fields):
        post_id = self._new_id()
        written = Written(viewers or (self.steady, self.restless), monotonic())
        self.history.posts[post_id] = written
        self.net.post(author, post_id, **fields)
        written.acknowledged = monotonic()
        return post_id

    def walk(self, viewer):
        walk, token = Walk(viewer, random.choice([RANKED, CHRONOLOGICAL]), monotonic()), ""
        while not walk.pages or token:
            began = monotonic()
            page = self.net.GetHomeFeed(
                viewer_id=viewer, order=walk.order, page_size=40, page_token=token
            )
            walk.pages.append(Page(began, ids(page), page.order, set(page.degradations)))
            token = page.next_page_token
        walk.ended = monotonic()
        self.history.walks.append(walk)

    def _repeat(self, action):
        with suppress(Stopped):
            while not self._stop.wait(0.1):
                action()

    def _new_id(self):
        return f"{self._prefix}-{next(self._numbers)}"

    def _revoke(self, post_id, rpc, /, **fields):
        written = self.history.posts[post_id]
        # Long enough for readers to have it in their caches.
        self._stop.wait(0.2)
        written.revoking = monotonic()
        getattr(self.net, rpc)(**fields)
        written.revoked = monotonic()

    def _delete(self):
        post_id = self.publish(self.pushed)
        self._revoke(post_id, "DeletePost", actor_id=self.pushed, post_id=post_id)

    def _block(self):
        author = self._new_id()
        self.net.users(author)
        self.net.follow(self.restless, author)
        post_id = self.publish(author, [self.restless])
        self._revoke(post_id, "Block", actor_id=author, user_id=self.restless)

    def _ban(self):
        community = self._new_id()
        self.net.community(community, self.pushed, self.restless, is_closed=True)
        post_id = self.publish(self.pushed, [self.restless], community_id=community)
        who = {"actor_id": self.pushed, "user_id": self.restless}
        self._revoke(post_id, "RemoveMember", community_id=community, ban=True, **who)
