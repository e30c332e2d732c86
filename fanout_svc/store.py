"""All of fan-out's own SQL."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from circulo.fanout.v1.fanout_pb2 import Policy
from fanout_svc.tables import policy

_POLICY = select(policy)


def read_policy(connection: Connection) -> Policy:
    return Policy(**connection.execute(_POLICY).mappings().one())


def update_policy(connection: Connection, values: Mapping[str, object]) -> Policy:
    if values:
        connection.execute(policy.update(), values)
    return read_policy(connection)
