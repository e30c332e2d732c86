"""The SQL of moderation: the audit trail, reports, appeals and current removals."""

import uuid
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, Update, exists, select

from circulo.events.v1 import events_pb2
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.internal.log.v1.log_pb2 import ChangeRecord
from circulo.post.v1 import moderation_pb2 as pb
from circulo.post.v1.moderation_pb2 import REPORT_STATE_OPEN, AuditEntry
from circulo.post.v1.post_pb2 import Post
from circulo.reasons import Reason
from circulo_core.domain.audit import audit_entry
from circulo_core.domain.sources import is_comment, is_post, item_ref, source_id, user_source
from circulo_core.errors import ApiError, InvalidField, NotFound
from circulo_core.runtime.clock import true_micros
from circulo_core.storage import bulk, sql
from post_svc.store import evidence
from post_svc.tables import audit, closings, log, reasons, removals, reports, stamps, tombstones

Record = Row[*tuple[Any, ...]]

REPORTS_A_STEP = 1_000

_put_removal = bulk.upsert(removals, replacing=("position", "appeal_id", "create_micros"))


def ids_of(ref: str) -> dict[str, Any]:
    """Returns `post_id` or `comment_id` as a keyword argument, or nothing for another ref."""
    if is_post(ref) or is_comment(ref):
        return {"post_id" if is_post(ref) else "comment_id": source_id(ref)}
    return {}


def record(connection: Connection, now: float, entries: Iterable[AuditEntry]) -> None:
    """Adds new entries to the audit trail, and applies their removals and restorations."""
    for given in entries:
        if connection.scalar(select(audit.c.position).where(audit.c.entry_id == given.entry_id)):
            continue
        (position,) = stamps.take(connection, now)
        entry = add_entry(connection, now, position, given)
        if entry.action in (pb.AUDIT_ACTION_REMOVE, pb.AUDIT_ACTION_RESTORE):
            _note_removal(connection, now, position, entry)


def add_entry(connection: Connection, now: float, position: int, given: AuditEntry) -> AuditEntry:
    """Returns the entry as it is stored: with a time, and without its reason."""
    keep_reason(connection, position, given.actor_id, given.user_id, given.reason)
    entry = AuditEntry()
    entry.CopyFrom(given)
    entry.reason, entry.is_current = "", False
    if not entry.HasField("create_time"):
        entry.create_time.FromMicroseconds(true_micros(position, now))
    row = (position, entry.entry_id, entry.community_id, entry.SerializeToString())
    connection.execute(audit.insert().values(row))
    return entry


def _note_removal(connection: Connection, now: float, position: int, entry: AuditEntry) -> None:
    ref = item_ref(entry.post_id, entry.comment_id)
    removal = connection.execute(select(removals).where(removals.c.ref == ref)).first()
    open_appeal = reports.update().where(
        reports.c.report_id == (removal.appeal_id if removal else ""),
        reports.c.state == REPORT_STATE_OPEN,
    )
    if entry.action == pb.AUDIT_ACTION_RESTORE:
        _close(connection, now, open_appeal, pb.REPORT_STATE_UPHELD, entry.actor_id)
        connection.execute(removals.delete().where(removals.c.ref == ref))
    else:
        # Otherwise an owner could close reports about themself, by removing and restoring.
        if entry.as_admin or entry.actor_id != entry.user_id:
            _close_reports(connection, now, ref, pb.REPORT_STATE_UPHELD, entry.actor_id)
        # An admin who takes over a moderator's removal takes over its open appeal too. After a
        # dismissed appeal, the author may appeal again, now to the admins.
        appeals = connection.execute(
            open_appeal.values(community_id="").returning(*reports.c)
        ).all()
        kind = events_pb2.EVENT_KIND_REPORT_UPDATED
        log.append_changes(connection, now, [_change(kind, row, entry.actor_id) for row in appeals])
        appeal_id = appeals[0].report_id if appeals else ""
        micros = entry.create_time.ToMicroseconds()
        row = ref, entry.user_id, entry.community_id, position, appeal_id, micros
        _put_removal(connection, [row])


def _close_reports(connection: Connection, now: float, ref: str, state: int, actor_id: str) -> None:
    """Closes every open report of one target: at once, or else through `finish_closings`."""
    (position,) = stamps.take(connection, now)
    if not _close_some(connection, now, position, ref, state, actor_id):
        connection.execute(closings.insert().values((position, ref, state)))


def has_closings(connection: Connection) -> bool:
    return connection.scalar(select(closings.c.position).limit(1)) is not None


