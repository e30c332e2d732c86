"""Counts: exact in each transaction while they are small, and gathered in batches once large."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, case, cast, func, select

from circulo_core.domain.engagement import Counts
from circulo_core.domain.sources import post_ref
from circulo_core.sql import INT64
from circulo_core.storage import bulk, sql
from circulo_core.storage.prepared import Prepared, Query
from interaction_svc.tables import counts, deltas, kind_counts

HOT = 5_000
NONE = Counts()

_negatives = select(cast(func.coalesce(func.sum(kind_counts.c.reactions), 0), INT64)).where(
    kind_counts.c.ref == counts.c.ref, sql.one_of(kind_counts.c.kind, "negative_kinds")
)
_COUNTS = Prepared(
    select(
        *counts.c["ref", "reactions", "comments"],
        case((counts.c.reactions > 0, _negatives.scalar_subquery()), else_=0),
        *counts.c["participants", "active_seconds"],
    ).where(sql.one_of(counts.c.ref, "refs"))
)
_ANY_DELTA = Prepared(select(deltas.c.ref).limit(1))
_put = bulk.upsert(counts, replacing=counts.c.keys()[1:])
_add_deltas, _delete = bulk.insert(deltas), bulk.delete(counts)
_raise_kinds = bulk.insert_or_add(kind_counts, "reactions")
_lower_kinds = bulk.take_from(kind_counts, "reactions")
delete_kinds = bulk.delete(kind_counts)

ByRef = Mapping[str, Counts]


def query(refs: Collection[str], negative_kinds: Collection[str]) -> Query | None:
    """Selects the rows for `by_ref`. Only a ref that has had a reaction or a comment has one."""
    return (_COUNTS, {"refs": [*refs], "negative_kinds": [*negative_kinds]}) if refs else None


def by_ref(rows: Iterable[Any]) -> ByRef:
    return {row[0]: Counts._make(row[1:]) for row in rows}


def read(connection: Connection, refs: Collection[str], negative_kinds: Collection[str]) -> ByRef:
    wanted = query(refs, negative_kinds)
    return by_ref(_COUNTS(connection, **wanted[1])) if wanted else {}


def add(connection: Connection, stored: ByRef, amounts: ByRef) -> ByRef:
    """Adds to the counts that are `stored`, and returns the counts that changed at once."""
    exact, batched = {}, {}
    for ref, amount in amounts.items():
        before = stored.get(ref, NONE)
        if max(before.reactions, before.comments) >= HOT:
            batched[ref] = amount
        # A count comes out negative only if its row is gone because its post is being erased.
        elif min((after := before.plus(amount)).stored()) >= 0:
            exact[ref] = after
    _put(connection, _rows(exact))
    _add_deltas(connection, _rows(batched))
    return exact


def add_kinds(connection: Connection, amounts: Mapping[tuple[str, str], int]) -> None:
    """Adds amounts by ref and kind. A kind is a user's own text, so it goes with its last use."""
    _raise_kinds(connection, [(*key, amount) for key, amount in amounts.items() if amount > 0])
    _lower_kinds(connection, [(*key, -amount) for key, amount in amounts.items() if amount < 0])


def has_deltas(connection: Connection) -> bool:
    return bool(_ANY_DELTA(connection))


def fold_deltas(connection: Connection, negative_kinds: Collection[str]) -> ByRef:
    """Adds in all deltas at once, so a count below `HOT` has none waiting and can't go negative.

    Returns the new counts.
    """
    summed = ("reactions", "comments", "participants")
    sums = (cast(func.sum(deltas.c[name]), INT64).label(name) for name in summed)
    latest = func.max(deltas.c.active_seconds).label("active_seconds")
    rows = connection.execute(select(deltas.c.ref, *sums, latest).group_by(deltas.c.ref))
    totals = {row.pop("ref"): Counts(**row) for row in map(dict, rows.mappings())}
    stored = read(connection, totals, ())
    _put(connection, _rows({ref: before.plus(totals[ref]) for ref, before in stored.items()}))
    connection.execute(deltas.delete())
    return read(connection, totals, negative_kinds)


def delete(connection: Connection, refs: Collection[str]) -> None:
    _delete(connection, [(ref,) for ref in refs])


def posts_after(connection: Connection, ref: str, limit: int) -> Sequence[str]:
    """Returns the next refs of posts with reactions or comments. Posts' refs sort after others."""
    later = select(counts.c.ref).where(counts.c.ref > max(ref, post_ref("")))
    return connection.scalars(later.order_by(counts.c.ref).limit(limit)).all()


def _rows(values: ByRef) -> list[tuple[str, int, int, int, int]]:
    return [(ref, *each.stored()) for ref, each in values.items()]
