"""Tells who has commented on a post, so that each person counts once among its participants."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, func, select

from circulo_core.sql import ID
from circulo_core.storage import sql
from circulo_core.storage.prepared import Prepared, Query, together
from interaction_svc.tables import comments

# A post's id and a user's id.
Pair = tuple[str, str]
# Holds the pairs with any comment, even a deleted one, and says whether the user counts now.
IsCounted = dict[Pair, bool]

_pairs = sql.rows("pairs", post_id=ID, author_id=ID)
_theirs = select(comments.c.depth).where(
    comments.c.post_id == _pairs.c.post_id, comments.c.author_id == _pairs.c.author_id
)
# A comment has no `traits` if it is deleted, or is on its author's own post.
_counting = _theirs.where(func.length(comments.c.traits) > 0, comments.c.removed_by == 0)
# Unlike EXISTS, a subquery with a limit never becomes a join that reads the whole table.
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
