from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, bindparam, select, tuple_
from sqlalchemy.exc import IntegrityError

from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.clock import Clock
from circulo_core.sql import ID, INT64
from circulo_core.storage import bulk, sql
from circulo_core.storage.database import Database
from circulo_core.storage.feedstore import (
    LEASE_GRACE_SECONDS,
    LEASE_SECONDS,
    MOST_SEEN_ROWS,
    ROW_SECONDS,
    SEEN_SECONDS,
    Delivered,
    SeenMarks,
    StoredFeed,
)
from circulo_core.storage.feedstore.tables import (
    checkpoints,
    delivered,
    entries,
    leases,
    pull_markers,
    seen,
)
from circulo_core.storage.prepared import Prepared

_SWEEP_ROWS = 2_000

_wanted = sql.rows("wanted", user_id=ID, before=INT64)
# One statement is one snapshot, so the entries are never newer than the lease. A lease that ends
# too late was written by a wrong clock, and would outlive its entries.
_READ_FEEDS = Prepared(
    select(
        _wanted.c.user_id,
        _wanted.c.before,
        sql.list_of(
            select(entries.c.key.label("value"))
            .where(entries.c.user_id == _wanted.c.user_id, entries.c.key < _wanted.c.before)
            .order_by(entries.c.key.desc())
            .limit(bindparam("limit"))
            .correlate(_wanted)
        ),
        select(leases.c.lease_id)
        .where(leases.c.user_id == _wanted.c.user_id, leases.c.expire_time > bindparam("now"))
        .where(leases.c.expire_time < bindparam("too_late"))
        .scalar_subquery(),
        select(checkpoints.c.cover)
        .where(checkpoints.c.user_id == _wanted.c.user_id)
        .scalar_subquery(),
    )
)
_LEASE_HOLDERS = Prepared(
    select(leases.c.user_id).where(
        sql.one_of(leases.c.user_id, "user_ids"), leases.c.expire_time > bindparam("now")
    )
)
_live_markers = select(pull_markers.c.source).where(pull_markers.c.expire_time > bindparam("now"))
_ALL_MARKERS = Prepared(_live_markers)
_SOME_MARKERS = Prepared(_live_markers.where(sql.one_of(pull_markers.c.source, "sources")))
_DELIVERED = Prepared(select(delivered))
_viewers = sql.each("user_ids", ID)
_READ_SEEN = Prepared(
    select(
        _viewers.c.value,
        sql.list_of(
            select(sql.in_hex(seen.c.posts).label("value"))
            .where(seen.c.user_id == _viewers.c.value, seen.c.micros > bindparam("after"))
            .order_by(seen.c.micros.desc())
            .limit(bindparam("limit"))
            .correlate(_viewers)
        ),
    )
)
_put_seen = bulk.upsert(seen)
_put_leases = bulk.upsert(leases, replacing=("lease_id", "expire_time"))
_put_checkpoints = bulk.upsert(checkpoints, replacing=("cover", "expire_time"))
_insert_entries, _upsert_entries = bulk.insert(entries), bulk.upsert(entries)
_put_markers = bulk.upsert(pull_markers, replacing=["expire_time"], if_higher="expire_time")
_put_delivered = bulk.upsert(
    delivered, replacing=("position", "version", "event_id"), if_higher="version"
)


class SqlFeedStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._read = database.read
        self._write = database.write_unordered
        self._clock = clock
        self._put_lease, self._put_checkpoint = map(self._batched, (_put_leases, _put_checkpoints))

    async def read_feeds(self, wanted: Sequence[tuple[str, int]], limit: int) -> list[StoredFeed]:
        found = await self._read(
            _READ_FEEDS,
            wanted=list(wanted),
            limit=limit,
            now=self._now_plus(0),
            too_late=self._now_plus(LEASE_SECONDS + LEASE_GRACE_SECONDS),
        )
        feeds = {(user_id, before): StoredFeed(*feed) for user_id, before, *feed in found}
        return [feeds[request] for request in wanted]

    async def write_lease(self, user_id: str, lease_id: int) -> None:
        await self._put_lease((user_id, lease_id, self._now_plus(LEASE_SECONDS)))

    async def write_checkpoint(self, user_id: str, checkpoint: bytes) -> None:
        await self._put_checkpoint((user_id, checkpoint, self._now_plus(ROW_SECONDS)))

    async def lease_holders(self, user_ids: Sequence[str]) -> set[str]:
        now = self._now_plus(-LEASE_GRACE_SECONDS)
        found = await self._read(_LEASE_HOLDERS, user_ids=list(user_ids), now=now)
        return {user_id for (user_id,) in found}

    async def add_entries(self, users_and_keys: Sequence[tuple[str, int]]) -> None:
        expire_time = self._now_plus(ROW_SECONDS)
        await self._write(
            _add_entries, [(user_id, key, expire_time) for user_id, key in users_and_keys]
        )

    async def add_pull_markers(self, sources: Sequence[str]) -> None:
        marked = [(source, self._now_plus(ROW_SECONDS)) for source in sources]
        await self._write(_put_markers, marked)

    async def pull_markers(self, sources: Sequence[str] | None = None) -> set[str]:
        if sources is None:
            found = await self._read(_ALL_MARKERS, now=self._now_plus(0))
        else:
            found = await self._read(_SOME_MARKERS, now=self._now_plus(0), sources=list(sources))
        return {source for (source,) in found}

    async def delivered(self) -> Delivered:
        return Delivered.of(await self._read(_DELIVERED), self._clock())

    async def set_delivered(
        self, shards: Sequence[int], position: int, version: int, event_id: int = 0
    ) -> None:
        rows = [(shard, position, version, event_id) for shard in shards]
        await self._write(_put_delivered, rows)

    async def add_seen(self, marks: Sequence[SeenMarks]) -> None:
        expire_time = self._now_plus(SEEN_SECONDS)
        await self._write(_put_seen, [(*each, expire_time) for each in marks])

    async def read_seen(self, user_ids: Sequence[str]) -> list[bytes]:
        after = int((self._clock() - SEEN_SECONDS) * 1e6)
        rows = await self._read(_READ_SEEN, user_ids=[*user_ids], after=after, limit=MOST_SEEN_ROWS)
        found = dict(map(tuple, rows))
        return [bytes.fromhex("".join(found[user_id])) for user_id in user_ids]

    async def erase_seen(self, user_ids: Sequence[str]) -> None:
        while await self._write(_delete_some, seen, seen.c.user_id.in_(user_ids)):
            pass

    async def sweep(self) -> bool:
        return await self._write(_sweep, self._now_plus(-LEASE_GRACE_SECONDS))

    def _batched(self, put: bulk.BulkWrite) -> Batcher[tuple[Any, ...], None]:
        """Batched, as after a reset every feed read writes. A user's last row in a batch wins."""

        async def put_all(rows: list[tuple[Any, ...]]) -> list[None]:
            await self._write(put, {row[0]: row for row in rows}.values())
            return [None] * len(rows)

        return Batcher(put_all, capacity=256, concurrency=4)

    def _now_plus(self, seconds: int) -> int:
        return int(self._clock()) + seconds


def _add_entries(connection: Connection, rows: Sequence[tuple[str, int, int]]) -> None:
    """Tries a plain insert first, because an upsert is slower and only a retry needs one."""
    try:
        _insert_entries(connection, rows)
    except IntegrityError:
        _upsert_entries(connection, rows)


def _sweep(connection: Connection, before: int) -> bool:
    # Leases go first, so that a sweep by a wrong clock leaves no lease without its entries.
    return any(
        _delete_some(connection, table, table.c.expire_time < before, table.c.expire_time)
        for table in (leases, checkpoints, pull_markers, entries, seen)
    )


def _delete_some(
    connection: Connection, table: Table, condition: ColumnElement[bool], *order: ColumnElement[int]
) -> bool:
    """Returns whether more rows may meet the condition."""
    first = select(*table.primary_key).where(condition).order_by(*order)
    some = first.limit(_SWEEP_ROWS).correlate(None)
    delete = table.delete().where(tuple_(*table.primary_key).in_(some), condition)
    return connection.execute(delete).rowcount == _SWEEP_ROWS
