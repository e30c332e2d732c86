"""Gathers signals and asks for scores, and takes anything but a good answer in time as none."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import grpc
import numpy as np
from numpy.typing import NDArray

from circulo.feed.v1.admin_pb2 import Variant
from circulo.feed.v1.feed_pb2 import DEGRADATION_INTERACTIONS
from circulo.ranking.v1 import ranking_pb2
from circulo_core.domain.ranking_features import FEATURES, FIELD_FEATURES
from circulo_core.errors import ApiError, Unavailable
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.deadlines import deadline
from feed_svc.caches.activity import NO_ACTIVITY, Activity
from feed_svc.caches.columns import NO_CODES, Codes, CountRows
from feed_svc.caches.content import FeedPost
from feed_svc.caches.interactions import Interactions
from feed_svc.caches.recent_posts import RecentPosts
from feed_svc.ranking.client import BadAnswer, RankerClient, check_scores
from feed_svc.ranking.features import feature_matrix
from feed_svc.ranking.placement import placements
from feed_svc.ranking.selection import Candidates
from feed_svc.reader import Reader

logger = logging.getLogger(__name__)

DEADLINE = 0.120


class Scored(NamedTuple):
    scores: NDArray[Any]
    placements: NDArray[np.int8]
    features: NDArray[np.float32]
    # The parts of each score by name, if they were asked for and the ranker gives them.
    terms: Any = None


class Ranker:
    def __init__(
        self,
        ranking: grpc.aio.Channel,
        reach: Callable[[str], grpc.aio.Channel],
        recent_posts: RecentPosts,
        interactions: Interactions | None,
        clock: Clock,
    ) -> None:
        self._reach = reach
        self._recent_posts = recent_posts
        self._interactions = interactions
        self._clock = clock
        self._failing_variants: set[str] = set()
        # By a variant's `ranker_target`, and by the serialized variant.
        self._channels = {"": ranking}
        self._clients: dict[bytes, RankerClient] = {}

    async def needs_posts(self, variant: Variant) -> bool:
        """A user's own ranker is sent ids, and so only posts that the viewer may see."""
        return not await self._client(variant).is_built_in()

    async def scores(
        self,
        reader: Reader,
        variant: Variant,
        candidates: Candidates,
        posts: Sequence[FeedPost] | None = None,
        with_terms: bool = False,
    ) -> Scored | None:
        """`posts` are for a ranker that `needs_posts`. They are the first candidates' posts, and
        the only ones to be scored; any other candidates are what they are compared with.
        """
        outer, end, client = deadline.get(), monotonic() + DEADLINE, self._client(variant)
        viewer_id, summaries = reader.viewer.user_id, candidates.summaries
        try:
            # Signals get half of the time, so that late ones still leave time to rank.
            counts, activity = await self._signals(reader, candidates, wait=DEADLINE / 2)
            now = self._clock()
            matrix = feature_matrix(summaries, counts, activity.affinities(now), now)
            deadline.set(min(outer, end))
            if posts is None:
                scores, terms = await client.score((matrix, end)), None
            else:
                described = _described(viewer_id, variant, posts, matrix, with_terms)
                rank = partial(client.rank, described)
                answer = await client.breaker.call(rank, end - monotonic())
                scores, terms = np.array(answer.scores[:]), answer.terms
                check_scores(scores, len(posts))
            seen = await _seen_by(reader, end)
            placed = placements(summaries, viewer_id, activity.acted(), seen, now)
        except Exception as error:
            self._log_failure(variant, error)
            return None
        finally:
            deadline.set(outer)
        self._failing_variants.discard(variant.name)
        return Scored(scores, placed, matrix, terms)

    async def _signals(
        self, reader: Reader, candidates: Candidates, wait: float
    ) -> tuple[CountRows, Activity]:
        """Without an answer in time, it gives what this process last knew."""
        viewer_id, columns, keys = (
            reader.viewer.user_id,
            self._recent_posts.columns,
            candidates.keys,
        )
        if not (interactions := self._interactions):
            return columns.counts_of(keys)[0], NO_ACTIVITY
        activity, end = None, monotonic() + wait
        try:
            activity = await interactions.activity(viewer_id, reader.snapshot.interactions, wait)
            counts, stale = columns.counts_of(keys)
            if len(stale):
                async with asyncio.timeout(end - monotonic()):
                    refs = await self._recent_posts.refs(keys[stale], reader.refs)
                    counts[stale], _ = await interactions.load_counts(keys[stale], refs)
            created = candidates.summaries["create_seconds"]
            if (oldest := float(min(created[0], created[-1]))) < activity.acted_from:
                async with asyncio.timeout(end - monotonic()):
                    await interactions.load_acted(viewer_id, activity, oldest)
        except (Unavailable, TimeoutError) as error:
            if isinstance(error, Unavailable):
                reader.degradations.add(DEGRADATION_INTERACTIONS)
            counts = columns.counts_of(keys)[0]
            activity = activity or interactions.activities.held.get(viewer_id)
        return counts, activity or NO_ACTIVITY

    def _client(self, variant: Variant) -> RankerClient:
        if not (client := self._clients.get(name := variant.SerializeToString(deterministic=True))):
            if (target := variant.ranker_target) not in self._channels:
                self._channels[target] = self._reach(target)
            client = self._clients[name] = RankerClient(self._channels[target], variant, DEADLINE)
        return client

    def _log_failure(self, variant: Variant, error: Exception) -> None:
        if variant.name not in self._failing_variants:
            cause = error if isinstance(error, ApiError | BadAnswer) else type(error).__name__
            whose = f" of the variant {variant.name}" if variant.name else ""
            logger.warning("ranking failed, so pages%s are chronological: %s", whose, cause)
        self._failing_variants.add(variant.name)


async def _seen_by(reader: Reader, end: float) -> Codes:
    """The viewer's seen marks, or none if they haven't come by the deadline."""
    if reader.seen and not reader.seen.done():
        await asyncio.wait([reader.seen], timeout=end - monotonic())
    return reader.seen.result() if reader.seen and reader.seen.done() else NO_CODES


def _described(
    viewer_id: str,
    variant: Variant,
    posts: Sequence[FeedPost],
    matrix: NDArray[Any],
    with_terms: bool,
) -> ranking_pb2.Candidates:
    described = ranking_pb2.Candidates(
        viewer_id=viewer_id,
        post_ids=[post.post_id for post in posts],
        author_ids=[post.origin.author_id for post in posts],
        source_ids=[post.origin.source for post in posts],
        variant=variant.name,
        weights=variant.weights,
        model=variant.model,
        with_terms=with_terms,
    )
    for name, row in zip(FEATURES, matrix[:, : len(posts)], strict=True):
        values = (
            getattr(described, name) if name in FIELD_FEATURES else described.features[name].values
        )
        values.extend((row.astype(np.uint32) if name.endswith("_counts") else row).tolist())
    return described
