"""Loads reports and the audit trail in bulk, as history."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from sqlalchemy import Connection

from circulo.bulk.v1.report_pb2 import ROW_OUTCOME_FUTURE_TIME, ImportReport
from circulo.post.v1 import imports_pb2 as pb
from circulo.post.v1.moderation_pb2 import AuditEntry, Report
from circulo_core.api.wire import Rows
from circulo_core.domain.import_rows import Outcome
from circulo_core.events.log import IMPORT_STEP
from circulo_core.runtime.clock import Clock, is_too_far_ahead
from circulo_core.storage.database import Database
from circulo_core.storage.import_slices import STANDING_WORK, checked, write_in_slices
from post_svc.store import moderation_imports
from post_svc.tables import log

M = TypeVar("M", Report, AuditEntry)


class ModerationImport:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def reports(self, rows: Rows[Report]) -> pb.ImportReportsResponse:
        return pb.ImportReportsResponse(report=await self._run(rows, moderation_imports.add_report))

    async def entries(self, rows: Rows[AuditEntry]) -> pb.ImportAuditEntriesResponse:
        return pb.ImportAuditEntriesResponse(
            report=await self._run(rows, moderation_imports.add_entry)
        )

    async def _run(
        self, rows: Rows[M], add: Callable[[Connection, float, M], Outcome]
    ) -> ImportReport:
        def add_all(connection: Connection, some: Sequence[M]) -> list[Outcome]:
            now = self._clock()
            log.append_changes(connection, now, [IMPORT_STEP])
            return [
                ROW_OUTCOME_FUTURE_TIME
                if is_too_far_ahead(row.create_time, now)
                else add(connection, now, row)
                for row in some
            ]

        work = [STANDING_WORK async for _ in checked(rows)]
        return await write_in_slices(rows, work, lambda some: self._database.write(add_all, some))
