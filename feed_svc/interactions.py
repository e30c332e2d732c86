"""Counts, the viewer's own reactions and their affinities. A page can do without them."""

import asyncio
import logging
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import grpc

from circulo.internal.interaction.v1.interaction_pb2 import GetTalliesRequest, Tallies, TallyQuery
from circulo.internal.interaction.v1.interaction_pb2_grpc import InteractionInternalServiceStub
from circulo_core.errors import Unavailable
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.breaker import Breaker
from circulo_core.runtime.clock import Clock
from feed_svc.affinities import NO_AFFINITIES, Affinities, AffinityCache

logger = logging.getLogger(__name__)

COUNT_SECONDS = 3
_MOST_COUNTS = 50_000
_BATCH_REFS = 2_000

# A post's reaction count and comment count.
Counts = tuple[int, int]


class Signals(NamedTuple):
    counts: Sequence[Counts]
    affinities: Affinities
    # The service has failed, as opposed to being a little late.
    is_down: bool = False


class Shown(NamedTuple):
    counts: Sequence[Counts]
    # The kind of the viewer's own reaction, by the post's ref.
    own_kinds: Mapping[str, str]


class Interactions:
    """Of what a page shows, only counts may be older than the call."""

    def __init__(
        self,
        interaction: grpc.aio.Channel | None,
        timeout: float,
        affinities: AffinityCache,
        clock: Clock,
    ) -> None:
        self._interaction = interaction and InteractionInternalServiceStub(interaction)
        self._timeout = timeout
        self._affinities = affinities
        self._clock = clock
        self._is_failing = False
        self._breaker = Breaker("the interaction service", slowest_answer=timeout / 2)
        self._counts: dict[str, Counts] = {}
        # Too old to show, and still good to rank by when nothing newer comes in time.
        self._stale_counts: dict[str, Counts] = {}
        # When counts were asked for, and which, oldest first.
        self._asked = deque[tuple[float, list[str]]]()
        self._ask = Batcher[TallyQuery, Tallies](
            self._ask_all,
            capacity=_BATCH_REFS,
            concurrency=4,
            weigh=lambda query: 1 + max(len(query.counted_refs), len(query.reacted_refs)),
        )

    async def signals(self, viewer_id: str, refs: list[str], wait: float) -> Signals:
        """Without an answer in time, it gives what this process last knew."""
        if not self._is_deployed():
            return Signals([(0, 0)] * len(refs), NO_AFFINITIES)
        known = self._affinities.of(viewer_id)
        query = TallyQuery(
            user_id=viewer_id, with_affinities=True, known_fingerprint=known.fingerprint
        )
        try:
            async with asyncio.timeout(wait):
                found = await self._fetch(query, refs)
        except TimeoutError:
            return Signals(self._last_counts(refs), known)
        if not found:
            return Signals(self._last_counts(refs), known, is_down=True)
        counts, tallies = found
        if tallies.HasField("affinities"):
            known = self._affinities.keep(viewer_id, tallies.affinities)
        return Signals(counts, known)

    async def shown(self, viewer_id: str, refs: list[str]) -> Shown | None:
        """None if the service fails."""
        if not (self._is_deployed() and refs):
            return Shown([], {})
        query = TallyQuery(user_id=viewer_id, reacted_refs=refs if viewer_id else ())
        if not (found := await self._fetch(query, refs)):
            return None
        (counts, tallies), own_kinds = found, {}
        # These counts are fresh, so that nobody sees their own reaction beside a count of none.
        for own in tallies.own:
            own_kinds[own.ref] = own.kind
            counts[refs.index(own.ref)] = own.reaction_count, own.comment_count
        return Shown(counts, own_kinds)

    async def _fetch(
        self, query: TallyQuery, refs: list[str]
    ) -> tuple[list[Counts], Tallies] | None:
        now = self._clock()
        self._forget_counts(now)
        held = list(map(self._counts.get, refs))
        missing = [ref for ref, counts in zip(refs, held, strict=True) if not counts]
        query.counted_refs.extend(missing)
        if not (missing or query.user_id):
            return list(filter(None, held)), Tallies()
        try:
            tallies = await self._breaker.call(partial(self._ask, query), self._timeout)
        except (Unavailable, TimeoutError) as error:
            self._warn(str(error) or "they came too late")
            return None
        self._is_failing = False
        fresh = list(zip(tallies.reaction_counts, tallies.comment_counts, strict=True))
        if missing:
            self._counts.update(zip(missing, fresh, strict=True))
            self._asked.append((now, missing))
        rest = iter(fresh)
        return [counts or next(rest) for counts in held], tallies

    def _forget_counts(self, now: float) -> None:
        while self._asked and (
            not 0 <= now - self._asked[0][0] < COUNT_SECONDS or len(self._counts) > _MOST_COUNTS
        ):
            for ref in self._asked.popleft()[1]:
                if counts := self._counts.pop(ref, None):
                    self._stale_counts[ref] = counts
            if len(self._stale_counts) > _MOST_COUNTS:
                self._stale_counts = dict(
                    islice(self._stale_counts.items(), _MOST_COUNTS // 2, None)
                )

    def _last_counts(self, refs: list[str]) -> list[Counts]:
        return [self._counts.get(ref) or self._stale_counts.get(ref, (0, 0)) for ref in refs]

    def _is_deployed(self) -> bool:
        if not self._interaction:
            self._warn("there is no --interaction-target")
        return bool(self._interaction)

    def _warn(self, cause: str) -> None:
        if not self._is_failing:
            logger.warning("pages are without counts: %s", cause)
        self._is_failing = True

    async def _ask_all(self, queries: list[TallyQuery]) -> Sequence[Tallies]:
        assert self._interaction
        return (await self._interaction.GetTallies(GetTalliesRequest(queries=queries))).results
