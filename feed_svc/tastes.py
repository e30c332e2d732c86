"""What viewers like. Each is held until they act again, which every ranked open asks."""

from array import array
from typing import NamedTuple

from circulo.internal.interaction.v1 import interaction_pb2
from circulo_core.runtime.clock import HOUR, Clock
from feed_svc.held import Held

# Weights fade by 0.2% in this time.
_SECONDS = HOUR


class Taste(NamedTuple):
    traits: "array[int]"
    weights: "array[float]"
    total: float = 0
    fingerprint: int = 0
    learn_time: float = 0

    def by_trait(self) -> dict[int, float]:
        return dict(zip(self.traits, self.weights, strict=True))


NO_TASTE = Taste(array("I"), array("f"))


class Tastes:
    def __init__(self, clock: Clock, max_bytes: int) -> None:
        self._clock = clock
        self._held = Held[str, Taste](lambda taste: 400 + 8 * len(taste.traits), max_bytes)

    def of(self, viewer_id: str) -> Taste:
        taste = self._held.get(viewer_id)
        return taste if taste and self._clock() < taste.learn_time + _SECONDS else NO_TASTE

    def keep(self, viewer_id: str, learned: interaction_pb2.Taste) -> Taste:
        arrays = array("I", learned.traits[:]), array("f", learned.weights[:])
        taste = Taste(*arrays, learned.total, learned.fingerprint, self._clock())
        self._held.put(viewer_id, taste)
        return taste
