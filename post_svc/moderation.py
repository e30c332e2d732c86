"""Serves reports, appeals and the audit trail, and asks the graph who may use them."""

from collections.abc import Iterable, Sequence
from functools import partial

import grpc

from circulo.internal.graph.v1.graph_pb2 import GraphEvent
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.post.v1 import moderation_pb2 as pb
from circulo.reasons import Reason
from circulo_core.api.paging import Pages, Scanned
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.logs import graph_log
from circulo_core.domain.audit import audit_entry
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.sources import (
    community_source,
    is_community,
    item_ref,
    source_id,
    user_source,
)
from circulo_core.domain.visibility import Profiles, may_know_of, may_review, may_see_comment
from circulo_core.errors import ApiError, InvalidField, NotFound
from circulo_core.events.consumer import LogConsumer
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import Clock, timestamp
from circulo_core.runtime.pacing import Pacer
from circulo_core.storage.database import Database, Work
from post_svc import tables
from post_svc.reported import Reported, ReportedLoader
from post_svc.reports import REPORTS_AT_ONCE, as_entries, as_report, reasons_of, with_evidence
from post_svc.store import moderation
from post_svc.store.moderation import Record


class Moderation:
    def __init__(
        self,
        database: Database,
        graph: grpc.aio.Channel,
        facts: GraphFacts,
        reported: ReportedLoader,
        clock: Clock,
    ) -> None:
        self._database = database
        self._facts = facts
        self._reported = reported
        self._clock = clock
        self._pages = Pages.of(graph)
        self.graph_entries = LogConsumer(
            graph_log(graph),
            database,
            tables.offsets,
            self._copy_entries,
            weigh=_work_of,
            keep_for="audit",
        )

    async def report(self, request: pb.CreateReportRequest) -> pb.CreateReportResponse:
        if request.user_id:
            await self._require_user(request)
            ref, user_id, item = user_source(request.user_id), request.user_id, None
        else:
            ref = item_ref(request.post_id, request.comment_id)
            item = await self._reportable(request, ref)
            user_id = item.content.author_id
        is_in_community = item and is_community(item.origin.source)
        row = await self._database.write(
            moderation.add_report,
            self._clock(),
            request.reason,
            item.content if item else None,
            False,
            ref=ref,
            user_id=user_id,
            community_id=source_id(item.origin.source) if item and is_in_community else "",
            reporter_id=request.actor_id,
        )
        return pb.CreateReportResponse(report=as_report(row, reason=row.reason))

    async def appeal(self, request: pb.CreateAppealRequest) -> pb.CreateAppealResponse:
        """Files an appeal against a removal. A suspended user may appeal too."""
        ref = item_ref(request.post_id, request.comment_id)
        item = (await self._reported.load([ref])).get(ref)
        _, profiles = await self._facts.about(
            request.actor_id, item.profiles if item else (), called="actor", with_suspended=True
        )
        if not (item and all(profiles.values())):
            raise NotFound("removal", source_id(ref))
        row = await self._database.write(
            moderation.add_appeal, self._clock(), request, item.content
        )
        return pb.CreateAppealResponse(report=as_report(row, reason=row.reason))

    async def copy_graph_entries(self) -> None:
        """Copies bans, role changes and suspensions from the graph's log to the audit trail.

        Call this before writing any other entry, so that the trail is in the order of events.
        """
        pacer = Pacer()
        while await self.graph_entries.step():
            await pacer.rest()

    async def finish_closings(self) -> bool:
        if has_closings := await self._database.read(moderation.has_closings):
            await self._database.write(moderation.finish_closings, self._clock())
        return has_closings

    async def resolve(self, request: pb.ResolveReportRequest) -> pb.ResolveReportResponse:
        if request.state == pb.REPORT_STATE_OPEN:
            raise InvalidField("state", "must be DISMISSED or UPHELD")
        row = await self._database.read(moderation.report, request.report_id)
        source = community_source(row.community_id if row else "")
        actor, profiles = await self._facts.reviewer(request, [source])
        if not (actor.is_admin or (profiles[source] and source in actor.moderates)):
            raise NotFound("report", request.report_id)
        if row and row.user_id == actor.user_id:
            raise ApiError(
                Reason.ROLE_REQUIRED, "a report about a moderator is for others to resolve"
            )
        await self.copy_graph_entries()
        await self._database.write(moderation.resolve, self._clock(), request)
        return pb.ResolveReportResponse()

    async def reports(self, request: pb.ListReportsRequest) -> pb.ListReportsResponse:
        await self._require_role(request)
        query = request.community_id, request.state or pb.REPORT_STATE_OPEN

        async def scan(cursor: Cursor, limit: int) -> Scanned[pb.Report]:
            found = await self._database.read(
                moderation.reports_after, *query, cursor.position, limit
            )
            for rows in chunks(found, REPORTS_AT_ONCE):
                for row, report in zip(rows, await self._for_review(request, rows), strict=True):
                    yield Cursor(position=row.position), report

        reports, token = await self._pages.fill(request, query, scan, Cursor())
        look = audit_entry(
            pb.AUDIT_ACTION_LIST_REPORTS,
            actor_id=request.viewer_id,
            as_admin=request.as_admin,
            community_id=request.community_id,
        )
        await self.record([look])
        return pb.ListReportsResponse(reports=reports, next_page_token=token)

    async def record(self, entries: Sequence[pb.AuditEntry]) -> None:
        await self.copy_graph_entries()
        await self._database.write(moderation.record, self._clock(), entries)

    async def removals(self, request: pb.ListRemovalsRequest) -> pb.ListRemovalsResponse:
        async def scan(cursor: Cursor, limit: int) -> Scanned[pb.Removal]:
            found = await self._database.read(
                moderation.removals_before, request.viewer_id, cursor.position, limit
            )
            for rows in list(chunks(found, REPORTS_AT_ONCE)) or [[]]:
                items = await self._reported.load([row.ref for row in rows])
                _, profiles = await self._facts.about(
                    request.viewer_id, _profiles_of(items.values()), with_suspended=True
                )
                for row, reason in zip(rows, await reasons_of(self._facts, rows), strict=True):
                    removal = _removal(row, reason, items.get(row.ref), profiles)
                    yield Cursor(position=row.position), removal

        removals, token = await self._pages.fill(request, (), scan, Cursor(position=ABOVE_ALL))
        return pb.ListRemovalsResponse(removals=removals, next_page_token=token)

    async def entries(self, request: pb.ListAuditEntriesRequest) -> pb.ListAuditEntriesResponse:
        await self._require_role(request)
        await self.copy_graph_entries()

        async def scan(cursor: Cursor, limit: int) -> Scanned[pb.AuditEntry]:
            rows = await self._database.read(
                moderation.entries_before, request.community_id, cursor.position, limit
            )
            for row, entry in zip(rows, await as_entries(self._facts, rows), strict=True):
                yield Cursor(position=row.position), entry

        start = Cursor(position=ABOVE_ALL)
        entries, token = await self._pages.fill(request, request.community_id, scan, start)
        return pb.ListAuditEntriesResponse(entries=entries, next_page_token=token)

    async def _for_review(
        self, request: pb.ListReportsRequest, rows: Sequence[Record]
    ) -> list[pb.Report]:
        reports = await with_evidence(self._database, self._facts, self._clock, rows)
        items = await self._reported.load([row.ref for row in rows])
        viewer, profiles = await self._facts.reviewer(request, _profiles_of(items.values()))
        # Moderators see a suspended user's words as reported, and admins also as they are now.
        shown = {
            n: p if p and (viewer.is_admin or not p.is_suspended) else None
            for n, p in profiles.items()
        }
        for row, report in zip(rows, reports, strict=True):
            item = items.get(row.ref)
            if item and shown[item.author] and may_review(viewer, item.origin, shown):
                report.MergeFrom(pb.Report(**item.as_field()))
            if row.user_id == viewer.user_id and not row.is_appeal:
                report.ClearField("reporter_id")
        return reports

    async def _require_user(self, request: pb.CreateReportRequest) -> None:
        source = user_source(request.user_id)
        _, profiles = await self._facts.actor(request.actor_id, [source], with_suspended=True)
        if profiles[source] is None:
            raise NotFound("user", request.user_id)

    async def _reportable(self, request: pb.CreateReportRequest, ref: str) -> Reported:
        """Returns the post or comment if the reporter may see it. Blocks are ignored, so that an
        author can't escape a report by blocking their victim.
        """
        item = (await self._reported.load([ref])).get(ref)
        actor, profiles = await self._facts.actor(request.actor_id, item.profiles if item else ())
        if (
            item
            and not item.is_removed
            and may_see_comment(actor.but_for_blocks(), item.origin, item.author, profiles)
        ):
            return item
        raise NotFound("comment" if request.comment_id else "post", source_id(ref))

    async def _require_role(
        self, request: pb.ListReportsRequest | pb.ListAuditEntriesRequest
    ) -> None:
        if request.as_admin:
            return
        community_id, source = request.community_id, community_source(request.community_id)
        viewer, profiles = await self._facts.about(request.viewer_id, [source])
        if not ((profile := profiles[source]) and may_know_of(viewer, profile)):
            raise NotFound("community", community_id)
        if source not in viewer.moderates:
            raise ApiError(
                Reason.ROLE_REQUIRED, f"only a moderator or owner of {community_id!r} may do this"
            )

    async def _copy_entries(self, events: Sequence[GraphEvent]) -> Work:
        entries = [entry for event in events for entry in event.audit]
        return partial(moderation.record, now=self._clock(), entries=entries)


def _profiles_of(items: Iterable[Reported]) -> set[str]:
    return {source for item in items for source in item.profiles}


def _work_of(event: GraphEvent) -> int:
    """Weighs an event for the log consumer. Each audit entry takes several statements."""
    return 1 + 15 * len(event.audit)


def _removal(row: Record, reason: str, item: Reported | None, profiles: Profiles) -> pb.Removal:
    """Builds a Removal. Its content is the viewer's own, so it shows while its sources exist."""
    is_there = item and all(profiles[source] for source in item.profiles)
    return pb.Removal(
        community_id=row.community_id,
        reason=reason,
        create_time=timestamp(row.create_micros),
        appeal_state=row.appeal_state,
        **moderation.ids_of(row.ref),
        **(item.as_field() if item and is_there else {}),
    )
