"""The built-in score: a weighted sum of four terms, each from 0 to 1."""

from dataclasses import dataclass
from math import exp, log1p

from circulo.ranking.v1.ranking_pb2 import Candidates

_RECENCY_HOURS = 24
_REACTIONS_PER_COMMENT = 3
# Engagement reaches 1 at this many reactions.
_FULL_ENGAGEMENT = log1p(10_000)


@dataclass(frozen=True)
class Weights:
    recency: float
    engagement: float
    affinity: float
    preference: float


def score(weights: Weights, candidates: Candidates) -> list[float]:
    return [
        weights.recency * exp(-hours / _RECENCY_HOURS)
        + weights.engagement
        * min(log1p(reactions + _REACTIONS_PER_COMMENT * comments) / _FULL_ENGAGEMENT, 1)
        + weights.affinity * min(affinity, 1)
        + weights.preference * min(preference, 1)
        for hours, reactions, comments, affinity, preference in zip(
            candidates.age_hours,
            candidates.reaction_counts,
            candidates.comment_counts,
            candidates.author_affinities,
            candidates.content_preferences,
            strict=True,
        )
    ]
