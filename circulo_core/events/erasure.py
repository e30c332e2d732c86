"""Erases what a service holds about deleted things, in chunks, from a copy of the tombstones."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

import grpc
from sqlalchemy import Boolean, Column, Connection, Index, MetaData, Table, bindparam, func, select

from circulo.interaction.v1.comment_pb2 import Comment
from circulo.internal.graph.v1.graph_pb2 import (
    ListTombstonesRequest,
    ReportErasureRequest,
    Tombstone,
)
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.post.v1.post_pb2 import Post
from circulo_core.domain.sources import user_source
from circulo_core.runtime.pacing import StepSize, slices, work_of
from circulo_core.sql import ID, INT64
from circulo_core.storage import bulk, sql
from circulo_core.storage.database import Database
from circulo_core.storage.prepared import Prepared, Query

T = TypeVar("T")

# The most work in one step, in the units of `circulo_core.runtime.pacing.work_of`.
CHUNK = 500
_NAMES_A_CHUNK = 50
# The fixed cost of a tombstone: even finding nothing left to erase takes several statements.
_WORK_A_NAME = 20

# Erases a name's data within a work budget, and returns the work done. Under budget means finished.
Erase = Callable[[Connection, str, int], int]


def drop_mentions(item: Post | Comment, erased: Collection[str]) -> None:
    if erased:
        kept = [id_ for id_ in item.mentioned_user_ids if user_source(id_) not in erased]
        item.mentioned_user_ids[:] = kept


class Tombstones:
    """A write checks these in its own transaction, so that no data is added after its erasure."""

    def __init__(self, metadata: MetaData, name: str) -> None:
        self._table = table = Table(
            name,
            metadata,
            Column("name", ID, primary_key=True),
            # The position among the graph's tombstones, or 0 for one that this service added.
            Column("position", INT64, nullable=False),
            Column("is_erased", Boolean, nullable=False),
            Index(f"{name}_position", "position"),
            Index(f"{name}_is_erased", "is_erased"),
        )
        self._add = bulk.upsert(table, replacing=["position"])
        self._among = Prepared(select(table.c.name).where(sql.one_of(table.c.name, "names")))
        self._waiting = Prepared(
            select(table.c.name).where(~table.c.is_erased).limit(_NAMES_A_CHUNK)
        )
        self._last = Prepared(select(func.max(table.c.position)))
        later = select(table.c.position).where(table.c.position > bindparam("after"))
        self._first_waiting = Prepared(
            later.where(~table.c.is_erased).order_by(table.c.position).limit(1)
        )

    def add(self, connection: Connection, names: Iterable[str]) -> None:
        self._add(connection, [(name, 0, False) for name in set(names)])

    def among(self, connection: Connection, names: Collection[str]) -> set[str]:
        return set(self._among.column(connection, names=list(names)))

    def query(self, names: Collection[str]) -> Query:
        """Selects the same names as `among`, for running `together` with other statements."""
        return self._among, {"names": list(names)}

    def copy(self, connection: Connection, tombstones: Iterable[Tombstone]) -> None:
        self._add(connection, [(each.source, each.position, False) for each in tombstones])

    def last_position(self, connection: Connection) -> int:
        return self._last.column(connection)[0] or 0

    def erased_position(self, connection: Connection, after: int) -> int:
        """The position up to which all is erased. Everything up to `after` is known to be."""
        # The last position is read first, so that a tombstone that is copied meanwhile is above it.
        last = self.last_position(connection)
        return min([last, *(at - 1 for at in self._first_waiting.column(connection, after=after))])

    def after(self, connection: Connection, position: int, limit: int) -> dict[int, str]:
        """The names of the graph's next tombstones, by position."""
        table = self._table
        later = select(table.c.position, table.c.name).where(table.c.position > position)
        return dict(connection.execute(later.order_by(table.c.position).limit(limit)).all())

    def waiting(self, connection: Connection) -> list[str]:
        """The names of some tombstones whose data is still to be erased."""
        return self._waiting.column(connection)

    def erase_chunk(
        self, connection: Connection, names: Iterable[str], room: int, erase: Erase
    ) -> None:
        done = []
        for name in names:
            if (work := erase(connection, name, room)) < room:
                done.append(name)
            if (room := room - work - _WORK_A_NAME) <= 0:
                break
        finish = self._table.update().where(sql.one_of(self._table.c.name, "names"))
        connection.execute(finish.values(is_erased=True), {"names": done})


class ErasureProgress:
    """Tells the graph how far a service has erased, so that it can log USER_ERASED."""

    def __init__(self, graph: grpc.aio.Channel, service: str) -> None:
        self._graph = GraphInternalServiceStub(graph)
        self._service = service
        # The highest position that any replica of the service has reported.
        self.position = 0

    async def report(self, position: int) -> Mapping[str, int]:
        """Returns every service's position."""
        request = ReportErasureRequest(service=self._service, position=position)
        positions: Mapping[str, int] = (await self._graph.ReportErasure(request)).positions
        self.position = positions[self._service]
        return positions


class Erasure:
    def __init__(
        self,
        service: str,
        database: Database,
        tombstones: Tombstones,
        graph: grpc.aio.Channel,
        erase: Erase,
    ) -> None:
        self._progress = ErasureProgress(graph, service)
        self._database = database
        self._tombstones = tombstones
        self._graph = GraphInternalServiceStub(graph)
        self._erase = erase
        self._size = StepSize(CHUNK)
        self._turn = 0

    async def step(self) -> bool:
        after = await self._database.read(self._tombstones.last_position)
        new = (await self._graph.ListTombstones(ListTombstonesRequest(after=after))).tombstones
        if new:
            await self._database.write(self._tombstones.copy, new)
        if names := await self._database.read(self._tombstones.waiting):
            # Names take turns to go first, so that a large or failing erasure blocks no other.
            self._turn = (self._turn + 1) % len(names)
            names = names[self._turn :] + names[: self._turn]
            with self._size.step() as room:
                await self._database.write(self._tombstones.erase_chunk, names, room, self._erase)
        known = self._progress.position
        await self._progress.report(
            await self._database.read(self._tombstones.erased_position, known)
        )
        return bool(new or names)


def erasure_work(body_bytes: int) -> int:
    """Bytes count several times, because each of a body's mentions has a row of its own."""
    return work_of(8 * body_bytes)


def within(room: int, rows: Sequence[T], work_of_row: Callable[[T], int]) -> tuple[list[T], int]:
    """The first rows that fit in `room`, and their work: all of `room` if any row is left out."""
    some = next(slices(rows, work_of_row, room), [])
    return some, room if len(some) < len(rows) else min(sum(map(work_of_row, some)), room)
