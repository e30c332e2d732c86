"""All of feed's own SQL. Stored feeds are in `circulo_core.storage.feedstore`."""

from sqlalchemy import Connection, select

from feed_svc.tables import policy


def read_policy(connection: Connection) -> bytes | None:
    stored: bytes | None = connection.scalar(select(policy))
    return stored


def write_policy(connection: Connection, stored: bytes) -> None:
    connection.execute(policy.delete())
    connection.execute(policy.insert(), {"policy": stored})
