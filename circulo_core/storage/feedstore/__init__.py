"""Materialized feeds, the one store that two services share.

Feed writes leases and feed checkpoints; fan-out writes entries, pull markers and `delivered`.
None of those is trimmed, renewed or filtered by anything reversible: rows only expire.
`docs/architecture.md` says why that keeps feeds exact. Feed keeps its seen marks here too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from circulo_core.runtime.clock import DAY, HOUR

LEASE_SECONDS = 3 * DAY
# Fan-out honours a lease for longer than its reader trusts it, in case their clocks differ.
LEASE_GRACE_SECONDS = HOUR // 2
# Entries, pull markers and feed checkpoints outlive every lease that may depend on them.
ROW_SECONDS = LEASE_SECONDS + HOUR
SEEN_SECONDS = 3 * DAY
# How many of a user's latest calls of MarkSeen are read.
MOST_SEEN_ROWS = 500


class SeenMarks(NamedTuple):
    """The marks of one call of MarkSeen."""

    user_id: str
    # When the call was made, which also tells the user's calls apart.
    micros: int
    # Each post's code, as 4 little-endian bytes.
    posts: bytes


@dataclass(frozen=True, slots=True)
class StoredFeed:
    # The newest entries below the key that was asked for, in no order.
    entries: list[int]
    # None without a lease that its reader may trust.
    lease_id: int | None
    checkpoint: bytes | None


class Delivered(NamedTuple):
    # By shard: the position in the post log up to which fan-out has delivered every post.
    positions: dict[int, int]
    # The version for the next write: above every shard's, and at least the read's microsecond.
    next_version: int
    # By shard: the id of the log's event at that position, or 0 if it is unknown.
    event_ids: dict[int, int]

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], now: float) -> "Delivered":
        return cls(
            {shard: position for shard, position, _, _ in rows},
            max([int(now * 1e6), *(version + 1 for _, _, version, _ in rows)]),
            {shard: event_id or 0 for shard, _, _, event_id in rows},
        )

    def is_from_another_log(self, shard: int, event_ids: Mapping[int, int]) -> bool:
        """`event_ids` has the ids of some of the current log's events, by position."""
        own = self.event_ids[shard]
        return bool(own) and event_ids.get(self.positions[shard], own) != own


class FeedStore(Protocol):
    """A write is seen by every read that begins after it returns. Failures raise `Unavailable`."""

    async def read_feeds(self, wanted: Sequence[tuple[str, int]], limit: int) -> list[StoredFeed]:
        """For each user and key: the lease, the checkpoint and up to `limit` entries below it."""

    async def write_lease(self, user_id: str, lease_id: int) -> None: ...

    async def write_checkpoint(self, user_id: str, checkpoint: bytes) -> None: ...

    async def lease_holders(self, user_ids: Sequence[str]) -> set[str]: ...

    async def add_entries(self, users_and_keys: Sequence[tuple[str, int]]) -> None: ...

    async def add_pull_markers(self, sources: Sequence[str]) -> None: ...

    async def pull_markers(self, sources: Sequence[str] | None = None) -> set[str]:
        """The sources that have a pull marker: among `sources`, or among all if that is None."""

    async def delivered(self) -> Delivered: ...

    async def set_delivered(
        self, shards: Sequence[int], position: int, version: int, event_id: int = 0
    ) -> None:
        """The highest version wins, so a worker that has stalled can't undo its successor's."""

    async def add_seen(self, marks: Sequence[SeenMarks]) -> None: ...

    async def read_seen(self, user_ids: Sequence[str]) -> list[bytes]:
        """For each user, the joined `posts` of their latest marks that haven't expired."""

    async def erase_seen(self, user_ids: Sequence[str]) -> None: ...

    async def sweep(self) -> bool:
        """Drops some expired rows, and tells whether there may be more."""
