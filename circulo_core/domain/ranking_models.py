"""The models that the built-in ranker can be told to use, and the JSON file of a linear one."""

import json

from circulo.ranking.v1.ranking_pb2 import Model
from circulo_core.domain.ranking_features import MODEL_FEATURES
from circulo_core.errors import InvalidField

DEFAULT, FORMULA = BUILT_IN = "default", "formula"
_HIGHEST_WEIGHT = 1_000


def check_model(model: Model, field: str) -> None:
    if model.name and (model.name in BUILT_IN) == bool(model.weights):
        problem = f"must be `{DEFAULT}` or `{FORMULA}` without weights, and another name with them"
        raise InvalidField(f"{field}.name", problem)
    for name, weight in model.weights.items():
        if name not in MODEL_FEATURES:
            known = ", ".join(MODEL_FEATURES)
            raise InvalidField(f"{field}.weights", f"has {name[:40]!r}, which isn't one of {known}")
        if not abs(weight) <= _HIGHEST_WEIGHT:
            problem = f"has {name} at {weight:g}, which is beyond ±{_HIGHEST_WEIGHT:,}"
            raise InvalidField(f"{field}.weights", problem)


def parse_model(name: str, content: bytes) -> Model:
    """Reads what `circulo ranking train` writes. All but `weights` is there for people to read."""
    try:
        model = Model(name=name, weights=json.loads(content)["weights"])
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        model = Model()
    if not model.weights:
        raise InvalidField("model", 'must be JSON such as {"weights": {"recency": 1.5}}')
    check_model(model, "model")
    return model
