"""The ranked keys that begin a ranked feed: recent posts, scored once and spread over pages."""

from collections import Counter
from collections.abc import Sequence

from circulo.feed.v1.admin_pb2 import Variant
from circulo.internal.feed.v1.feed_pb2 import FeedCursor
from circulo_core.api.limits import RANK_CANDIDATES
from circulo_core.domain.keys import BELOW_ALL, first_key
from circulo_core.runtime.clock import DAY
from feed_svc.content import FeedPost
from feed_svc.ranker import Ranker
from feed_svc.timelines import Span, Timelines
from feed_svc.walk import Walk

HEAD_POSTS = RANK_CANDIDATES
# A source's newest posts up to this number go before any other source's surplus.
SOURCE_QUOTA = 20
# How much further back to look for quiet sources' posts when busy sources fill the candidates.
_REACH = first_key(7 * DAY * 1000)


class Heads:
    def __init__(self, timelines: Timelines, ranker: Ranker) -> None:
        self._timelines = timelines
        self._ranker = ranker

    async def rank(self, walk: Walk, cursor: FeedCursor, page_size: int, variant: Variant) -> None:
        """Stores the ranked keys in the first page's cursor."""
        newest, scanned_to = await walk.take(HEAD_POSTS, cursor.before)
        posts = await self._candidates(walk, newest, scanned_to)
        # If every scanned post is a candidate, the chronological rest can start below the scan.
        has_all = {post.key for post in newest} <= {post.key for post in posts}
        if has_all and len(newest) < HEAD_POSTS:
            cursor.before = scanned_to or BELOW_ALL
        if not posts:
            return
        if (scores := await self._ranker.scores(walk.reader, posts, variant)) is not None:
            best = sorted(range(len(posts)), key=scores.scores[:].__getitem__, reverse=True)
            cursor.head.extend(post.key for post in spread([posts[i] for i in best], page_size))
        else:
            cursor.ranking_failed = True
            cursor.head.extend(post.key for post in newest if len(newest) < HEAD_POSTS)

    async def _candidates(
        self, walk: Walk, posts: list[FeedPost], scanned_to: int
    ) -> list[FeedPost]:
        """The newest posts, with quiet sources' in place of loud ones' surplus. Newest first."""
        counts = Counter([post.origin.source for post in posts])
        loud = {source for source, count in counts.items() if count > SOURCE_QUOTA}
        room = HEAD_POSTS - len(posts) + sum(counts[source] - SOURCE_QUOTA for source in loud)
        if not (scanned_to and loud and HEAD_POSTS - room < HEAD_POSTS // 2):
            return posts
        span = Span(scanned_to - _REACH, scanned_to, room)
        keys = await self._timelines.pull(walk.reader.viewer.sources - loud, span, SOURCE_QUOTA)
        chosen, surplus = _within_quota(posts, SOURCE_QUOTA)
        chosen += await walk.pick(keys, room)
        return sorted([*chosen, *surplus][:HEAD_POSTS], key=lambda post: -post.key)


def spread(best_first: list[FeedPost], page_size: int) -> list[FeedPost]:
    """Keeps the order, but gives a source over half a page only when no other has posts left."""
    ordered: list[FeedPost] = []
    waiting, quota = best_first, (page_size + 1) // 2
    while waiting:
        page, rest = waiting[:page_size], waiting[page_size:]
        # With more sources than this, none can be over its quota.
        if len({post.origin.source for post in page}) <= len(page) - quota:
            page, surplus = _within_quota(waiting, quota, most=page_size)
            rest = surplus + waiting[len(page) + len(surplus) :]
            if room := page_size - len(page):
                rest = surplus[room:]
                left_out = {post.key for post in rest}
                page = [post for post in waiting if post.key not in left_out]
        ordered += page
        waiting = rest
    return ordered


def _within_quota(
    posts: Sequence[FeedPost], quota: int, most: int | None = None
) -> tuple[list[FeedPost], list[FeedPost]]:
    """Each source's first `quota` posts, until there are `most`, and the posts passed over."""
    taken: dict[str, int] = {}
    chosen: list[FeedPost] = []
    surplus: list[FeedPost] = []
    for post in posts:
        count = taken[post.origin.source] = taken.get(post.origin.source, 0) + 1
        (chosen if count <= quota else surplus).append(post)
        if len(chosen) == most:
            break
    return chosen, surplus
