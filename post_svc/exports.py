"""Exports posts, reports and the audit trail, as rows that can be imported again."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from urllib.parse import quote

from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.events.v1.events_pb2 import Event
from circulo.internal.log.v1.log_pb2 import LoadResourcesRequest, LoadResourcesResponse
from circulo.post.v1.imports_pb2 import ExportPostsRequest, ExportPostsResponse
from circulo.post.v1.moderation_pb2 import AuditEntry, Report
from circulo.post.v1.post_pb2 import Post
from circulo_core.api import limits
from circulo_core.api.paging import fitting
from circulo_core.api.validation import check_message
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.domain.audit import export_entry
from circulo_core.domain.keys import ABOVE_ALL, key_millis
from circulo_core.domain.moderation_state import OF_REMOVAL
from circulo_core.domain.sources import community_posts_of, item_ref, user_source
from circulo_core.errors import InvalidField
from circulo_core.runtime.clock import Clock, clamp_to_present, timestamp
from circulo_core.storage.database import Database
from post_svc import store
from post_svc.moderation import Moderation
from post_svc.reports import REPORTS_AT_ONCE, as_entries, as_report, reasons_of, with_evidence
from post_svc.store import Record, moderation

_ROWS = 200


class PostExport:
    def __init__(
        self, database: Database, facts: GraphFacts, moderation: Moderation, clock: Clock
    ) -> None:
        self._database = database
        self._facts = facts
        self._moderation = moderation
        self._clock = clock

    async def run(self, request: ExportPostsRequest) -> AsyncGenerator[ExportPostsResponse, None]:
        user_id = request.only_user_id
        await self._moderation.record([export_entry(user_id)])
        key = ABOVE_ALL if user_id else 0
        theirs = [user_source(user_id), community_posts_of(user_id)]
        while found := await (
            self._database.read(store.records_in, theirs, key)
            if user_id
            else self._database.read(store.records_after, key)
        ):
            key = found[-1][1].key
            yield ExportPostsResponse(posts=await self._rows(found))
        async for reports in self._reports(user_id):
            yield ExportPostsResponse(reports=reports)
        async for entries in self._entries(user_id):
            yield ExportPostsResponse(audit=entries)

    async def resources(self, request: LoadResourcesRequest) -> LoadResourcesResponse:
        read = self._database.read
        sizes = await read(store.body_sizes, {event.post_id for event in request.events})
        events = fitting(request.events, lambda event: sizes.get(event.post_id, 0))
        records = await read(store.records, {e.post_id for e in events if not e.report_id})
        posts = {
            post.post_id: post
            for post in await self._rows([*records.items()])
            if post.standing != STANDING_DELETED
        }
        rows = await read(moderation.reports_by_id, {e.report_id for e in events} - {""})
        reports = {
            row.report_id: as_report(row, reason=reason)
            for row, reason in zip(rows, await reasons_of(self._facts, rows), strict=True)
        }
        for report in reports.values():
            clamp_to_present(report, self._clock())
        return LoadResourcesResponse(
            resources=[
                Event(report=reports.get(event.report_id))
                if event.report_id
                else Event(post=posts.get(event.post_id))
                for event in events
            ]
        )

    async def _reports(self, user_id: str) -> AsyncIterator[list[Report]]:
        while await self._moderation.finish_closings():
            pass
        position, limit = 0, _ROWS if user_id else REPORTS_AT_ONCE
        while rows := await self._database.read(moderation.reports_by, user_id, position, limit):
            position = rows[-1].position
            if user_id:
                reports = [as_report(row, reason=row.reason) for row in rows]
            else:
                reports = await with_evidence(self._database, self._facts, self._clock, rows)
            for row, report in zip(rows, reports, strict=True):
                report.is_current = row.is_current
                clamp_to_present(report, self._clock())
            yield reports

    async def _entries(self, user_id: str) -> AsyncIterator[list[AuditEntry]]:
        """No index finds the entries about one user, so that export reads the whole trail."""
        position = 0
        while rows := await self._database.read(moderation.entries_after, position, _ROWS):
            position = rows[-1].position
            if user_id:
                rows = [r for r in rows if AuditEntry.FromString(r.entry).user_id == user_id]
            entries = await as_entries(self._facts, rows)
            refs = {item_ref(entry.post_id, entry.comment_id) for entry in entries}
            in_force = await self._database.read(moderation.positions_of_removals, refs)
            for row, entry in zip(rows, entries, strict=True):
                entry.is_current = row.position in in_force
                entry.actor_id = _as_id(entry.actor_id)
                clamp_to_present(entry, self._clock())
                if user_id:
                    _hide_others(entry)
            yield entries

    async def _rows(self, records: Sequence[tuple[str, Record]]) -> list[Post]:
        """Returns the rows to export. A post of a deleted user or community goes out as deleted."""
        loaded = {post_id: record.loaded() for post_id, record in records}
        named = {name for each in loaded.values() if each for name in each.origin.profiles}
        deleted = await self._facts.deleted(named)
        rows = []
        for post_id, record in records:
            if (each := loaded[post_id]) and deleted.isdisjoint(each.origin.profiles):
                each.post.standing = OF_REMOVAL[record.removed_by]
                rows.append(each.post)
            else:
                time = timestamp(key_millis(record.key) * 1000)
                rows.append(Post(post_id=post_id, create_time=time, standing=STANDING_DELETED))
            clamp_to_present(rows[-1], self._clock())
        return rows


def _as_id(actor_id: str) -> str:
    """The actor may be the `sub` of an admin's token, which an import wouldn't take as it is."""
    try:
        check_message(AuditEntry(actor_id=actor_id))
    except InvalidField:
        return quote(actor_id)[: limits.ID_BYTES]
    return actor_id


def _hide_others(entry: AuditEntry) -> None:
    """The person isn't told who acted, nor a resolution's reason, which may name the reporter."""
    if entry.actor_id != entry.user_id:
        entry.ClearField("actor_id")
    if entry.report_id:
        entry.ClearField("reason")
