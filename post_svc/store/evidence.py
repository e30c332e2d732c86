"""The SQL of evidence: copies of posts and comments as they were when someone reported them."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, exists, select

from circulo.interaction.v1.comment_pb2 import Comment
from circulo.post.v1.post_pb2 import Post
from circulo_core.domain.idempotency import fingerprint
from circulo_core.domain.sources import user_source
from circulo_core.events.erasure import drop_mentions
from circulo_core.runtime.clock import DAY
from circulo_core.storage import bulk, sql
from post_svc.tables import evidence, evidence_mentions, reports, tombstones

RETENTION = 90 * DAY
# A copy can be as large as a post, so deleting one counts as this much work.
_WORK_A_COPY = 20
_TRIM_REPORTS = 50

_put = bulk.upsert(evidence, replacing=["body"])
_add_mentions, _delete_mentions = bulk.upsert(evidence_mentions), bulk.delete(evidence_mentions)
_is_named = sql.one_of(evidence.c.evidence_id, "ids")


def keep(connection: Connection, content: Post | Comment) -> str | None:
    """Stores a copy and returns its id, or returns None if the author is being erased."""
    named = [user_source(id_) for id_ in (content.author_id, *content.mentioned_user_ids)]
    if named[0] in (erased := tombstones.among(connection, named)):
        return None
    drop_mentions(content, erased)
    evidence_id = fingerprint(content, content.DESCRIPTOR.name).hex()
    _write(connection, evidence_id, content)
    _add_mentions(connection, {(id_, evidence_id) for id_ in content.mentioned_user_ids})
    return evidence_id


def was_edited(connection: Connection, evidence_id: str | None, content: Post | Comment) -> bool:
    """Tells whether the content differs from its stored copy in text, media, tags or `custom`."""
    copies = _read(connection, [evidence_id]).values() if evidence_id else ()
    return any(
        getattr(copy, name, None) != getattr(content, name, None)
        for copy in copies
        for name in ("text", "media", "tags", "custom")
    )


def of_reports(
    connection: Connection, now: float, rows: Sequence[Any]
) -> dict[str, Post | Comment]:
    """Returns the copies by report id, for the reports whose evidence is still kept."""
    kept = [r for r in rows if r.evidence_id and (r.close_time or now) > now - RETENTION]
    copies = _read(connection, [row.evidence_id for row in kept])
    return {row.report_id: copies[row.evidence_id] for row in kept if row.evidence_id in copies}


def trim(connection: Connection, now: float) -> bool:
    """Drops the evidence of some reports that closed long ago, and tells if there may be more."""
    expired = select(*reports.c["position", "evidence_id"]).where(
        reports.c.evidence_id.is_not(None), reports.c.close_time <= int(now - RETENTION)
    )
    found = dict[int, str](connection.execute(expired.limit(_TRIM_REPORTS)).all())
    forget = reports.update().where(sql.one_of(reports.c.position, "positions"))
    connection.execute(forget.values(evidence_id=None), {"positions": list(found)})
    is_needed = exists().where(reports.c.evidence_id == evidence.c.evidence_id)
    unneeded = select(evidence.c.evidence_id).where(_is_named, ~is_needed)
    _delete(connection, connection.scalars(unneeded, {"ids": [*found.values()]}).all())
    return len(found) == _TRIM_REPORTS


def erase(connection: Connection, user_id: str, limit: int) -> int:
    """Erases copies of a user's content, and their mentions in other copies. Returns the work."""
    most = -(-limit // _WORK_A_COPY)
    theirs = select(evidence.c.evidence_id).filter_by(author_id=user_id).limit(most)
    _delete(connection, written := connection.scalars(theirs).all())
    mentions = select(evidence_mentions.c.evidence_id).filter_by(user_id=user_id)
    mentioning = connection.scalars(mentions.limit(most - len(written))).all()
    for evidence_id, content in _read(connection, mentioning).items():
        drop_mentions(content, [user_source(user_id)])
        _write(connection, evidence_id, content)
    _delete_mentions(connection, [(user_id, evidence_id) for evidence_id in mentioning])
    return (len(written) + len(mentioning)) * _WORK_A_COPY


def _read(connection: Connection, ids: Collection[str]) -> dict[str, Post | Comment]:
    rows = connection.execute(select(evidence).where(_is_named), {"ids": list(ids)})
    return {
        row.evidence_id: (Post if row.is_post else Comment).FromString(row.body) for row in rows
    }


def _write(connection: Connection, evidence_id: str, content: Post | Comment) -> None:
    is_post = isinstance(content, Post)
    _put(connection, [(evidence_id, content.author_id, is_post, content.SerializeToString())])


def _delete(connection: Connection, ids: Collection[str]) -> None:
    for table in (evidence, evidence_mentions) if ids else ():
        delete = table.delete().where(sql.one_of(table.c.evidence_id, "ids"))
        connection.execute(delete, {"ids": list(ids)})
