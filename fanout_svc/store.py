from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, cast, func, select

from circulo.fanout.v1.fanout_pb2 import Policy
from circulo_core.sql import INT64
from fanout_svc.tables import policy, workers

_POLICY = select(policy)
# The database's clock is the one that all replicas share.
_NOW = cast(func.extract("epoch", func.current_timestamp()), INT64)


def read_policy(connection: Connection) -> Policy:
    return Policy(**connection.execute(_POLICY).mappings().one())


def update_policy(connection: Connection, values: Mapping[str, object]) -> Policy:
    if values:
        connection.execute(policy.update(), values)
    return read_policy(connection)


def beat(connection: Connection, worker_id: str, dead_seconds: int) -> Sequence[str]:
    """Records that this worker is alive, and returns the ids of all live workers."""
    is_dead = ~workers.c.beat_time.between(_NOW - dead_seconds, _NOW + dead_seconds)
    connection.execute(workers.delete().where(is_dead | (workers.c.id == worker_id)))
    connection.execute(workers.insert().values(id=worker_id, beat_time=_NOW))
    return connection.scalars(select(workers.c.id)).all()


def leave(connection: Connection, worker_id: str) -> None:
    connection.execute(workers.delete().where(workers.c.id == worker_id))
