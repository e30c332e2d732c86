"""The feed store in a SQL database."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Executable, Row, Table, bindparam, select, true, tuple_

from circulo_core import sql
from circulo_core.clock import Clock
from circulo_core.database import Database
from circulo_core.feedstore import LEASE_GRACE_SECONDS, LEASE_SECONDS, ROW_SECONDS, StoredFeed
from circulo_core.feedstore.tables import covers, delivered, entries, leases, marks

_SWEEP_ROWS = 2_000

_wanted = sql.rows("wanted", user_id=sql.ID, before=sql.INT64)
# One statement is one snapshot, so the entries are never newer than the lease.
_READ_FEEDS = select(
    _wanted.c.user_id,
    _wanted.c.before,
    sql.int_list(
        select(entries.c.key.label("value"))
        .where(entries.c.user_id == _wanted.c.user_id, entries.c.key < _wanted.c.before)
        .order_by(entries.c.key.desc())
        .limit(bindparam("limit"))
        .correlate(_wanted)
    ),
    select(leases.c.lease_id)
    .where(leases.c.user_id == _wanted.c.user_id, leases.c.expire_time > bindparam("now"))
    .scalar_subquery(),
    select(covers.c.cover).where(covers.c.user_id == _wanted.c.user_id).scalar_subquery(),
)
_LEASE_HOLDERS = select(leases.c.user_id).where(
    sql.one_of(leases.c.user_id, "user_ids"), leases.c.expire_time > bindparam("now")
)
_ALL_MARKS = select(marks.c.source).where(marks.c.expire_time > bindparam("now"))
_SOME_MARKS = _ALL_MARKS.where(sql.one_of(marks.c.source, "sources"))
_DELIVERED = select(delivered)
_new_entries = sql.rows("entries", user_id=sql.ID, key=sql.INT64)
# SQLite needs the WHERE to tell ON CONFLICT from the ON of a join.
_NEW_ENTRIES = select(_new_entries, bindparam("expire_time", type_=sql.INT64)).where(true())


class SqlFeedStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def read_feeds(self, wanted: Sequence[tuple[str, int]], limit: int) -> list[StoredFeed]:
        """For each user and key: their lease, their cover and up to `limit` entries below it."""
        found = await self._read(_READ_FEEDS, wanted=list(wanted), limit=limit, now=self._in(0))
        feeds = {(user_id, before): StoredFeed(*feed) for user_id, before, *feed in found}
        return [feeds[request] for request in wanted]

    async def write_lease(self, user_id: str, lease_id: int) -> None:
        row = {"user_id": user_id, "lease_id": lease_id, "expire_time": self._in(LEASE_SECONDS)}
        await self._database.write(_replace, leases, [row])

    async def write_cover(self, user_id: str, cover: bytes) -> None:
        row = {"user_id": user_id, "cover": cover, "expire_time": self._in(ROW_SECONDS)}
        await self._database.write(_replace, covers, [row])

    async def lease_holders(self, user_ids: Sequence[str]) -> set[str]:
        now = self._in(-LEASE_GRACE_SECONDS)
        found = await self._read(_LEASE_HOLDERS, user_ids=list(user_ids), now=now)
        return {user_id for (user_id,) in found}

    async def add_entries(self, users_and_keys: Sequence[tuple[str, int]]) -> None:
        await self._database.write(_add_entries, sorted(users_and_keys), self._in(ROW_SECONDS))

    async def mark(self, sources: Sequence[str]) -> None:
        expire_time = self._in(ROW_SECONDS)
        marked = [{"source": source, "expire_time": expire_time} for source in sorted(sources)]
        await self._database.write(_replace, marks, marked, only_if_later=True)

    async def marks(self, sources: Sequence[str] | None = None) -> set[str]:
        """Which of these sources, or of all, are marked as pulled."""
        if sources is None:
            found = await self._read(_ALL_MARKS, now=self._in(0))
        else:
            found = await self._read(_SOME_MARKS, now=self._in(0), sources=list(sources))
        return {source for (source,) in found}

    async def delivered(self) -> dict[int, int]:
        return {row.shard: row.position for row in await self._read(_DELIVERED)}

    async def set_delivered(self, positions: Mapping[int, int]) -> None:
        shards = [{"shard": shard, "position": positions[shard]} for shard in sorted(positions)]
        await self._database.write(_replace, delivered, shards)

    async def sweep(self) -> bool:
        """Drops some expired rows, and tells whether there may be more."""
        return await self._database.write(_sweep, self._in(-LEASE_GRACE_SECONDS))

    def _in(self, seconds: int) -> int:
        return int(self._clock()) + seconds

    async def _read(
        self, statement: Executable, **parameters: Any
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        return await self._database.read(lambda c: c.execute(statement, parameters).all())


def _replace(
    connection: Connection, table: Table, rows: list[Any], only_if_later: bool = False
) -> None:
    insert = sql.insert(connection, table)
    statement = insert.on_conflict_do_update(
        index_elements=table.primary_key,
        set_={c.name: insert.excluded[c.name] for c in table.c if not c.primary_key},
        where=table.c.expire_time < insert.excluded.expire_time if only_if_later else None,
    )
    connection.execute(statement, rows)


def _add_entries(connection: Connection, rows: list[tuple[str, int]], expire_time: int) -> None:
    insert = sql.insert(connection, entries).from_select(entries.c.keys(), _NEW_ENTRIES)
    connection.execute(
        insert.on_conflict_do_nothing(), {"entries": rows, "expire_time": expire_time}
    )


def _sweep(connection: Connection, before: int) -> bool:
    more = False
    for table in (entries, marks, covers, leases):
        is_expired = table.c.expire_time < before
        some = select(*table.primary_key).where(is_expired).limit(_SWEEP_ROWS).correlate(None)
        delete = table.delete().where(tuple_(*table.primary_key).in_(some), is_expired)
        more |= connection.execute(delete).rowcount == _SWEEP_ROWS
    return more
