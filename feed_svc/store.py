"""All of feed's own SQL. Stored feeds are in `circulo_core.storage.feedstore`."""

from sqlalchemy import Connection, select

from circulo_core.storage.prepared import Prepared
from feed_svc.tables import erasure, policy

_POLICY, _ERASURE = Prepared(select(policy)), Prepared(select(erasure))


def read_policy(connection: Connection) -> bytes | None:
    stored: list[bytes] = _POLICY.column(connection)
    return stored[0] if stored else None


def write_policy(connection: Connection, stored: bytes) -> None:
    connection.execute(policy.delete())
    connection.execute(policy.insert(), {"policy": stored})


def erased_position(connection: Connection) -> int:
    return int(_ERASURE.column(connection)[0])


def set_erased_position(connection: Connection, position: int) -> None:
    connection.execute(
        erasure.update().where(erasure.c.position < position), {"position": position}
    )
