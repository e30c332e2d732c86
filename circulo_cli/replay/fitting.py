"""Fits a linear model: a softmax over each case's candidates, for the post that was chosen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from circulo_cli.replay.cases import Cases
from circulo_core.domain.ranking_features import MODEL_FEATURES, MODEL_ROWS

# With fewer cases than this, the weights are mostly noise.
LEAST_TRAINING_CASES = 300
# Pulls the weights towards 0, which keeps a feature that is rare in the history from running away.
_PENALTY = 0.002
_RAISES, _LOWERS = (0, None), (None, 0)
# Whatever a history suggests, a post never gains by being older or by drawing fewer people.
_BOUNDS = {
    "author_affinities": _RAISES,
    "tag_preferences": _RAISES,
    "recency": _RAISES,
    "log_age": (None, -0.1),
    "log_idle": _LOWERS,
    "log_people": (0.1, None),
    "standout": _RAISES,
    "log_acts_since": _LOWERS,
}


def fit(histories: Sequence[Cases]) -> dict[str, float]:
    """Each history counts as much as any other, however many cases it has."""
    matrices = [cases.features[MODEL_ROWS].astype(float) for cases in histories]

    def loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        loss, gradient = _PENALTY * weights @ weights / 2, _PENALTY * weights
        for cases, matrix in zip(histories, matrices, strict=True):
            scores = weights @ matrix
            scores -= cases.for_each_candidate(np.maximum.reduceat(scores, cases.starts))
            chances = np.exp(scores)
            totals = np.add.reduceat(chances, cases.starts)
            chances /= cases.for_each_candidate(totals)
            chances[cases.chosen] -= 1
            share = 1 / (cases.size * len(histories))
            loss += share * (np.log(totals) - scores[cases.chosen]).sum()
            gradient = gradient + share * (matrix @ chances)
        return float(loss), gradient

    bounds = [_BOUNDS[name] for name in MODEL_FEATURES]
    best = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return {name: round(float(w), 3) for name, w in zip(MODEL_FEATURES, best, strict=True)}
