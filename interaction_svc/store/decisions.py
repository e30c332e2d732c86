"""The SQL of decisions that wait to be sent to the post service's audit trail."""

from sqlalchemy import Connection, select

from circulo.post.v1.moderation_pb2 import AuditEntry
from circulo_core.runtime.clock import true_micros
from interaction_svc.tables import decisions, stamps

_OLDEST = select(decisions).order_by(decisions.c.position).limit(100)


def add(connection: Connection, now: float, entry: AuditEntry) -> None:
    (position,) = stamps.take(connection, now)
    entry.create_time.FromMicroseconds(true_micros(position, now))
    connection.execute(decisions.insert().values((position, entry.SerializeToString())))


def oldest(connection: Connection) -> dict[int, AuditEntry]:
    return {row.position: AuditEntry.FromString(row.entry) for row in connection.execute(_OLDEST)}


def forget(connection: Connection, position: int) -> None:
    connection.execute(decisions.delete().where(decisions.c.position <= position))
