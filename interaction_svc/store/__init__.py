"""The SQL of reactions and comments."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select, tuple_

from circulo.interaction.v1.comment_pb2 import Comment
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo_core.sql import ID, INT64
from circulo_core.storage import bulk, sql
from circulo_core.storage.prepared import Prepared, Query
from interaction_svc.store.trees import has_listed_reply
from interaction_svc.tables import comments, mentions, reactions


class StoredReaction(NamedTuple):
    user_id: str
    ref: str
    kind: str = ""
    micros: int = -1
    traits: bytes = b""


class StoredComment(NamedTuple):
    comment_id: str
    post_id: str = ""
    parent_id: str = ""
    author_id: str = ""
    micros: int = 0
    depth: int = 0
    is_listed: bool = False
    removed_by: int = 0
    fingerprint: bytes = b""
    traits: bytes = b""
    body: bytes = b""

    @property
    def shows(self) -> bool:
        return bool(self.body) and not self.removed_by

    def message(self) -> Comment:
        return Comment.FromString(self.body)

    def deleted(self) -> "StoredComment":
        return self._replace(fingerprint=b"", traits=b"", body=b"")


_REACTIONS = Prepared(sql.with_keys(reactions, "user_id", "ref"))
_REACTIONS_BEFORE = Prepared(
    select(reactions)
    .where(
        reactions.c.ref == bindparam("ref"),
        reactions.c.micros >= 0,
        tuple_(*reactions.c["micros", "user_id"])
        < tuple_(bindparam("micros", type_=INT64), bindparam("last_id", type_=ID)),
    )
    .order_by(reactions.c.micros.desc(), reactions.c.user_id.desc())
    .limit(bindparam("limit"))
)
_COMMENTS = Prepared(select(comments).where(sql.one_of(comments.c.comment_id, "ids")))
_REPLIES_AFTER = Prepared(
    select(comments)
    .where(
        comments.c.post_id == bindparam("post_id"),
        comments.c.parent_id == bindparam("parent_id"),
        comments.c.is_listed,
        tuple_(*comments.c["micros", "comment_id"])
        > tuple_(bindparam("micros", type_=INT64), bindparam("last_id", type_=ID)),
    )
    .order_by(comments.c.micros, comments.c.comment_id)
    .limit(bindparam("limit"))
)
put_reactions = bulk.upsert(reactions, replacing=StoredReaction._fields[2:])
delete_reactions = bulk.delete(reactions)
_put_comments = bulk.upsert(comments, replacing=StoredComment._fields[1:])
_add_mentions, _delete_mentions = bulk.insert(mentions), bulk.delete(mentions)


def reactions_query(keys: Collection[tuple[str, str]]) -> Query | None:
    """Selects the stored reactions by (user id, ref), including those that were taken back."""
    return (_REACTIONS, {"keys": list(keys)}) if keys else None


def get_reactions(
    connection: Connection, keys: Collection[tuple[str, str]]
) -> list[StoredReaction]:
    return [StoredReaction(*row) for row in _REACTIONS(connection, keys=list(keys))] if keys else []


def has_reaction(connection: Connection, user_id: str, ref: str) -> bool:
    """Tells whether the user has reacted, even if they have taken it back."""
    return bool(_REACTIONS(connection, keys=[(user_id, ref)]))


def comments_query(ids: Collection[str]) -> Query | None:
    return (_COMMENTS, {"ids": list(ids)}) if ids else None


def reactions_before(
    connection: Connection, ref: str, cursor: Cursor, limit: int
) -> list[StoredReaction]:
    parameters = {"ref": ref, "micros": cursor.position, "last_id": cursor.last_id, "limit": limit}
    return [StoredReaction(*row) for row in _REACTIONS_BEFORE(connection, **parameters)]


def get_comments(connection: Connection, ids: Collection[str]) -> dict[str, StoredComment]:
    found = _COMMENTS(connection, ids=list(ids)) if ids else ()
    return {row.comment_id: StoredComment(*row) for row in found}


def sizes_and_hidden_depths(
    connection: Connection, ids: Collection[str]
) -> dict[str, tuple[int, int]]:
    """Returns each stored comment's size in bytes, and its depth if unlisted or else 0."""
    query = select(
        comments.c.comment_id, comments.c.depth, comments.c.is_listed, func.length(comments.c.body)
    ).where(sql.one_of(comments.c.comment_id, "ids"))
    found = connection.execute(query, {"ids": list(ids)})
    return {id_: (size or 0, 0 if is_listed else depth) for id_, depth, is_listed, size in found}


def get_comment(connection: Connection, comment_id: str) -> StoredComment | None:
    return get_comments(connection, [comment_id]).get(comment_id)


def listed_after(
    connection: Connection, post_id: str, parent_id: str, cursor: Cursor, limit: int
) -> list[StoredComment]:
    parameters = {"post_id": post_id, "parent_id": parent_id, "limit": limit}
    parameters |= {"micros": cursor.position, "last_id": cursor.last_id}
    return [StoredComment(*row) for row in _REPLIES_AFTER(connection, **parameters)]


def replace_comments(
    connection: Connection, old: Sequence[StoredComment], new: Sequence[StoredComment]
) -> None:
    _put_comments(connection, new)
    before, after = _mentions(old), _mentions(new)
    _delete_mentions(connection, before - after)
    _add_mentions(connection, after - before)


def reactions_after(
    connection: Connection, user_id: str, last: StoredReaction, limit: int
) -> list[StoredReaction]:
    """Returns the user's reactions after `last`, or everyone's if `user_id` is empty."""
    key = reactions.c["user_id", "ref"]
    query = select(reactions).where(tuple_(*key) > last[:2]).order_by(*key).limit(limit)
    query = query.filter_by(user_id=user_id) if user_id else query
    return [StoredReaction(*row) for row in connection.execute(query)]


def comments_after(
    connection: Connection, user_id: str, last: StoredComment, limit: int
) -> list[StoredComment]:
    """Returns the user's comments after `last`, or everyone's if `user_id` is empty."""
    names = ("micros", "comment_id") if user_id else ("comment_id",)
    key, after = comments.c[names], tuple(getattr(last, name) for name in names)
    query = select(comments).where(tuple_(*key) > after).order_by(*key).limit(limit)
    query = query.filter_by(author_id=user_id) if user_id else query
    return [StoredComment(*row) for row in connection.execute(query)]


def some_reactions(connection: Connection, limit: int, **equal: str) -> list[StoredReaction]:
    query = select(reactions).filter_by(**equal).limit(limit)
    return [StoredReaction(*row) for row in connection.execute(query)]


def comment_sizes(
    connection: Connection, limit: int, **equal: str
) -> Sequence[Row[str, int, int, bool]]:
    """Returns some comments' id, size in bytes, depth, and whether each has a listed reply."""
    query = select(
        comments.c.comment_id,
        func.length(comments.c.body),
        comments.c.depth,
        has_listed_reply(comments),
    )
    return connection.execute(query.filter_by(**equal).limit(limit)).all()


def mentioning_sizes(connection: Connection, limit: int, user_id: str) -> Sequence[Row[str, int]]:
    """Returns the id and size in bytes of some comments that mention the user."""
    query = select(mentions.c.comment_id, func.length(comments.c.body)).join_from(
        mentions, comments, comments.c.comment_id == mentions.c.comment_id
    )
    return connection.execute(query.where(mentions.c.user_id == user_id).limit(limit)).all()


def _mentions(rows: Iterable[StoredComment]) -> set[tuple[str, str]]:
    return {(id_, row.comment_id) for row in rows for id_ in row.message().mentioned_user_ids}
