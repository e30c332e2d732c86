"""The models that the built-in ranker can be told to use, and the JSON file of a linear one."""

import json
from collections.abc import Mapping

from circulo.ranking.v1.ranking_pb2 import Model
from circulo_core.domain.ranking_features import MODEL_FEATURES
from circulo_core.errors import InvalidField

DEFAULT, FORMULA = BUILT_IN = "default", "formula"
_HIGHEST_WEIGHT = 1_000


def check_model(model: Model, field: str) -> None:
    if model.name and (model.name in BUILT_IN) == bool(model.weights):
        problem = f"must be `{DEFAULT}` or `{FORMULA}` without weights, and another name with them"
        raise InvalidField(f"{field}.name", problem)
    _check_weights(model.weights, field)


def _check_weights(weights: Mapping[str, float], field: str) -> None:
    for name, weight in sorted(weights.items()):
        if name not in MODEL_FEATURES:
            known = ", ".join(MODEL_FEATURES)
            raise InvalidField(f"{field}.weights", f"has {name[:40]!r}, which isn't one of {known}")
        if not abs(weight) <= _HIGHEST_WEIGHT:
            problem = f"has a weight for {name} that is beyond ±{_HIGHEST_WEIGHT:,}"
            raise InvalidField(f"{field}.weights", problem)


def parse_model(name: str, content: bytes) -> Model:
    """Reads what `circulo ranking train` writes. All but `weights` is there for people to read."""
    try:
        given = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InvalidField("model", f"isn't JSON: {error}") from None
    weights = given.get("weights") if isinstance(given, dict) else None
    if not (weights and isinstance(weights, dict)):
        raise InvalidField("model", 'must be JSON such as {"weights": {"recency": 1.5}}')
    for feature, weight in weights.items():
        if type(weight) not in (int, float):
            raise InvalidField("model", f"has a weight for {feature[:40]!r} that isn't a number")
    _check_weights(weights, "model")
    return Model(name=name, weights=weights)
