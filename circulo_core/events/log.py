"""A service's log: events in commit order, appended in the transaction of each change."""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from google.protobuf.message import Message
from sqlalchemy import (
    Column,
    Connection,
    LargeBinary,
    MetaData,
    Table,
    bindparam,
    func,
    select,
    text,
)

from circulo.events.v1.events_pb2 import EVENT_KIND_IMPORTED
from circulo.internal.log.v1.log_pb2 import ChangeRecord, ReadLogRequest
from circulo_core.api.paging import fitting
from circulo_core.clients.logs import MOST_EVENTS
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.clock import DAY, HOUR, Clock
from circulo_core.runtime.jobs import Job
from circulo_core.sql import ID, INT64, ROW_KEY
from circulo_core.storage import bulk
from circulo_core.storage.database import Database
from circulo_core.storage.prepared import Prepared, Query
from circulo_core.storage.sql import server_id

R = TypeVar("R", bound=Message)
Q = TypeVar("Q")
A = TypeVar("A")

# Each transaction of an import logs this, so that streams learn of a call that is cut short too.
IMPORT_STEP = ChangeRecord(kind=EVENT_KIND_IMPORTED, is_partial=True)

RETENTION = 7 * DAY
# For events that a named consumer hasn't read. Older notifications would have expired anyway.
LONGEST_RETENTION = 90 * DAY
# A `ReadLog` response ends with the event that takes it past this size.
_ANSWER_BYTES = 500_000
# Where a replaced log diverged from the old one is unknown, so a consumer goes back this far.
_REWOUND_EVENTS = 10_000


class Log(Generic[R]):
    """Positions have no holes, because a database runs its writes one at a time.

    After a failover or a restore, a position can hold another event than a consumer saw there. So
    each event stores a random id and its predecessor's, and a consumer sends the last id it saw.
    """

    def __init__(
        self, metadata: MetaData, name: str, response_type: Callable[..., R], *head_columns: str
    ) -> None:
        """`head_columns` are stored with the last position; each is a field of `response_type`."""
        self.name = name
        self._response_type = response_type
        self._head_columns = ("head_id", *head_columns)
        self._events = events = Table(
            name,
            metadata,
            Column("position", ROW_KEY, primary_key=True, autoincrement=False),
            Column("append_time", INT64, nullable=False),
            Column("event", LargeBinary, nullable=False),
            *(_id_column(column) for column in ("event_id", "previous_id")),
        )
        head = Table(
            f"{name}_head",
            metadata,
            *(Column(column, INT64, nullable=False) for column in ("position", *head_columns)),
            _id_column("head_id"),
        )
        self._readers = Table(
            f"{name}_readers",
            metadata,
            Column("name", ID, primary_key=True),
            Column("position", INT64, nullable=False),
        )
        self._put_readers = bulk.upsert(self._readers, replacing=["position"])
        sizes = (
            select(events.c.position, func.length(events.c.event).label("size"))
            .where(events.c.position > bindparam("after"))
            .order_by(events.c.position)
            .limit(bindparam("limit"))
            .subquery()
        )
        bytes_before = func.sum(sizes.c.size).over(order_by=sizes.c.position) - sizes.c.size
        later = select(sizes.c.position.label("at"), bytes_before.label("bytes_before")).subquery()
        self._read = Prepared(
            select(
                *head.c["position", *self._head_columns],
                server_id().label("server_id"),
                later.c.at,
                *events.c["event", "event_id", "previous_id"],
            )
            .outerjoin_from(head, later, later.c.bytes_before < _ANSWER_BYTES)
            .outerjoin(events, events.c.position == later.c.at)
            .order_by(later.c.at)
        )
        self._read_head = Prepared(select(head))
        self._oldest = Prepared(select(func.min(events.c.position)))
        values = {
            name: func.coalesce(bindparam(f"new_{name}", None, INT64), head.c[name])
            for name in self._head_columns
        }
        self._advance = Prepared(
            head.update().values(position=head.c.position + bindparam("count"), **values)
        )

        def after_the_head(given: bulk.Given) -> bulk.Given:
            position, head_id = (select(c).scalar_subquery() for c in head.c["position", "head_id"])
            previous_id = func.coalesce(given["previous_id"], head_id)
            return {**given, "position": position + given["position"], "previous_id": previous_id}

        self._add = bulk.insert_computed(events, after_the_head)

    def head(self, connection: Connection) -> Any:
        return self._read_head(connection)[0]

    def head_query(self) -> Query:
        """`head`, for running `together` with other statements."""
        return self._read_head, {}

    def append(
        self, connection: Connection, now: float, events: Sequence[Message], **head_values: int
    ) -> None:
        """It reads nothing back, so it can run once within `writing_together`."""
        first_id = secrets.randbits(62) + 1
        ids = range(first_id, first_id + len(events))
        rows = enumerate(zip(events, ids, [None, *ids], strict=False), 1)
        self._add(connection, [(n, int(now), e.SerializeToString(), *two) for n, (e, *two) in rows])
        values = {f"new_{name}": value for name, value in head_values.items()}
        self._advance.write(connection, count=len(events), new_head_id=ids[-1], **values)

    def append_changes(
        self, connection: Connection, now: float, changes: Sequence[ChangeRecord]
    ) -> None:
        """For changes that concern the event stream alone, and no cache or index."""
        if changes:
            response: Any = self._response_type()
            event = response.events.add(changes=changes, commit_millis=int(now * 1000))
            self.append(connection, now, [event])

    def read(self, connection: Connection, request: ReadLogRequest) -> R:
        return self.read_each(connection, [request])[0]

    def read_each(self, connection: Connection, requests: Sequence[ReadLogRequest]) -> list[R]:
        """Answers each `ReadLog` with the events after its position, and the log's last position.

        One query serves the request that is furthest behind, and all that it reaches past.
        """
        asked = [
            (each.after, each.after_id, min(max(each.limit, 1), MOST_EVENTS)) for each in requests
        ]
        answers = {}
        found: Sequence[Any] = ()
        for after, after_id, limit in sorted(set(asked)):
            if not (found and found[-1].at in (None, found[-1].position)):
                found = self._read(connection, after=after, limit=limit)
            rows = [row for row in found if (row.at or after) > after][:limit]
            answers[after, after_id, limit] = self._answer(
                connection, after, after_id, found[0], rows
            )
        return [answers[each] for each in asked]

    def _answer(
        self, connection: Connection, after: int, after_id: int, head: Any, rows: Sequence[Any]
    ) -> R:
        last = head.position
        values = {name: getattr(head, name) for name in self._head_columns}
        response: Any = self._response_type(head=last, server_id=head.server_id, **values)
        is_on_log = rows[0].at == after + 1 if rows else after == last
        stored_id = rows[0].previous_id if rows else head.head_id
        if after > last or (is_on_log and after_id not in (0, stored_id)):
            response.is_gap = response.is_replaced = True
            oldest = self._oldest.column(connection)[0] or last + 1
            response.resume_after = max(min(after, last) - _REWOUND_EVENTS, oldest - 1)
        elif not is_on_log:
            response.is_gap = True
            response.resume_after = rows[0].at - 1 if rows else last
        elif rows:
            response.event_ids.extend([row.event_id for row in rows])
            for row in rows:
                response.events.add().ParseFromString(row.event)
        return cast(R, response)

    def trim(self, connection: Connection, now: float, readers: Mapping[str, int]) -> bool:
        """Stores consumers' positions and drops some old events. True if more may be due."""
        self._put_readers(connection, readers.items())
        read_by_all = connection.scalar(select(func.min(self._readers.c.position)))
        events = self._events
        oldest = select(*events.c["position", "append_time"], func.length(events.c.event))
        found = connection.execute(oldest.order_by(events.c.position).limit(MOST_EVENTS)).all()
        some = fitting(found, lambda row: row[2]) or found[:1]
        expired = []
        for position, append_time, *_ in some:
            is_awaited = read_by_all is not None and position > read_by_all
            if append_time < now - (LONGEST_RETENTION if is_awaited else RETENTION):
                expired.append(position)
        if expired:
            connection.execute(events.delete().where(events.c.position <= expired[-1]))
        return bool(expired)


