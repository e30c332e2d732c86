"""Tells who has commented on a post, so that each person counts once among its participants."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, select

from circulo_core.sql import ID
from circulo_core.storage import sql
from circulo_core.storage.prepared import Prepared, Query, together
from interaction_svc.tables import comments

# A post's id, and the id of a user who isn't its author.
Pair = tuple[str, str]
# Holds the pairs with any comment, even a deleted one, and says whether the user counts now.
IsCounted = dict[Pair, bool]

_pairs = sql.rows("pairs", post_id=ID, author_id=ID)
_theirs = select(comments.c.depth).where(
    comments.c.post_id == _pairs.c.post_id, comments.c.author_id == _pairs.c.author_id
)
# A deleted comment has no fingerprint. The index has both columns, so no comment is passed over.
_counting = _theirs.where(comments.c.removed_by == 0, comments.c.fingerprint > b"")
# PostgreSQL may answer EXISTS by hashing the whole table, but runs these once for each pair.
_COMMENTERS = Prepared(
    select(_pairs, *(each.limit(1).scalar_subquery().is_not(None) for each in (_theirs, _counting)))
)


def query(pairs: Collection[Pair]) -> Query | None:
    """Selects the rows for `by_pair`."""
    return (_COMMENTERS, {"pairs": list(pairs)}) if pairs else None


def by_pair(rows: Iterable[Any]) -> IsCounted:
    return {(post, user): bool(counts) for post, user, has_any, counts in rows if has_any}


def counted(connection: Connection, pairs: Collection[Pair]) -> set[Pair]:
    (rows,) = together(connection, query(pairs))
    return {pair for pair, is_counted in by_pair(rows).items() if is_counted}
