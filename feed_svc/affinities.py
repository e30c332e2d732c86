"""Caches viewers' affinities. Every ranked open asks whether its viewer has acted since."""

from array import array
from typing import NamedTuple

from circulo.internal.interaction.v1 import interaction_pb2
from circulo_core.runtime.clock import HOUR, Clock
from feed_svc.fifo_cache import FifoCache

# Weights fade by 0.2% in this time.
_SECONDS = HOUR


class Affinities(NamedTuple):
    features: "array[int]"
    weights: "array[float]"
    total: float = 0
    fingerprint: int = 0
    learn_time: float = 0

    def by_feature(self) -> dict[int, float]:
        return dict(zip(self.features, self.weights, strict=True))


NO_AFFINITIES = Affinities(array("I"), array("f"))


class AffinityCache:
    def __init__(self, clock: Clock, max_bytes: int) -> None:
        self._clock = clock
        self._held = FifoCache[str, Affinities](lambda a: 400 + 8 * len(a.features), max_bytes)

    def of(self, viewer_id: str) -> Affinities:
        held = self._held.get(viewer_id)
        return held if held and self._clock() < held.learn_time + _SECONDS else NO_AFFINITIES

    def keep(self, viewer_id: str, learned: interaction_pb2.Affinities) -> Affinities:
        arrays = array("I", learned.features[:]), array("f", learned.weights[:])
        affinities = Affinities(*arrays, learned.total, learned.fingerprint, self._clock())
        self._held.put(viewer_id, affinities)
        return affinities
