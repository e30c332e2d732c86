"""One request's viewer, and what the stages of the pipeline note about the request."""

from asyncio import Future
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat
from operator import add, attrgetter

from circulo.feed.v1.feed_pb2 import Degradation
from circulo_core.api import limits
from feed_svc.caches.columns import Codes
from feed_svc.caches.content import Content, FeedPost
from feed_svc.caches.invalidation import CacheInvalidator, Snapshot
from feed_svc.caches.viewers import CachedViewer
from feed_svc.metrics import Open

# Mapped over a page's posts, these run no Python for each post.
_author, _community, _size = map(attrgetter, ("origin.author", "community", "size"))


class Reader:
    def __init__(
        self,
        snapshot: Snapshot,
        cached: CachedViewer,
        notes: Open,
        seen: Future[Codes] | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.cached = cached
        self.viewer = cached.unpacked()
        # The viewer's relations include every revocation that preceded this post log position.
        self.facts_position = snapshot.position
        self.notes = notes
        # The viewer's seen marks, for a request that will rank.
        self.seen = seen
        # The authors and communities of the posts checked so far, as the viewer is shown them.
        self.profiles: dict[str, bytes] = {}
        self.degradations: set[Degradation.ValueType] = set()
        # Keys examined so far. Ranking and the rest of its page share one scan budget.
        self.scanned = 0
        # The refs of the posts whose summaries had to be fetched, by key.
        self.refs: dict[int, str] = {}

    def profiles_of(self, posts: Sequence[FeedPost]) -> tuple[Iterator[bytes], Iterator[bytes]]:
        """Each visible post's author, and its community or nothing, as parts of a FeedItem."""
        authors = map(self.profiles.__getitem__, map(_author, posts))
        return authors, map(self.profiles.get, map(_community, posts), repeat(b""))

    def fitting(self, posts: list[FeedPost], room: int = limits.PAGE_BYTES) -> list[FeedPost]:
        """The first of these visible posts that, with their profiles, take at most `room` bytes."""
        authors, communities = self.profiles_of(posts)
        sizes = map(add, map(_size, posts), map(add, map(len, authors), map(len, communities)))
        return posts[: bisect(list(accumulate(sizes)), room)]

    async def catch_up_again(self, logs: CacheInvalidator, content: Content) -> None:
        self.facts_position = (await logs.catch_up()).position
        self.cached = await content.viewer(self.viewer.user_id)
        self.viewer = self.cached.unpacked()
