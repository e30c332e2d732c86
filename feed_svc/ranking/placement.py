"""The rules that order ranked posts before their scores do, under any ranker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from circulo.feed.v1 import feed_pb2 as pb
from circulo_core.domain.content_features import author_feature
from circulo_core.domain.post_summary import AUTHOR_COLUMN
from circulo_core.runtime.clock import MINUTE
from feed_svc.caches.columns import Codes, Summaries, is_among

_LEADING_SECONDS = 10 * MINUTE
# Every placement from this one up is behind the unseen posts, in one group.
_BEHIND = pb.PLACEMENT_OWN


def placements(
    summaries: Summaries, viewer_id: str, acted: Codes, seen: Codes, now: float
) -> NDArray[np.int8]:
    """Each post's `Placement`. `acted` and `seen` are posts' codes, in ascending order."""
    found = np.full(len(summaries), pb.PLACEMENT_UNSEEN, np.int8)
    for codes, placement in (seen, pb.PLACEMENT_SEEN), (acted, pb.PLACEMENT_ACTED_ON):
        if len(codes):
            found[is_among(summaries["post"], codes)] = placement
    (own,) = (summaries["features"][:, AUTHOR_COLUMN] == author_feature(viewer_id)).nonzero()
    if len(own):
        is_new = summaries["create_seconds"].take(own) > now - _LEADING_SECONDS
        found[own] = np.where(is_new, pb.PLACEMENT_OWN_AND_NEW, pb.PLACEMENT_OWN)
    return found


def best_first(scores: NDArray[Any], placed: NDArray[np.int8]) -> NDArray[np.intp]:
    """The candidates' indexes, in order. A tie keeps their own order, which is newest first."""
    by_score = (-scores).argsort(kind="stable")
    return by_score.take(np.minimum(placed, _BEHIND).take(by_score).argsort(kind="stable"))


def count_behind(placed: NDArray[np.int8]) -> int:
    return int(np.count_nonzero(placed >= _BEHIND))
