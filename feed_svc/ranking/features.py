"""Computes candidates' features, for served feeds and for replays of history alike."""

from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from circulo_core.domain.post_summary import AUTHOR_COLUMN, MEDIA_COLUMNS, TAG_COLUMNS
from circulo_core.domain.ranking_features import FEATURES
from circulo_core.runtime.clock import HOUR
from feed_svc.caches.activity import Affinities
from feed_svc.caches.columns import CountRows, Summaries

# How many fresh acts it takes to reach half of a full affinity or preference.
_HALF_SURE = 5
_RECENCY_HOURS = 24
# Engagement fades as the post falls behind the newest candidate, so that no crowd brings an old
# thread back to the top.
_FADING_HOURS = 30 * 24
# Added before a logarithm, so that differences of a minute or two count for little.
_LEAST_HOURS = 5 / 60
# A post stands out once it has this many times the people of a typical candidate.
_LOG_STANDOUT = log(1.4)


def feature_matrix(
    summaries: Summaries, counts: CountRows, affinities: Affinities, now: float
) -> NDArray[np.float32]:
    """A row for each of `FEATURES`, and a column for each candidate. There must be a candidate."""
    reactions, comments, negative, participants, active_seconds = counts.T.astype(float)
    create_seconds = summaries["create_seconds"]
    age = np.maximum(now - create_seconds, 0) / HOUR
    freshness = np.exp((age.min() - age) / _FADING_HOURS)
    active_age = np.minimum(np.maximum(active_seconds - create_seconds, 0) / HOUR, age)
    log_people = np.log1p(np.maximum(participants - negative, 0))
    threshold = log_people.sum() / len(age) + _LOG_STANDOUT
    acts = affinities.act_seconds

    # Dividing the constant by the decay has the effect of multiplying every weight by it.
    half_sure = _HALF_SURE / max(affinities.decay_until(now), 1e-30)
    weights = affinities.weights_of(summaries["features"].T)
    of_author, of_tags = weights[AUTHOR_COLUMN], weights[TAG_COLUMNS].max(axis=0)
    of_all = affinities.total + half_sure
    features: dict[str, NDArray[Any]] = {
        "age_hours": age,
        "reaction_counts": reactions,
        "comment_counts": comments,
        "content_preferences": (of_tags + weights[MEDIA_COLUMNS].max(axis=0)) / (2 * of_all),
        "author_affinities": of_author / (of_author + half_sure),
        "tag_preferences": of_tags / of_all,
        "recency": np.exp(age / -_RECENCY_HOURS),
        "log_age": np.log(age + _LEAST_HOURS),
        "log_idle": np.log(age + _LEAST_HOURS - active_age * freshness),
        "log_people": log_people * freshness,
        "standout": np.maximum(log_people - threshold, 0) * freshness,
        "log_acts_since": np.log1p(len(acts) - acts.searchsorted(create_seconds, "right")),
        "negative_reactions": negative,
    }
    return np.array([features[name] for name in FEATURES], np.float32)
