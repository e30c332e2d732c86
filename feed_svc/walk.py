"""Fills pages from a feed's keys: take the top ones, check them, and refill."""

from collections.abc import Awaitable, Callable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from circulo.internal.feed.v1.feed_pb2 import FeedCursor
from circulo_core.api import limits
from circulo_core.api.paging import fitting
from circulo_core.domain.keys import BELOW_ALL
from circulo_core.runtime.pacing import Pacer
from feed_svc.content import FeedPost
from feed_svc.filters import Wanted
from feed_svc.reader import Reader
from feed_svc.timelines import Span

SCAN_BUDGET = 10_000
MOST_KEYS_A_ROUND = 600
# A few more keys than are needed, so that a hidden post or two costs no second round.
SPARE_KEYS = 4

NewestKeys = Callable[[Span], Awaitable[list[int]]]


class Taken(NamedTuple):
    posts: list[FeedPost]
    # Every key from this one up was examined. 0 when the feed has no more.
    scanned_to: int


class Page(NamedTuple):
    posts: Sequence[FeedPost]
    next: FeedCursor | None


@dataclass(slots=True)
class Walk:
    reader: Reader
    newest_keys: NewestKeys
    # What this feed asks of posts, besides being visible.
    wanted: Wanted
    after: int = 0
    # Keys examined so far. Ranking and the rest of its page share one scan budget.
    scanned: int = 0

    async def page(self, cursor: FeedCursor, size: int, room: int = limits.PAGE_BYTES) -> Page:
        """What is left of the cursor's ranked keys, and then the chronological rest."""
        head = cursor.head[:]
        # One more than a page, to know whether there is a next one.
        posts, scanned_to = await self.pick(head[cursor.served :], size + 1), 0
        if len(posts) <= size and not (head and cursor.before == BELOW_ALL):
            tail, scanned_to = await self.take(size + 1 - len(posts), cursor.before, set(head))
            posts += tail
        page = fitting(posts[:size], self.reader.most_bytes, room) or posts[:1]
        following = FeedCursor()
        following.CopyFrom(cursor)
        following.served = len(head)
        if len(page) == len(posts):
            following.before = scanned_to
        elif (last := page[-1].key) in head:
            following.served = head.index(last) + 1
        else:
            following.before = last
        return Page(page, following if following.before else None)

    async def take(self, count: int, before: int, skip: Set[int] = frozenset()) -> Taken:
        """The newest `count` posts below a key, or as many as the scan budget finds."""
        before = min(before, self.reader.snapshot.high_key + 1)
        posts: list[FeedPost] = []
        limit, pacer = count + SPARE_KEYS + sum(key < before for key in skip), Pacer()
        while self.scanned < SCAN_BUDGET:
            limit = min(limit, MOST_KEYS_A_ROUND, SCAN_BUDGET - self.scanned)
            keys = await self.newest_keys(Span(self.after, before, limit))
            self.scanned += len(keys)
            posts += await self.pick(
                [key for key in keys if key not in skip] if skip else keys, count - len(posts)
            )
            if len(posts) == count:
                return Taken(posts, posts[-1].key)
            if len(keys) < limit:
                return Taken(posts, 0)
            before, limit = keys[-1], limit * 4
            await pacer.rest()
        return Taken(posts, before)

    async def pick(self, keys: Sequence[int], count: int) -> list[FeedPost]:
        """The first `count` of these that belong in the feed. It loads few more than that."""
        posts: list[FeedPost] = []
        start, step = 0, count + SPARE_KEYS
        while start < len(keys) and len(posts) < count:
            visible = await self.reader.by_key(keys[start : start + step])
            posts += self.wanted.among(visible, self.reader.viewer, self.reader.open)
            start, step = start + step, MOST_KEYS_A_ROUND
        return posts[:count]
