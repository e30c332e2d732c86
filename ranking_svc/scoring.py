"""The built-in ranker's two kinds of model. Each scores `FEATURES` as a sum of terms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import log1p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from circulo.ranking.v1.ranking_pb2 import Model, Weights
from circulo_core.domain.ranking_features import FEATURES, MODEL_FEATURES, MODEL_ROWS
from circulo_core.domain.ranking_models import DEFAULT, FORMULA, parse_model

DEFAULT_MODEL_FILE = Path(__file__).with_name("default_model.json")
_RECENCY_HOURS = 24.0
_REACTIONS_PER_COMMENT = 3
# Engagement reaches 1 at this many reactions.
_FULL_ENGAGEMENT = log1p(10_000)


@dataclass(frozen=True)
class Formula:
    """Four terms from 0 to 1, and their weights."""

    recency: float = 0.4
    engagement: float = 0.3
    affinity: float = 0.2
    preference: float = 0.1

    def overridden(self, given: Weights) -> "Formula":
        return replace(self, **{field.name: value for field, value in given.ListFields()})

    def terms(self, matrix: NDArray[Any]) -> dict[str, NDArray[Any]]:
        # Weights are doubles, and in float32 a large one would overflow or drown the other terms.
        features = dict(zip(FEATURES, matrix.astype(float), strict=True))
        positive = np.maximum(features["reaction_counts"] - features["negative_reactions"], 0)
        acts = positive + _REACTIONS_PER_COMMENT * features["comment_counts"]
        return {
            "recency": self.recency * np.exp(features["age_hours"] / -_RECENCY_HOURS),
            "engagement": self.engagement * np.minimum(np.log1p(acts) / _FULL_ENGAGEMENT, 1),
            "affinity": self.affinity * np.minimum(features["author_affinities"], 1),
            "preference": self.preference * np.minimum(features["content_preferences"], 1),
        }

    def scores(self, matrix: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(sum(self.terms(matrix).values()))


class LinearModel:
    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = np.array([[weights.get(name, 0.0)] for name in MODEL_FEATURES])

    @classmethod
    def default(cls) -> "LinearModel":
        return cls(parse_model("", DEFAULT_MODEL_FILE.read_bytes()).weights)

    def terms(self, matrix: NDArray[Any]) -> dict[str, NDArray[Any]]:
        return dict(zip(MODEL_FEATURES, self._weights * matrix[MODEL_ROWS], strict=True))

    def scores(self, matrix: NDArray[Any]) -> NDArray[Any]:
        # A matrix product could round equal columns differently, and so break their tie.
        return np.asarray((self._weights * matrix[MODEL_ROWS]).sum(axis=0))


Scorer = Formula | LinearModel


class Scorers:
    """Chooses a request's model. `own_weights` are those that the service's flags have set."""

    def __init__(self, own_weights: Weights) -> None:
        self.formula, self._default = Formula().overridden(own_weights), LinearModel.default()
        self._usual = self.formula if own_weights.ListFields() else self._default

    def choose(self, model: Model, weights: Weights) -> Scorer:
        if model.weights:
            return LinearModel(model.weights)
        if model.name == FORMULA or weights.ListFields():
            return self.formula.overridden(weights)
        return self._default if model.name == DEFAULT else self._usual
