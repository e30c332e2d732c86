"""The built-in score: a weighted sum of four terms, each from 0 to 1."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import exp, log1p

from circulo.ranking.v1.ranking_pb2 import Candidates, Scores

_RECENCY_HOURS = 24.0
_REACTIONS_PER_COMMENT = 3
# Engagement reaches 1 at this many reactions.
_FULL_ENGAGEMENT = log1p(10_000)


@dataclass(frozen=True)
class Weights:
    recency: float
    engagement: float
    affinity: float
    preference: float


def terms(usual: Weights, candidates: Candidates) -> dict[str, list[float]]:
    """Returns each weighted term by name, with one value per candidate. A score is their sum."""
    given = {field.name: value for field, value in candidates.weights.ListFields()}
    weights = replace(usual, **given) if given else usual
    counts = candidates.reaction_counts[:], candidates.comment_counts[:]
    return {
        "recency": [weights.recency * exp(h / -_RECENCY_HOURS) for h in candidates.age_hours[:]],
        "engagement": [weights.engagement * e for e in map(_engagement, *counts)],
        "affinity": _weighed(weights.affinity, candidates.author_affinities[:]),
        "preference": _weighed(weights.preference, candidates.content_preferences[:]),
    }


def score(usual: Weights, candidates: Candidates) -> Scores:
    parts = terms(usual, candidates)
    explained = {name: Scores(scores=part) for name, part in parts.items() if candidates.with_terms}
    sums = map(sum, zip(*parts.values(), strict=True))
    return Scores(scores=sums, terms=explained)


@lru_cache(maxsize=10_000)
def _engagement(reactions: int, comments: int) -> float:
    return min(log1p(reactions + _REACTIONS_PER_COMMENT * comments) / _FULL_ENGAGEMENT, 1)


def _weighed(weight: float, signals: list[float]) -> list[float]:
    return [weight if signal > 1.0 else weight * signal for signal in signals]
