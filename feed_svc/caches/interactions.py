"""Keeps counts and viewers' activity in step with the interaction log, which isn't essential."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import grpc
import numpy as np

from circulo.events.v1.events_pb2 import EVENT_KIND_REACTION_SET
from circulo.internal.interaction.v1 import interaction_pb2 as pb
from circulo.internal.interaction.v1.interaction_pb2_grpc import InteractionInternalServiceStub
from circulo.internal.log.v1.log_pb2 import ChangeRecord
from circulo.internal.post.v1.post_pb2 import LoadSummariesRequest
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.clients.logs import LogTail, interaction_log
from circulo_core.domain.content_features import reaction_kind_checksum
from circulo_core.domain.sources import item_ref
from circulo_core.errors import Unavailable
from circulo_core.runtime.batching import Batcher, chunks
from circulo_core.runtime.breaker import Breaker
from circulo_core.runtime.clock import Clock
from feed_svc.caches.activity import NO_ACTIVITY, Activity
from feed_svc.caches.cache import Cache
from feed_svc.caches.columns import COUNTS, CountRows, KeyArray, PostColumns

logger = logging.getLogger(__name__)
T = TypeVar("T")

# Further behind the log than this, loading counts and activity again is cheaper than reading on.
MOST_EVENTS_BEHIND = 2_000
_BATCH_REFS = 2_000
_BATCH_LOOKUPS, _MOST_KEYLESS = 500, 50_000
_MOST_KINDS = 1_000
_SERVICE = "the interaction service"
_NO_TIMEOUT = nullcontext()


class Interactions:
    """Every method that loads raises `Unavailable` when the service fails or is slow."""

    def __init__(
        self,
        interaction: grpc.aio.Channel,
        post: grpc.aio.Channel,
        columns: PostColumns,
        timeout: float,
        clock: Clock,
        max_bytes: int,
    ) -> None:
        self._interaction = InteractionInternalServiceStub(interaction)
        self._post = PostInternalServiceStub(post)
        self._columns = columns
        self.timeout = timeout
        self._clock = clock
        self._log = LogTail(interaction_log(interaction), self._apply_log)
        # A breaker's trial call runs in the background, and must not overlap another read.
        self._reading = asyncio.Lock()
        # A page may wait for two reads of the log: the one under way, and its own.
        self._log_breaker = Breaker(_SERVICE, slowest_answer=timeout / 4)
        self._load_breaker = Breaker(_SERVICE, slowest_answer=timeout / 2)
        self._failing: set[Breaker] = set()
        self._server_id = 0
        # The interaction service's setting, or None until its log has been read.
        self.negative_reactions: str | None = None
        # The log names a reaction's kind by its checksum. These are the kinds seen in answers.
        self._kinds: dict[int, str] = {}
        # New counts by post id, from events whose writer didn't know the post's key.
        self._keyless_counts: dict[str, list[int]] = {}
        # For each load of counts under way, the counts that the log has had since it began.
        self._overtaking: dict[int, dict[int, list[int]]] = {}
        self._read = Batcher(self._read_log, capacity=100_000, concurrency=1)
        self._tally = Batcher[pb.TallyQuery, pb.Tallies](
            self._tally_all,
            capacity=_BATCH_REFS,
            concurrency=4,
            weigh=_work_of,
        )
        self.activities = Cache[str, Activity](
            self._load_activities,
            name="activity",
            chunk=32,
            size_of=Activity.size,
            max_bytes=max_bytes,
        )

    def catch_up(self) -> asyncio.Future[bool]:
        """Starts a read of the log. The result says whether the caches are current as of it."""
        return self._read(None)

    def prefetch_activity(self, viewer_id: str) -> None:
        if viewer_id and viewer_id not in self.activities.held:
            self.activities.start_fill(viewer_id)

    async def activity(
        self, viewer_id: str, catch_up: asyncio.Future[bool] | None, wait: float
    ) -> Activity:
        """Waits for the request's catch-up, after which the columns' counts are current too.

        Raises `TimeoutError` after `wait` seconds.
        """
        assert catch_up
        is_at_hand = catch_up.done() and (not viewer_id or viewer_id in self.activities.held)
        # Setting a timer costs as much as checking five posts, so a warm page sets none.
        async with _NO_TIMEOUT if is_at_hand else asyncio.timeout(wait):
            # Shielded, because other requests wait for the same catch-up.
            if not await asyncio.shield(catch_up):
                raise Unavailable(_SERVICE)
            return (viewer_id and await self.activities.one(viewer_id)) or NO_ACTIVITY

    async def load_counts(
        self, keys: KeyArray, refs: list[str], viewer_id: str = "", reacted: Sequence[str] = ()
    ) -> tuple[CountRows, list[str]]:
        """Loads posts' counts into the columns. It returns them, and the viewer's kinds of reaction
        to `reacted`.
        """
        query = pb.TallyQuery(counted_refs=refs, user_id=viewer_id, reacted_refs=reacted)
        generation, overtaken = self._columns.generation, dict[int, list[int]]()
        self._overtaking[id(overtaken)] = overtaken
        try:
            tallies = await self._tally(query)
        finally:
            del self._overtaking[id(overtaken)]
        counts = _as_rows(tallies.counts[:])
        if generation == self._columns.generation:
            for index, key in enumerate(keys.tolist() if overtaken else ()):
                counts[index] = overtaken.get(key, counts[index])
            self._columns.make_rows(keys)
            self._columns.set_counts(keys, counts)
        return counts, tallies.own_kinds[:]

    async def load_acted(self, viewer_id: str, activity: Activity, since: float) -> None:
        """Completes the posts that a busy viewer has acted on, back to the Unix time `since`."""
        query = pb.TallyQuery(user_id=viewer_id, acted_since_micros=int(since * 1e6))
        activity.note_acted((await self._tally(query)).acted_refs[:], since)
        if self.activities.held.get(viewer_id) is activity:
            # The cache measures a value only as it is stored.
            self._update(viewer_id, lambda held: held)

    def note_own_kinds(self, viewer_id: str, activity: Activity, kinds: dict[str, str]) -> None:
        """Keeps answers that were asked for while `activity` was cached, if it still is."""
        if self.activities.held.get(viewer_id) is activity:
            self._update(viewer_id, lambda held: held.note_answers(kinds))

    async def _read_log(self, waiting: list[None]) -> list[bool]:
        try:
            await self._guarded(self._log_breaker, self._read_to_the_end)
        except Unavailable:
            return [False] * len(waiting)
        return [True] * len(waiting)

    async def _read_to_the_end(self) -> None:
        async with self._reading:
            await self._log.catch_up(MOST_EVENTS_BEHIND)
            while post_ids := [*islice(self._keyless_counts, _BATCH_LOOKUPS)]:
                found = await self._post.LoadSummaries(LoadSummariesRequest(post_ids=post_ids))
                counts = {post_id: self._keyless_counts.pop(post_id) for post_id in post_ids}
                keys = np.frombuffer(found.keys, "<i8").tolist()
                pairs = zip(keys, found.post_ids.split("\n"), strict=False)
                self._set_counts({key: counts[post_id] for key, post_id in pairs})

    def _apply_log(self, log: pb.ReadLogResponse, has_skipped: bool) -> None:
        is_behind = has_skipped or len(self._keyless_counts) > _MOST_KEYLESS
        source = log.server_id, log.negative_reactions
        if is_behind or source != (self._server_id, self.negative_reactions):
            self._server_id, self.negative_reactions = source
            self._columns.generation += 1
            self._keyless_counts.clear()
            self.activities.clear()
        by_key: dict[int, list[int]] = {}
        for event in () if has_skipped else log.events:
            for change in event.changes:
                if change.kind == EVENT_KIND_REACTION_SET:
                    self._note_reaction(change, event.commit_millis)
            for user_id in event.stale_user_ids[:]:
                self.activities.evict(user_id)
            new = event.counts
            rows = chunks(new.counts[:], COUNTS)
            for post_id, key, counts in zip(new.post_ids[:], new.keys[:], rows, strict=True):
                if key:
                    by_key[key] = counts
                    self._keyless_counts.pop(post_id, None)
                else:
                    self._keyless_counts[post_id] = counts
        self._set_counts(by_key)

    def _set_counts(self, counts: dict[int, list[int]]) -> None:
        if counts:
            for overtaken in self._overtaking.values():
                overtaken.update(counts)
            self._columns.set_counts(np.array([*counts]), _as_rows([*counts.values()]))

    def _note_reaction(self, change: ChangeRecord, millis: int) -> None:
        if kind := self._kinds.get(change.reaction_kind):
            reaction = item_ref(change.post_id, change.comment_id), kind, change.features
            self._update(change.actor_id, lambda held: held.note_reaction(*reaction, millis * 1000))
        else:
            self.activities.evict(change.actor_id)

    def _update(self, user_id: str, change: Callable[[Activity], Activity]) -> None:
        self.activities.update(user_id, change)
        if (activity := self.activities.held.get(user_id)) and activity.is_overgrown:
            self.activities.evict(user_id)

    async def _load_activities(self, user_ids: list[str]) -> dict[str, Activity]:
        load = partial(self._interaction.GetActivity, pb.GetActivityRequest(user_ids=user_ids))
        loaded = (await self._guarded(self._load_breaker, load)).activities
        activities = [Activity(each, self._clock()) for each in loaded]
        if len(self._kinds) > _MOST_KINDS:
            self._kinds.clear()
        for kind in set[str]().union(*(activity.kinds.values() for activity in activities)):
            self._kinds[reaction_kind_checksum(kind)] = kind
        return dict(zip(user_ids, activities, strict=True))

    async def _tally_all(self, queries: list[pb.TallyQuery]) -> Any:
        load = partial(self._interaction.GetTallies, pb.GetTalliesRequest(queries=queries))
        return (await self._guarded(self._load_breaker, load)).results

    async def _guarded(self, breaker: Breaker, call: Callable[[], Awaitable[T]]) -> T:
        try:
            answer = await breaker.call(call, self.timeout)
        except (Unavailable, TimeoutError) as error:
            if not self._failing:
                logger.warning("pages are without counts: %s", str(error) or "they came too late")
            self._failing.add(breaker)
            raise Unavailable(_SERVICE) from None
        self._failing.discard(breaker)
        return answer


def _work_of(query: pb.TallyQuery) -> int:
    if query.HasField("acted_since_micros"):
        return _BATCH_REFS // 4
    return 1 + max(len(query.counted_refs), len(query.reacted_refs))


def _as_rows(counts: Sequence[int] | Sequence[list[int]]) -> CountRows:
    return np.array(counts, np.uint32).reshape(-1, COUNTS)