class LogServer(Generic[R]):
    """Answers a service's `ReadLog`, with one query for all who ask at once, and trims its log."""

    def __init__(self, log: Log[R], database: Database, clock: Clock) -> None:
        self._log = log
        self._database = database
        self._clock = clock
        # Small batches, because each reader that is far behind costs milliseconds.
        self._read = Batcher(self._read_all, capacity=16, concurrency=4)
        # Consumers' positions since the last trim, held in memory so that a read needs no write.
        self._positions: dict[str, int] = {}
        self.trimming = Job(f"{log.name.replace('_', ' ')} trim", self._trim, HOUR)

    async def read(self, request: ReadLogRequest) -> R:
        if request.keep_for:
            self._positions[request.keep_for] = request.after
        return await self._read(request)

    def import_rpc(self, run: Callable[[Q], Awaitable[A]]) -> Callable[[Q], Awaitable[A]]:
        """Wraps an import's handler, so that each call ends by logging IMPORTED."""

        async def run_and_log(rows: Q) -> A:
            response, ended = await run(rows), ChangeRecord(kind=EVENT_KIND_IMPORTED)
            await self._database.write(self._log.append_changes, self._clock(), [ended])
            return response

        return run_and_log

    async def _read_all(self, requests: list[ReadLogRequest]) -> list[R]:
        return await self._database.read(self._log.read_each, requests)

    async def _trim(self) -> bool:
        positions = dict(self._positions)
        has_more = await self._database.write(self._log.trim, self._clock(), positions)
        self._positions = dict(self._positions.items() - positions.items())
        return has_more


def _id_column(name: str) -> Column[int]:
    """The column is 0 for events that were written before logs had event ids."""
    return Column(name, INT64, nullable=False, server_default=text("0"))
