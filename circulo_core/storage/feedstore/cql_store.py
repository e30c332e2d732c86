"""The feed store in ScyllaDB or Cassandra, in the CQL that both accept."""

from collections import defaultdict
from collections.abc import Sequence

from circulo_core.domain.sources import SHARDS, shard_of
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import Clock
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
from circulo_core.storage.feedstore.cql_session import CqlSession

# ScyllaDB refuses more keys in one IN.
_IN_KEYS = 100


class CqlFeedStore:
    """Rows expire by TTL. Leases and pull markers also store an expiry by the services' clock."""

    def __init__(self, session: CqlSession, clock: Clock) -> None:
        self._execute = session.execute
        self._insert = session.insert
        self._clock = clock

    async def read_feeds(self, wanted: Sequence[tuple[str, int]], limit: int) -> list[StoredFeed]:
        # Entries first: if the store is emptied in between, the lease is gone too.
        entries = await self._execute(
            "SELECT key FROM {}.feed_entries WHERE user_id = ? AND key < ? LIMIT ?",
            [(user_id, before, limit) for user_id, before in wanted],
        )
        leases = await self._execute(
            "SELECT lease_id, expire_time, cover FROM {}.feed_leases WHERE user_id = ?",
            [(user_id,) for user_id, _ in wanted],
        )
        now, feeds = self._clock(), []
        for keys, rows in zip(entries, leases, strict=True):
            lease_id, expire_time, checkpoint = rows[0] if rows else (None, None, None)
            is_live = (expire_time or 0) > now
            feeds.append(
                StoredFeed([key for (key,) in keys], lease_id if is_live else None, checkpoint)
            )
        return feeds

    async def write_lease(self, user_id: str, lease_id: int) -> None:
        await self._execute(
            f"UPDATE {{}}.feed_leases USING TTL {LEASE_SECONDS + LEASE_GRACE_SECONDS} "
            "SET lease_id = ?, expire_time = ? WHERE user_id = ?",
            [(lease_id, int(self._clock()) + LEASE_SECONDS, user_id)],
        )

    async def write_checkpoint(self, user_id: str, checkpoint: bytes) -> None:
        await self._execute(
            f"UPDATE {{}}.feed_leases USING TTL {ROW_SECONDS} SET cover = ? WHERE user_id = ?",
            [(checkpoint, user_id)],
        )

    async def lease_holders(self, user_ids: Sequence[str]) -> set[str]:
        found = await self._execute(
            "SELECT user_id, expire_time FROM {}.feed_leases WHERE user_id IN ?",
            [(chunk,) for chunk in chunks(user_ids, _IN_KEYS)],
        )
        oldest = self._clock() - LEASE_GRACE_SECONDS
        return {user_id for rows in found for user_id, end in rows if (end or 0) > oldest}

    async def add_entries(self, users_and_keys: Sequence[tuple[str, int]]) -> None:
        await self._insert(
            "INSERT INTO {}.feed_entries (user_id, key) VALUES (?, ?)",
            users_and_keys,
        )

    async def add_pull_markers(self, sources: Sequence[str]) -> None:
        # Expiry and timestamp share one reading, so that a late write can't shorten a pull marker.
        now = self._clock()
        await self._execute(
            "INSERT INTO {}.feed_marks (shard, source, expire_time) VALUES (?, ?, ?) "
            f"USING TTL {ROW_SECONDS} AND TIMESTAMP ?",
            [(shard_of(s), s, int(now) + ROW_SECONDS, int(now * 1e6)) for s in sources],
        )

    async def pull_markers(self, sources: Sequence[str] | None = None) -> set[str]:
        of_shard = "SELECT source, expire_time FROM {}.feed_marks WHERE shard = ?"
        if sources is None:
            found = await self._execute(of_shard, [(shard,) for shard in SHARDS])
        else:
            by_shard = defaultdict[int, list[str]](list)
            for source in sources:
                by_shard[shard_of(source)].append(source)
            found = await self._execute(
                of_shard + " AND source IN ?",
                [
                    (shard, chunk)
                    for shard, names in by_shard.items()
                    for chunk in chunks(names, _IN_KEYS)
                ],
            )
        now = self._clock()
        return {source for rows in found for source, end in rows if end > now}

    async def delivered(self) -> Delivered:
        (rows,) = await self._execute(
            "SELECT shard, position, WRITETIME(position), event_id FROM {}.feed_delivered "
            "WHERE one = 1",
            [()],
        )
        return Delivered.of(rows, self._clock())

    async def set_delivered(
        self, shards: Sequence[int], position: int, version: int, event_id: int = 0
    ) -> None:
        await self._execute(
            "UPDATE {}.feed_delivered USING TIMESTAMP ? SET position = ?, event_id = ? "
            "WHERE one = 1 AND shard IN ?",
            [(version, position, event_id, shards)],
        )

    async def add_seen(self, marks: Sequence[SeenMarks]) -> None:
        await self._insert(
            "INSERT INTO {}.feed_seen (user_id, micros, posts) VALUES (?, ?, ?)", marks
        )

    async def read_seen(self, user_ids: Sequence[str]) -> list[bytes]:
        after = int((self._clock() - SEEN_SECONDS) * 1e6)
        found = await self._execute(
            "SELECT posts FROM {}.feed_seen WHERE user_id = ? AND micros > ? LIMIT ?",
            [(user_id, after, MOST_SEEN_ROWS) for user_id in user_ids],
        )
        return [b"".join(posts for (posts,) in rows) for rows in found]

    async def erase_seen(self, user_ids: Sequence[str]) -> None:
        await self._execute(
            "DELETE FROM {}.feed_seen WHERE user_id = ?", [(user_id,) for user_id in user_ids]
        )

    async def sweep(self) -> bool:
        return False
