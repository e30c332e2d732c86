"""Gathers signals and asks for scores, and takes anything but a good answer in time as none."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from math import isfinite
from time import monotonic

import grpc

from circulo.feed.v1.admin_pb2 import Variant
from circulo.ranking.v1.ranking_pb2 import Candidates, RankRequest, Scores
from circulo.ranking.v1.ranking_pb2_grpc import RankingServiceStub
from circulo_core.errors import ApiError
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.breaker import Breaker
from circulo_core.runtime.clock import HOUR, Clock
from circulo_core.runtime.deadlines import deadline
from feed_svc.content import FeedPost
from feed_svc.interactions import Signals
from feed_svc.reader import Reader

logger = logging.getLogger(__name__)

DEADLINE = 0.120
# How many fresh acts it takes to reach half of a full affinity or preference.
_HALF_SURE = 5
# Small, so that a slow model has few viewers to score within one deadline.
_BATCH_VIEWERS = 16


class _BadAnswer(Exception):
    pass


class Ranker:
    def __init__(
        self, ranking: grpc.aio.Channel, reach: Callable[[str], grpc.aio.Channel], clock: Clock
    ) -> None:
        self._reach = reach
        self._clock = clock
        self._failing_variants: set[str] = set()
        # By a variant's `ranker_target`.
        self._models = {"": Model(ranking)}

    async def scores(
        self, reader: Reader, posts: Sequence[FeedPost], variant: Variant, with_terms: bool = False
    ) -> Scores | None:
        outer, end = deadline.get(), monotonic() + DEADLINE
        try:
            if (target := variant.ranker_target) not in self._models:
                self._models[target] = Model(self._reach(target))
            # Signals get half of the time, so that late ones still leave time to rank.
            signals = await reader.signals(posts, wait=DEADLINE / 2)
            candidates = _candidates(reader.viewer.user_id, posts, signals, self._clock())
            candidates.variant, candidates.with_terms = variant.name, with_terms
            candidates.weights.MergeFrom(variant.weights)
            deadline.set(min(outer, end))
            model = self._models[target]
            scores = await model.breaker.call(partial(model.rank, candidates), end - monotonic())
            if len(scores.scores) != len(posts) or not all(map(isfinite, scores.scores[:])):
                raise _BadAnswer("it didn't give one finite score for each candidate")
        except Exception as error:
            if variant.name not in self._failing_variants:
                cause = error if isinstance(error, ApiError | _BadAnswer) else type(error).__name__
                whose = f" of the variant {variant.name}" if variant.name else ""
                logger.warning("ranking failed, so pages%s are chronological: %s", whose, cause)
            self._failing_variants.add(variant.name)
            return None
        finally:
            deadline.set(outer)
        self._failing_variants.discard(variant.name)
        return scores


class Model:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._ranking = RankingServiceStub(channel)
        self.breaker = Breaker("the ranking service")
        # No batch queues behind another, so the call's deadline is the whole wait.
        self.rank = Batcher(self._rank_all, capacity=_BATCH_VIEWERS, concurrency=10_000)

    async def _rank_all(self, batch: list[Candidates]) -> Sequence[Scores]:
        response = await self._ranking.Rank(RankRequest(viewers=batch), timeout=DEADLINE)
        if len(response.viewers) != len(batch):
            raise _BadAnswer("it didn't answer for each viewer")
        return response.viewers


def _candidates(
    viewer_id: str, posts: Sequence[FeedPost], signals: Signals, now: float
) -> Candidates:
    weights = signals.affinities.by_feature()
    weight_of, zeros, whole = weights.get, repeat(0.0), 2 * (signals.affinities.total + _HALF_SURE)
    authors, topics = zip(*[post.features for post in posts], strict=True)
    preferences = {
        topic: (
            (max(map(weight_of, topic.tags, zeros)) if topic.tags else 0)
            + max(map(weight_of, topic.media, zeros))
        )
        / whole
        for topic in set(topics)
    }
    reaction_counts, comment_counts = zip(*signals.counts, strict=True)
    return Candidates(
        viewer_id=viewer_id,
        post_ids=[post.post_id for post in posts],
        author_ids=[post.origin.author_id for post in posts],
        source_ids=[post.origin.source for post in posts],
        age_hours=[(now - p.create_seconds) / HOUR if p.create_seconds < now else 0 for p in posts],
        reaction_counts=reaction_counts,
        comment_counts=comment_counts,
        author_affinities=[w / (w + _HALF_SURE) for w in map(weight_of, authors, zeros)],
        content_preferences=list(map(preferences.__getitem__, topics)),
    )
