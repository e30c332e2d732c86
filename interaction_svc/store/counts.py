"""Counts: exact in each transaction while they are small, and gathered in batches once large."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, cast, func, select

from circulo_core.domain.sources import post_ref
from circulo_core.sql import INT64
from circulo_core.storage import bulk, sql
from circulo_core.storage.database.prepared import Prepared
from interaction_svc.tables import counts, deltas

HOT = 5_000

_COUNTS = Prepared(select(counts).where(sql.one_of(counts.c.ref, "refs")))
_put = bulk.upsert(counts, replacing=("reactions", "comments"))
_add_deltas, _add_to_counts = bulk.insert(deltas), bulk.add_to(counts, "reactions", "comments")
_delete = bulk.delete(counts)


class CountChanges:
    def __init__(self) -> None:
        self._amounts = defaultdict[str, list[int]](lambda: [0, 0])

    def add(self, ref: str, reactions: int = 0, comments: int = 0) -> None:
        self._amounts[ref][0] += reactions
        self._amounts[ref][1] += comments

    def save(self, connection: Connection) -> None:
        if not self._amounts:
            return
        found = _COUNTS(connection, refs=list(self._amounts))
        stored = {ref: numbers for ref, *numbers in found}
        exact, batched = [], []
        for ref, (reactions, comments) in self._amounts.items():
            before = stored.get(ref, (0, 0))
            after = before[0] + reactions, before[1] + comments
            if max(before) >= HOT:
                batched.append((ref, reactions, comments))
            # A count comes out negative only if its row is gone because its post is being erased.
            elif min(after) >= 0:
                exact.append((ref, *after))
        _put(connection, exact)
        _add_deltas(connection, batched)


def has_deltas(connection: Connection) -> bool:
    return connection.scalar(select(deltas.c.ref).limit(1)) is not None


def fold_deltas(connection: Connection) -> None:
    """Adds in all deltas at once, so a count below `HOT` has none waiting and can't go negative."""
    sums = (cast(func.sum(column), INT64) for column in deltas.c["reactions", "comments"])
    totals = connection.execute(select(deltas.c.ref, *sums).group_by(deltas.c.ref))
    _add_to_counts(connection, [tuple(row) for row in totals])
    connection.execute(deltas.delete())


def delete(connection: Connection, refs: Collection[str]) -> None:
    _delete(connection, [(ref,) for ref in refs])


def posts_after(connection: Connection, ref: str, limit: int) -> Sequence[str]:
    """Returns the next refs of posts with reactions or comments. Posts' refs sort after others."""
    later = select(counts.c.ref).where(counts.c.ref > max(ref, post_ref("")))
    return connection.scalars(later.order_by(counts.c.ref).limit(limit)).all()
