"""The SQL of the index, in FTS5 or PostgreSQL's text search. Matches come highest key first."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, column, func, select, table, text

from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.sources import is_community
from circulo_core.sql import INT64
from circulo_core.storage import bulk, sql
from search_svc.tables import names

# PostgreSQL's index gives matches unordered, so a common term is first sought in the newest rows.
RECENT_ROWS = 5_000
_RECENT_BYTES = 4_000_000

_BY_KEY = select(names.c.key, names.c.source).where(sql.one_of(names.c.key, "keys"))
_BY_SOURCE = select(names.c.source, names.c.key).where(sql.one_of(names.c.source, "sources"))
_add_names, _delete_names = bulk.insert(names), bulk.delete(names)


class Document(NamedTuple):
    key: int
    # The checksums of the terms, separated by spaces.
    terms: str


class Match(NamedTuple):
    """The rows that have all of `terms` and none of `without`."""

    terms: Sequence[str]
    without: Sequence[str] = ()
    # Few rows can have the terms, so it doesn't pay to look among the newest first.
    is_rare: bool = False


class Index:
    def __init__(self, name: str) -> None:
        self._table = table(name, column("rowid", INT64), column("terms"))
        self._key = self._table.c.rowid
        self._is_named = sql.one_of(self._key, "keys")
        self._delete = text(f"DELETE FROM {name} WHERE rowid = :key")
        self._insert = text(f"INSERT INTO {name} (rowid, terms) VALUES (:key, :terms)")
        self._insert_vectors = text(
            f"INSERT INTO {name} SELECT key, CAST(terms AS tsvector) "
            "FROM unnest(CAST(:keys AS bigint[]), CAST(:terms AS text[])) AS given (key, terms)"
        )
        self._match = text(
            f"SELECT rowid FROM {name} WHERE {name} MATCH :terms AND rowid < :before "
            "ORDER BY rowid DESC LIMIT :limit"
        )
        # The subquery parses the terms once, and not for each row.
        has_terms = "terms @@ (SELECT CAST(CAST(:terms AS text) AS tsquery))"
        # A row's size is known without reading it, and CASE keeps the rows past the limit unread.
        self._match_recent = text(
            "SELECT rowid FROM (SELECT *, sum(pg_column_size(terms)) "
            "OVER (ORDER BY rowid DESC ROWS UNBOUNDED PRECEDING) AS bytes "
            f"FROM {name} WHERE rowid < :before ORDER BY rowid DESC LIMIT :recent) AS recent "
            f"WHERE CASE WHEN bytes <= {_RECENT_BYTES} THEN {has_terms} END "
            "ORDER BY rowid DESC LIMIT :limit"
        )
        # Each `+ 0` keeps the planner from walking the whole table in the order of its keys.
        self._match_all = text(
            f"SELECT rowid FROM {name} WHERE {has_terms} "
            "AND rowid + 0 < :before ORDER BY rowid + 0 DESC LIMIT :limit"
        )

    def find(self, connection: Connection, match: Match, before: int, limit: int) -> Sequence[int]:
        if not match.terms:
            return []
        bounds = {"before": before, "limit": limit}
        if connection.dialect.name == "sqlite":
            terms = " NOT ".join([f"({' '.join(match.terms)})", *match.without])
            return connection.scalars(self._match, {"terms": terms, **bounds}).all()
        query = {"terms": " & !".join([" & ".join(match.terms), *match.without]), **bounds}
        if not match.is_rare:
            keys = connection.scalars(self._match_recent, {"recent": RECENT_ROWS, **query}).all()
            if len(keys) == limit:
                return keys
        return connection.scalars(self._match_all, query).all()

    def keys_before(self, connection: Connection, before: int, limit: int) -> Sequence[int]:
        query = select(self._key).where(self._key < before).order_by(self._key.desc())
        return connection.scalars(query.limit(limit)).all()

    def sizes(self, connection: Connection, keys: Collection[int]) -> dict[int, int]:
        """Returns the size in bytes of each row that exists, by key."""
        size = func.length if connection.dialect.name == "sqlite" else func.pg_column_size
        query = select(self._key, size(self._table.c.terms)).where(self._is_named)
        return dict(connection.execute(query, {"keys": list(keys)}).all())

    def replace(
        self, connection: Connection, old_keys: Iterable[int], documents: Iterable[Document]
    ) -> None:
        terms = dict(sorted(documents))
        if not (keys := sorted({*old_keys, *terms})):
            return
        if connection.dialect.name != "sqlite":
            connection.execute(self._table.delete().where(self._is_named), {"keys": keys})
            connection.execute(self._insert_vectors, {"keys": [*terms], "terms": [*terms.values()]})
            return
        # FTS5 leaves its merging to the commit, off the event loop, only after single-row deletes.
        connection.execute(self._delete, [{"key": key} for key in keys])
        if terms:
            connection.execute(self._insert, [{"key": k, "terms": t} for k, t in terms.items()])


POSTS, USERS, COMMUNITIES = map(Index, ("search_posts", "search_users", "search_communities"))


def find_names(
    connection: Connection,
    index: Index,
    parts: Sequence[Match],
    first_part: int,
    before: int,
    limit: int,
) -> list[tuple[int, int, str]]:
    """Returns (part, key, source) for the next rows, going through each part's matches in turn."""
    found: list[tuple[int, int]] = []
    for part in range(first_part, len(parts)):
        if room := limit - len(found):
            found += [(part, key) for key in index.find(connection, parts[part], before, room)]
        before = ABOVE_ALL
    sources = dict(connection.execute(_BY_KEY, {"keys": [key for _, key in found]}).all())
    return [(part, key, sources.get(key, "")) for part, key in found]


def sources_after(connection: Connection, item: str, limit: int) -> Sequence[str]:
    query = select(names.c.source).where(names.c.source > item).order_by(names.c.source)
    return connection.scalars(query.limit(limit)).all()


def name_sizes(connection: Connection, items: Collection[str]) -> dict[str, int]:
    keys = _keys_of(connection, items)
    sizes = USERS.sizes(connection, keys.values()) | COMMUNITIES.sizes(connection, keys.values())
    return {source: sizes.get(key, 0) for source, key in keys.items()}


def replace_names(connection: Connection, documents: Mapping[str, Document | None]) -> None:
    old = _keys_of(connection, documents)
    new = {source: document for source, document in documents.items() if document}
    _delete_names(connection, [(source,) for source in old])
    _add_names(connection, [(source, document.key) for source, document in new.items()])
    for index, of_communities in ((USERS, False), (COMMUNITIES, True)):
        index.replace(
            connection,
            [key for source, key in old.items() if is_community(source) == of_communities],
            [each for source, each in new.items() if is_community(source) == of_communities],
        )


def _keys_of(connection: Connection, sources: Collection[str]) -> dict[str, int]:
    return dict(connection.execute(_BY_SOURCE, {"sources": list(sources)}).all())
