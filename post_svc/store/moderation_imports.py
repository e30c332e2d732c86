"""The SQL that imports reports and audit entries, in the order of their own times."""

from sqlalchemy import Connection, func, select

from circulo.post.v1.moderation_pb2 import (
    REPORT_STATE_OPEN,
    AuditEntry,
    Report,
)
from circulo_core.domain.import_rows import Kept, Outcome, differs
from circulo_core.domain.moderation_state import PLACEHOLDER_ID_PREFIX
from circulo_core.domain.sources import item_ref, user_source
from post_svc.store import evidence, moderation
from post_svc.tables import audit, reasons, removals, reports, stamps

# Rows with one time take the positions after it, up to this many.
_ROWS_AT_ONE_TIME = 1_000


def add_report(connection: Connection, now: float, row: Report) -> Outcome:
    is_about_content = row.post_id or row.comment_id
    ref = item_ref(row.post_id, row.comment_id) if is_about_content else user_source(row.user_id)
    values = {
        "report_id": row.report_id,
        "ref": ref,
        "user_id": row.user_id,
        "community_id": row.community_id,
        "reporter_id": row.reporter_id,
        "is_appeal": row.is_appeal,
        "state": row.state or REPORT_STATE_OPEN,
        "create_micros": row.create_time.ToMicroseconds(),
    }
    if stored := moderation.report(connection, row.report_id):
        is_same = all(getattr(stored, name) == value for name, value in values.items())
        return Kept.PRESENT if is_same else differs(row_is_stricter=False)
    position = _position_at(connection, now, row.create_time.ToMicroseconds())
    values["position"] = position
    if row.state > REPORT_STATE_OPEN:
        values["close_time"] = row.close_time.seconds or int(now)
    for copy in row.reported_post, row.reported_comment:
        if copy.ByteSize():
            values["evidence_id"] = evidence.keep(connection, copy)
    connection.execute(reports.insert(), values)
    moderation.keep_reason(connection, position, row.reporter_id, row.user_id, row.reason)
    if row.is_appeal and row.is_current:
        removal = removals.update().filter_by(ref=ref, user_id=row.user_id, appeal_id="")
        connection.execute(removal.values(appeal_id=row.report_id))
    return Kept.ADDED


def add_entry(connection: Connection, now: float, row: AuditEntry) -> Outcome:
    if stored := connection.scalar(select(audit.c.entry).filter_by(entry_id=row.entry_id)):
        entry = AuditEntry.FromString(stored)
        entry.reason, entry.is_current = row.reason, row.is_current
        return Kept.PRESENT if entry == row else differs(row_is_stricter=False)
    micros = row.create_time.ToMicroseconds()
    position, ref = _position_at(connection, now, micros), item_ref(row.post_id, row.comment_id)
    moderation.add_entry(connection, now, position, row)
    if row.is_current and _drop_placeholder(connection, ref):
        removal = ref, row.user_id, row.community_id, position, "", micros
        connection.execute(removals.insert().values(removal))
    return Kept.ADDED


def _drop_placeholder(connection: Connection, ref: str) -> bool:
    """Drops the removal that importing a post or comment made up, and tells if none is left."""
    with_entry = removals.outerjoin(audit, audit.c.position == removals.c.position)
    query = select(removals.c.position, audit.c.entry_id).select_from(with_entry)
    if not (removal := connection.execute(query.where(removals.c.ref == ref)).first()):
        return True
    if not (removal.entry_id or "").startswith(PLACEHOLDER_ID_PREFIX):
        return False
    connection.execute(removals.delete().filter_by(ref=ref))
    for table in audit, reasons:
        connection.execute(table.delete().filter_by(position=removal.position))
    return True


def _position_at(connection: Connection, now: float, micros: int) -> int:
    """A position that no report or entry has or will get. Both key their reasons by it."""
    (latest,) = stamps.take(connection, now)
    end, position = min(micros + _ROWS_AT_ONE_TIME, latest), micros
    for column in audit.c.position, reports.c.position:
        taken = connection.scalar(select(func.max(column)).where(column >= micros, column < end))
        position = max(position, (taken or 0) + 1)
    return position if position < end else latest
