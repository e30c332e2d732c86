"""What a viewer has done lately: their own reactions, and the affinities that their acts teach."""

from collections.abc import Sequence
from math import inf
from sys import intern
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from circulo.internal.interaction.v1 import interaction_pb2
from circulo_core.domain.post_summary import post_codes
from circulo_core.runtime.clock import DAY
from feed_svc.caches.columns import NO_CODES, Codes

_HALF_LIFE = 14 * DAY
_REACTION_WEIGHT, _COMMENT_WEIGHT = 1, 2
# An activity that has grown by this many reactions is loaded again, which drops its oldest acts.
MOST_ADDED_REACTIONS = 50
MOST_KNOWN_REFS = 2_000


class Affinities(NamedTuple):
    """A weight for each content feature, and the total weight of the acts, as of `time`."""

    # Ascending and never empty. The feature 0 is unused, and weighs nothing.
    features: NDArray[np.uint32]
    weights: NDArray[np.float32]
    total: float
    time: float
    # When each act that taught anything was made, in ascending order.
    act_seconds: NDArray[np.float64]

    def decay_until(self, now: float) -> float:
        return float(0.5 ** (max(now - self.time, 0) / _HALF_LIFE))

    def weights_of(self, features: NDArray[np.uint32]) -> NDArray[Any]:
        places = self.features.searchsorted(features)
        is_known = self.features.take(places, mode="clip") == features
        weights: NDArray[Any] = self.weights.take(places, mode="clip") * is_known
        return weights


NO_AFFINITIES = Affinities(np.zeros(1, np.uint32), np.zeros(1, np.float32), 0, 0, np.zeros(0))


class Activity:
    __slots__ = (
        "_acted",
        "_added",
        "_bytes",
        "_learned",
        "_unlearned",
        "_unsorted",
        "acted_from",
        "has_all_reactions",
        "kinds",
    )

    def __init__(self, loaded: interaction_pb2.Activity, now: float) -> None:
        # The kind of the viewer's reaction by ref, or "" where they are known to have none.
        self.kinds = dict(zip(refs := loaded.refs[:], map(intern, loaded.kinds[:]), strict=False))
        self.has_all_reactions = loaded.has_all_reactions
        features, reactions = loaded.features[:], len(self.kinds)
        weights = [_REACTION_WEIGHT] * reactions + [_COMMENT_WEIGHT] * (len(features) - reactions)
        acts = list(zip(weights, loaded.micros[:], features, strict=True))
        self._learned = _learn(NO_AFFINITIES, acts, now)
        # Later reactions wait here for a ranked page, as (weight, micros, packed features).
        self._unlearned: list[tuple[int, int, bytes]] = []
        # The posts that the viewer has acted on, which are complete from this Unix time on.
        self._acted, self._unsorted = NO_CODES, post_codes(refs)
        self.acted_from = loaded.complete_from_micros / 1e6 or -inf
        self.acted()
        self._bytes, self._added = 1_000 + 8 * (len(self._learned.features) + len(acts)), 0

    @property
    def is_overgrown(self) -> bool:
        return self._added >= MOST_ADDED_REACTIONS or len(self.kinds) >= MOST_KNOWN_REFS

    def size(self) -> int:
        return self._bytes + self._acted.nbytes + 100 * len(self.kinds) + 90 * self._added

    def note_reaction(self, ref: str, kind: str, features: bytes, micros: int) -> Self:
        """A load can be ahead of the log, so a reaction that is already known teaches nothing."""
        if not self.kinds.get(ref):
            self._unlearned.append((_REACTION_WEIGHT, micros, features))
            self._unsorted += post_codes([ref])
            self._added += 1
        self.kinds[ref] = kind
        return self

    def note_answers(self, kinds: dict[str, str]) -> Self:
        """What the log has said since the question was asked is newer than these answers."""
        self.kinds = kinds | self.kinds
        return self

    def note_acted(self, refs: Sequence[str], since: float) -> Self:
        self._unsorted += post_codes(refs)
        self.acted_from = min(self.acted_from, since)
        self.acted()
        return self

    def acted(self) -> Codes:
        """The codes of the posts that the viewer has reacted to or commented on, ascending."""
        if self._unsorted:
            self._acted = np.sort(
                np.concatenate((self._acted, np.array(self._unsorted, np.uint32)))
            )
            self._unsorted = []
        return self._acted

    def affinities(self, now: float) -> Affinities:
        if self._unlearned:
            self._learned = _learn(self._learned, self._unlearned, now)
            self._unlearned = []
        return self._learned


def _learn(known: Affinities, acts: list[tuple[int, int, bytes]], now: float) -> Affinities:
    if not (taught := [act for act in acts if act[2]]):
        return known
    strengths, micros, packed = zip(*taught, strict=True)
    seconds = np.array(micros) / 1e6
    act_weights = strengths * 0.5 ** (np.maximum(now - seconds, 0) / _HALF_LIFE)
    decay = known.decay_until(now)
    features = np.concatenate((known.features, np.frombuffer(b"".join(packed), "<u4")))
    repeated = act_weights.repeat([len(each) // 4 for each in packed])
    weights = np.concatenate((known.weights * decay, repeated))
    # A search finds the first of equal features, so that is where their weights are summed.
    ascending = np.sort(features)
    sums = np.bincount(ascending.searchsorted(features), weights, len(features))
    kept = sums > 0
    kept[0] = True
    total = known.total * decay + float(act_weights.sum())
    act_seconds = np.sort(np.concatenate((known.act_seconds, seconds)))
    return Affinities(ascending[kept], sums[kept].astype(np.float32), total, now, act_seconds)


NO_ACTIVITY = Activity(interaction_pb2.Activity(has_all_reactions=True), 0)
