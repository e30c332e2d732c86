"""Asks the ranking service for scores, and takes anything but a good answer in time as none."""

import logging
from collections.abc import Sequence
from math import isfinite

import grpc

from circulo.ranking.v1.ranking_pb2 import Candidates, RankRequest
from circulo.ranking.v1.ranking_pb2_grpc import RankingServiceStub
from circulo_core import limits
from circulo_core.batching import Batcher
from circulo_core.clock import HOUR, Clock
from circulo_core.keys import key_millis
from feed_svc.content import FeedPost

logger = logging.getLogger(__name__)

DEADLINE = 0.120
# Small, so that a slow model has few viewers to score within one deadline.
_BATCH_VIEWERS = limits.RANK_VIEWERS // 4


class Ranker:
    def __init__(self, ranking: grpc.aio.Channel, clock: Clock) -> None:
        self._ranking = RankingServiceStub(ranking)
        self._clock = clock
        self._is_failing = False
        # No batch queues behind another, so the call's deadline is the whole wait.
        self._rank = Batcher(self._rank_all, capacity=_BATCH_VIEWERS, concurrency=10_000)

    async def scores(self, viewer_id: str, posts: Sequence[FeedPost]) -> Sequence[float] | None:
        now, zeros = self._clock(), [0] * len(posts)
        candidates = Candidates(
            viewer_id=viewer_id,
            post_ids=[post.post_id for post in posts],
            author_ids=[post.origin.author_id for post in posts],
            source_ids=[post.origin.source for post in posts],
            age_hours=[max(now - key_millis(post.key) / 1000, 0) / HOUR for post in posts],
            reaction_counts=zeros,
            comment_counts=zeros,
            author_affinities=zeros,
            content_preferences=zeros,
        )
        try:
            scores = await self._rank(candidates)
            if len(scores) != len(posts) or not all(map(isfinite, scores)):
                raise ValueError("it didn't give one finite score for each candidate")
        except Exception as error:
            if not self._is_failing:
                logger.warning("ranking failed, so pages are chronological: %s", error)
            self._is_failing = True
            return None
        self._is_failing = False
        return scores

    async def _rank_all(self, batch: list[Candidates]) -> list[list[float]]:
        response = await self._ranking.Rank(RankRequest(viewers=batch), timeout=DEADLINE)
        if len(response.viewers) != len(batch):
            raise ValueError("it didn't answer for each viewer")
        return [list(viewer.scores) for viewer in response.viewers]