def finish_closings(connection: Connection, now: float) -> None:
    oldest = connection.execute(select(closings).order_by(closings.c.position).limit(1)).first()
    if oldest and _close_some(connection, now, *oldest):
        connection.execute(closings.delete().where(closings.c.position == oldest.position))


def _close_some(
    connection: Connection, now: float, position: int, ref: str, state: int, actor_id: str = ""
) -> bool:
    """Closes some reports made before `position`, and returns whether none of them is left."""
    waiting = select(reports.c.position).filter_by(
        ref=ref, state=REPORT_STATE_OPEN, is_appeal=False
    )
    # The `+ 0` keeps the planner on the index of `ref`.
    some = waiting.where(reports.c.position + 0 < position).limit(REPORTS_A_STEP).correlate(None)
    close = reports.update().where(reports.c.position.in_(some))
    return _close(connection, now, close, state, actor_id) < REPORTS_A_STEP


def _close(connection: Connection, now: float, chosen: Update, state: int, actor_id: str) -> int:
    """Closes the chosen reports, logs an event for each, and returns how many there were."""
    update = chosen.values(state=state, close_time=int(now)).returning(*reports.c)
    closed = sorted(connection.execute(update), key=lambda row: row.position)
    kind = events_pb2.EVENT_KIND_REPORT_RESOLVED
    log.append_changes(connection, now, [_change(kind, row, actor_id) for row in closed])
    return len(closed)


def _change(kind: events_pb2.EventKind.ValueType, row: Record, actor_id: str) -> ChangeRecord:
    return ChangeRecord(
        kind=kind,
        actor_id=actor_id,
        user_id=row.user_id,
        community_id=row.community_id,
        report_id=row.report_id,
        **ids_of(row.ref),
    )


def add_report(
    connection: Connection,
    now: float,
    reason: str,
    content: Post | Comment | None,
    is_appeal: bool,
    /,
    **row: str,
) -> Record:
    """Files and returns a report. `row` holds `ref`, `user_id`, `community_id` and `reporter_id`.

    The reporter's open report is returned instead, unless the content has been edited since.
    """
    theirs = _with_reason(reports).where(
        reports.c.ref == row["ref"],
        reports.c.state == REPORT_STATE_OPEN,
        reports.c.reporter_id == row["reporter_id"],
        reports.c.is_appeal == is_appeal,
    )
    # The `+ 0` keeps the planner on the index of `ref`.
    latest = theirs.order_by((reports.c.position + 0).desc()).limit(1)
    found = connection.execute(latest).first()
    if found and not (content and evidence.was_edited(connection, found.evidence_id, content)):
        return found
    (position,) = stamps.take(connection, now)
    own = {"position": position, "report_id": str(uuid.uuid4()), "state": REPORT_STATE_OPEN}
    own |= {"create_micros": true_micros(position, now), "is_appeal": is_appeal}
    own["evidence_id"] = None if content is None else evidence.keep(connection, content)
    connection.execute(reports.insert(), {**row, **own})
    keep_reason(connection, position, row["reporter_id"], row["user_id"], reason)
    added = connection.execute(latest).one()
    created = _change(events_pb2.EVENT_KIND_REPORT_CREATED, added, added.reporter_id)
    log.append_changes(connection, now, [created])
    return added


def add_appeal(
    connection: Connection, now: float, request: pb.CreateAppealRequest, content: Post | Comment
) -> Record:
    ref, actor_id = item_ref(request.post_id, request.comment_id), request.actor_id
    is_theirs = (removals.c.ref == ref) & (removals.c.user_id == actor_id)
    removal = connection.execute(select(removals).where(is_theirs)).first()
    if removal is None:
        raise NotFound("removal", source_id(ref))
    if appeal := report(connection, removal.appeal_id):
        return appeal
    entry = connection.scalars(
        select(audit.c.entry).where(audit.c.position == removal.position)
    ).one()
    # Only an admin can undo an admin's removal, so its appeal goes to no community.
    community_id = "" if AuditEntry.FromString(entry).as_admin else removal.community_id
    about = {"ref": ref, "user_id": actor_id, "community_id": community_id}
    appeal = add_report(
        connection, now, request.reason, content, True, reporter_id=actor_id, **about
    )
    connection.execute(removals.update().where(is_theirs).values(appeal_id=appeal.report_id))
    return appeal


