"""Turns one log's next entries into one message's events, and moves a stream's cursor past them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from circulo.events.v1.events_pb2 import EVENT_KIND_IMPORTED, Event
from circulo.internal.log.v1.log_pb2 import (
    ChangeRecord,
    EventCursor,
    LoadResourcesRequest,
    LogCursor,
)
from circulo.reasons import Reason
from circulo_core.api import limits
from circulo_core.clients.logs import LogClient
from circulo_core.errors import ApiError
from circulo_core.runtime.clock import timestamp
from circulo_core.runtime.pacing import slices

# The most changes that one step passes, and the most resources that it loads.
STEP_CHANGES = 1_000
STEP_RESOURCES = 100
# An import call whose last rows are this old, and which hasn't ended, was cut short.
ABANDONED_IMPORT_SECONDS = 60
# Enough for a message's resume token, and for the framing of one event.
_TOKEN_BYTES, _FRAME_BYTES = 500, 4


class _Change(NamedTuple):
    record: ChangeRecord
    # The index of its entry in the log's response, and its own index in that entry.
    entry_index: int
    record_index: int


class EventReader:
    """One stream's place in the logs. It holds no events between steps."""

    def __init__(self, cursor: EventCursor, kinds: Collection[int], with_resources: bool) -> None:
        self.cursor = cursor
        self._kinds = frozenset(kinds)
        self._with_resources = with_resources
        self._most_resources = STEP_RESOURCES

    def place(self, log: LogClient) -> LogCursor:
        place: LogCursor = getattr(self.cursor, log.name)
        return place

    async def read(self, log: LogClient, limit: int) -> Any:
        """The log's entries after the cursor. Raises if the log doesn't go on from there."""
        place = self.place(log)
        response = await log.read(place.position, place.entry_id, limit)
        if response.is_gap and not response.is_replaced:
            raise _lost(f"the {log.name} log keeps seven days, and resume_token is older")
        if response.is_gap or (place.passed and response.event_ids[:1] != [place.next_entry_id]):
            raise _lost(f"the {log.name} log was restored or replaced since resume_token was made")
        return response

    async def step(self, log: LogClient) -> tuple[list[Event], bool]:
        """Returns the next events, which may be none, and whether the log has more."""
        place = self.place(log)
        response = await self.read(log, STEP_RESOURCES if self._with_resources else STEP_CHANGES)
        entries, entry_ids = response.events[:], response.event_ids[:]
        # One more is taken than can be passed, to stand for the first change of the next step.
        changes = list(islice(_changes(entries, place.passed), STEP_CHANGES + 1))
        wanted = [at for at, each in enumerate(changes[:STEP_CHANGES]) if self._wants(each.record)]
        most = self._most_resources if self._with_resources else STEP_CHANGES
        events = [_event(changes[at], entries, entry_ids) for at in wanted[:most]]
        if events and self._with_resources:
            events = await self._add_resources(log, events)
        room = limits.MESSAGE_BYTES - _TOKEN_BYTES
        events = next(slices(events, lambda event: event.ByteSize() + _FRAME_BYTES, room), [])
        is_cut_short = len(events) < len(wanted)
        # Resources that don't fit must be loaded again, so load only twice as many as last fitted.
        self._most_resources = (
            min(2 * len(events), STEP_RESOURCES) if is_cut_short else STEP_RESOURCES
        )

        end = wanted[len(events)] if is_cut_short else STEP_CHANGES
        self._note_imports(changes[:end], entries, entry_ids)
        # The cursor moves to just before the first change that this step leaves.
        next_entry, next_record = changes[end][1:] if end < len(changes) else (len(entries), 0)
        if next_entry:
            place.position, place.entry_id = place.position + next_entry, entry_ids[next_entry - 1]
        place.passed = next_record
        place.next_entry_id = entry_ids[next_entry] if next_record else 0
        return events, place.position < response.head

    def abandoned_import(self, now: float) -> list[Event]:
        """The IMPORTED event of a call that stored rows and never ended. Ask at the logs' ends."""
        entry_id, began = self.cursor.import_entry_id, self.cursor.import_millis / 1000
        if not entry_id or now - began < ABANDONED_IMPORT_SECONDS:
            return []
        self.cursor.import_entry_id = self.cursor.import_millis = 0
        time = timestamp(int(now * 1e6))
        event = Event(event_id=f"{entry_id:x}-import", kind=EVENT_KIND_IMPORTED, event_time=time)
        return [event] if self._wants(ChangeRecord(kind=event.kind)) else []

    def _wants(self, record: ChangeRecord) -> bool:
        return not record.is_partial and (not self._kinds or record.kind in self._kinds)

    def _note_imports(
        self, changes: Sequence[_Change], entries: Sequence[Any], entry_ids: Sequence[int]
    ) -> None:
        for record, at, _ in changes:
            if record.kind == EVENT_KIND_IMPORTED:
                self.cursor.import_entry_id = entry_ids[at] if record.is_partial else 0
                self.cursor.import_millis = entries[at].commit_millis if record.is_partial else 0

    async def _add_resources(self, log: LogClient, events: list[Event]) -> list[Event]:
        """Returns the first events, as many as the log's owner has answered for."""
        resources = (await log.owner.LoadResources(LoadResourcesRequest(events=events))).resources
        for event, resource in zip(events, resources, strict=False):
            event.MergeFrom(resource)
        return events[: len(resources)]


def _changes(entries: Sequence[Any], passed: int) -> Iterator[_Change]:
    for at, entry in enumerate(entries):
        first = 0 if at else passed
        for index, record in enumerate(entry.changes[first:], first):
            yield _Change(record, at, index)


def _event(change: _Change, entries: Sequence[Any], entry_ids: Sequence[int]) -> Event:
    record, at, index = change
    return Event(
        event_id=f"{entry_ids[at]:x}-{index}",
        kind=record.kind,
        event_time=timestamp(entries[at].commit_millis * 1000),
        actor_id=record.actor_id,
        user_id=record.user_id,
        community_id=record.community_id,
        post_id=record.post_id,
        comment_id=record.comment_id,
        report_id=record.report_id,
    )


def _lost(why: str) -> ApiError:
    return ApiError(Reason.EVENTS_LOST, f"{why}; export again, and resume from the export's token")
