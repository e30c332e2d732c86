"""Compares rankers by how high they would have put the posts that users went on to engage with."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from circulo_cli.replay.cases import Cases
from circulo_core.domain.ranking_models import DEFAULT, FORMULA
from ranking_svc.scoring import Formula, LinearModel, Scorer

CHRONOLOGICAL = "chronological"
# The number of standard errors on each side of a 95% interval.
_Z = 1.96


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


class Comparison:
    """The three built-in orders, and any `others`, on the same cases."""

    def __init__(self, cases: Cases, others: Mapping[str, Scorer]) -> None:
        scorers = {FORMULA: Formula(), DEFAULT: LinearModel.default(), **others}
        self._users = np.unique(cases.user_ids, return_inverse=True)[1]
        self._results = {CHRONOLOGICAL: 1 / (1 + cases.chosen - cases.starts)} | {
            name: _reciprocal_ranks(cases, scorer.scores(cases.features))
            for name, scorer in scorers.items()
        }
        self.names = list(self._results)
        self.user_count = int(self._users.max()) + 1

    def mean_reciprocal_rank(self, name: str) -> Estimate:
        mean, low, high = self._estimate(self._results[name])
        return Estimate(mean, max(low, 0), min(high, 1))

    def gain(self, name: str, over: str) -> Estimate:
        """The cases are paired, so this is much surer than the two rankers' own intervals."""
        mean, low, high = self._estimate(self._results[name] - self._results[over])
        return Estimate(mean, max(low, -1), min(high, 1))

    def _estimate(self, values: NDArray[Any]) -> Estimate:
        """One user's cases resemble each other, so the error is that of a sample of users."""
        mean, by_user = float(values.mean()), np.bincount(self._users, values - values.mean())
        if (count := len(by_user)) == 1:
            return Estimate(mean, -np.inf, np.inf)
        margin = _Z * float(np.sqrt(by_user @ by_user * count / (count - 1))) / len(values)
        return Estimate(mean, mean - margin, mean + margin)


def _reciprocal_ranks(cases: Cases, scores: NDArray[Any]) -> NDArray[Any]:
    """A tie goes to the newer post, as it does in a feed."""
    chosen = cases.for_each_candidate(cases.chosen)
    is_newer = np.arange(len(scores)) < chosen
    is_ahead = np.where(is_newer, scores >= scores[chosen], scores > scores[chosen])
    return np.reciprocal(1.0 + np.add.reduceat(is_ahead, cases.starts, dtype=np.intp))