def resolve(connection: Connection, now: float, request: pb.ResolveReportRequest) -> None:
    found, state = report(connection, request.report_id), request.state or pb.REPORT_STATE_DISMISSED
    if found is None:
        raise NotFound("report", request.report_id)
    if found.state == state:
        return
    if found.state != REPORT_STATE_OPEN:
        was = pb.ReportState.Name(found.state)
        raise ApiError(Reason.ALREADY_RESOLVED, f"{request.report_id!r} is already {was}")
    is_upheld = state == pb.REPORT_STATE_UPHELD
    if is_upheld and found.is_appeal:
        raise InvalidField("state", "can't be UPHELD for an appeal; restore what was removed")
    close = reports.update().where(reports.c.position == found.position)
    _close(connection, now, close, state, request.actor_id)
    if not found.is_appeal:
        _close_reports(connection, now, found.ref, state, request.actor_id)
    entry = audit_entry(
        pb.AUDIT_ACTION_UPHOLD if is_upheld else pb.AUDIT_ACTION_DISMISS,
        actor_id=request.actor_id,
        as_admin=request.as_admin,
        user_id=found.user_id,
        community_id=found.community_id,
        report_id=request.report_id,
        reason=request.reason,
        **ids_of(found.ref),
    )
    record(connection, now, [entry])


def report(connection: Connection, report_id: str) -> Record | None:
    return connection.execute(_with_reason(reports).where(reports.c.report_id == report_id)).first()


def reports_by_id(connection: Connection, report_ids: Collection[str]) -> Sequence[Record]:
    query = _with_reason(reports).where(sql.one_of(reports.c.report_id, "ids"))
    return connection.execute(query, {"ids": list(report_ids)}).all() if report_ids else ()


def reports_after(
    connection: Connection, community_id: str, state: int, position: int, limit: int
) -> Sequence[Record]:
    query = _with_reason(reports).where(
        reports.c.state == state, reports.c.position > position, *_within(reports, community_id)
    )
    return connection.execute(query.order_by(reports.c.position).limit(limit)).all()


def reports_by(connection: Connection, user_id: str, position: int, limit: int) -> Sequence[Record]:
    """Returns the user's reports after `position`, or everyone's if `user_id` is empty."""
    is_current = exists().where(
        removals.c.ref == reports.c.ref, removals.c.appeal_id == reports.c.report_id
    )
    query = _with_reason(reports).add_columns(is_current.label("is_current"))
    query = query.where(reports.c.position > position)
    query = query.where(reports.c.reporter_id == user_id) if user_id else query
    return connection.execute(query.order_by(reports.c.position).limit(limit)).all()


def entries_before(
    connection: Connection, community_id: str, position: int, limit: int
) -> Sequence[Record]:
    query = _with_reason(audit).where(audit.c.position < position, *_within(audit, community_id))
    return connection.execute(query.order_by(audit.c.position.desc()).limit(limit)).all()


def entries_after(connection: Connection, position: int, limit: int) -> Sequence[Record]:
    query = _with_reason(audit).where(audit.c.position > position)
    return connection.execute(query.order_by(audit.c.position).limit(limit)).all()


def positions_of_removals(connection: Connection, refs: Collection[str]) -> set[int]:
    """Returns the positions of the audit entries that the removals in force rest on."""
    query = select(removals.c.position).where(sql.one_of(removals.c.ref, "refs"))
    return set(connection.scalars(query, {"refs": list(refs)}))


def removals_before(
    connection: Connection, user_id: str, position: int, limit: int
) -> Sequence[Record]:
    appeal = select(reports.c.state).where(reports.c.report_id == removals.c.appeal_id)
    query = (
        _with_reason(removals)
        .add_columns(appeal.scalar_subquery().label("appeal_state"))
        .where(removals.c.user_id == user_id, removals.c.position < position)
    )
    return connection.execute(query.order_by(removals.c.position.desc()).limit(limit)).all()


def erase_reasons(connection: Connection, user_id: str, limit: int) -> int:
    """Erases reasons that the user wrote, and reasons about the user, which may quote them."""
    room = limit
    for column in reasons.c["writer_id", "user_id"]:
        chunk = select(reasons.c.position).where(column == user_id).limit(room)
        room -= connection.execute(reasons.delete().where(reasons.c.position.in_(chunk))).rowcount
    return limit - room


def keep_reason(
    connection: Connection, position: int, writer_id: str, user_id: str, reason: str
) -> None:
    if reason and not tombstones.among(connection, [user_source(writer_id), user_source(user_id)]):
        connection.execute(reasons.insert().values((position, writer_id, user_id, reason)))


def _with_reason(table: Table) -> Select[*tuple[Any, ...]]:
    words = reasons.c.reason, reasons.c.writer_id, reasons.c.user_id.label("about_id")
    return select(table, *words).outerjoin(reasons, reasons.c.position == table.c.position)


def _within(table: Table, community_id: str) -> list[ColumnElement[bool]]:
    return [table.c.community_id == community_id] if community_id else []
