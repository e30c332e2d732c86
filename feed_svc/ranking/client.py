"""Calls one ranker: the built-in one with a matrix of features, or a user's own with ids too."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from time import monotonic
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from circulo.feed.v1.admin_pb2 import Variant
from circulo.internal.ranking.v1.ranking_pb2 import ScoreRequest
from circulo.internal.ranking.v1.ranking_pb2_grpc import RankingInternalServiceStub
from circulo.ranking.v1.ranking_pb2 import Candidates, RankRequest, Scores
from circulo.ranking.v1.ranking_pb2_grpc import RankingServiceStub
from circulo_core.domain.ranking_features import FEATURES
from circulo_core.errors import ApiError, Unimplemented
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.breaker import Breaker
from circulo_core.runtime.clock import MINUTE

# Small, so that a slow model has few viewers to score within one deadline.
_BATCH_VIEWERS = 16
_BATCH_MATRICES = 128
# How long until a ranker is asked again whether it is the built-in one: after no answer, and a no.
_SECONDS_AFTER_SILENCE, _SECONDS_AFTER_REFUSAL = 2, 10 * MINUTE


class BadAnswer(Exception):
    pass


class RankerClient:
    def __init__(self, channel: grpc.aio.Channel, variant: Variant, timeout: float) -> None:
        self._public = RankingServiceStub(channel)
        self._internal = RankingInternalServiceStub(channel)
        self._choice: dict[str, Any] = {"weights": variant.weights, "model": variant.model}
        self._timeout = timeout
        self._is_built_in, self._next_probe_time = False, 0.0
        self.breaker = Breaker("the ranking service")
        # No batch queues behind another, so the call's deadline is the whole wait.
        self.rank = Batcher(self._rank_all, capacity=_BATCH_VIEWERS, concurrency=10_000)
        self.score = Batcher(self._score_all, capacity=_BATCH_MATRICES, concurrency=10_000)

    async def is_built_in(self) -> bool:
        """Only the built-in ranker answers an empty `Score`, which tells a user's own nothing."""
        if not self._is_built_in and monotonic() >= self._next_probe_time:
            self._next_probe_time = monotonic() + _SECONDS_AFTER_SILENCE
            try:
                answer = await self._internal.Score(ScoreRequest(), timeout=self._timeout / 2)
                self._is_built_in = answer.feature_count == len(FEATURES)
            except Unimplemented:
                self._next_probe_time = monotonic() + _SECONDS_AFTER_REFUSAL
            except ApiError:
                pass
        return self._is_built_in

    async def _rank_all(self, batch: list[Candidates]) -> Sequence[Scores]:
        response = await self._public.Rank(RankRequest(viewers=batch), timeout=self._timeout)
        if len(response.viewers) != len(batch):
            raise BadAnswer("it didn't answer for each viewer")
        return response.viewers

    async def _score_all(
        self, batch: list[tuple[NDArray[Any], float]]
    ) -> list[NDArray[np.float64]]:
        """Each item is a matrix and its deadline. The batch keeps the earliest deadline."""
        matrices, deadlines = zip(*batch, strict=True)
        features = np.concatenate(matrices, axis=1, dtype="<f4").tobytes()
        score = partial(self._internal.Score, ScoreRequest(features=features, **self._choice))
        try:
            response = await self.breaker.call(score, min(deadlines) - monotonic())
        except Unimplemented:
            # A user's own ranker has taken over the address.
            self._is_built_in = False
            raise
        self._is_built_in = response.feature_count == len(FEATURES)
        scores = np.frombuffer(response.scores, "<f8")
        ends = list(accumulate(matrix.shape[1] for matrix in matrices))
        check_scores(scores, ends[-1])
        return [scores[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def check_scores(scores: NDArray[Any], count: int) -> None:
    if len(scores) != count or not np.isfinite(scores).all():
        raise BadAnswer("it didn't give one finite score for each candidate")
