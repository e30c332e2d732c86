"""Reports how far the index has erased. It erases by following the graph's and the posts' logs."""

from collections.abc import Sequence
from time import monotonic

import grpc

from circulo_core.events.erasure import ErasureProgress
from search_svc.indexer import Indexer


class IndexErasure:
    """A user is out of the index once it has caught up, after the post service erased them."""

    def __init__(self, graph: grpc.aio.Channel, indexers: Sequence[Indexer]) -> None:
        self._progress = ErasureProgress(graph, "search")
        self._indexers = indexers
        # The post service's position, and when it was learned.
        self._due, self._due_time = 0, 0.0

    async def step(self) -> bool:
        is_reached = all(indexer.caught_up_time >= self._due_time for indexer in self._indexers)
        positions = await self._progress.report(self._due if is_reached else 0)
        if is_reached and positions["post"] > self._due:
            self._due, self._due_time = positions["post"], monotonic()
        return False
