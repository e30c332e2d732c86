"""The SQL of post ids and bodies."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    Connection,
    Row,
    bindparam,
    func,
    select,
)

from circulo.internal.post.v1.post_pb2 import StoredPost
from circulo.post.v1.post_pb2 import Post
from circulo_core import bulk, sql
from circulo_core.keys import first_key, last_key
from circulo_core.sources import community_posts_of, post_source
from post_svc import partitions, timelines
from post_svc.tables import bodies, post_ids


class Record(NamedTuple):
    """What is known of a post id. A deleted post has no fingerprint and no body."""

    key: int
    author_id: str
    fingerprint: bytes | None
    position: int
    body: bytes | None


# PostgreSQL skips partitions by the range, which it can't do by a list.
_BY_KEY = select(bodies).where(
    sql.one_of(bodies.c.key, "keys"), bodies.c.key.between(bindparam("first"), bindparam("last"))
)
_BY_ID = (
    select(*post_ids.c["post_id", "key", "author_id", "fingerprint"], *bodies.c["position", "body"])
    .outerjoin(bodies, bodies.c.key == post_ids.c.key)
    .where(sql.one_of(post_ids.c.post_id, "post_ids"))
)
_spans = sql.rows("spans", millis=sql.INT64, first=sql.INT64, last=sql.INT64)
_HIGHEST_KEYS = select(
    _spans.c.millis,
    select(func.max(post_ids.c.key))
    .where(post_ids.c.key.between(_spans.c.first, _spans.c.last))
    .scalar_subquery(),
)
_add_ids, _add_bodies = bulk.insert(post_ids), bulk.insert(bodies)


def records(connection: Connection, ids: Collection[str]) -> dict[str, Record]:
    found = connection.execute(_BY_ID, {"post_ids": list(ids)})
    return {post_id: Record(*record) for post_id, *record in found}


def load(connection: Connection, keys: Collection[int], ids: Collection[str]) -> list[StoredPost]:
    found: list[Row[Any] | Record] = []
    if keys:
        parameters = {"keys": list(keys), "first": min(keys), "last": max(keys)}
        found += connection.execute(_BY_KEY, parameters).all()
    if ids:
        found += records(connection, ids).values()
    return [StoredPost(key=r.key, position=r.position, body=r.body) for r in found if r.body]


def highest_keys(connection: Connection, millis: Collection[int]) -> dict[int, int]:
    """The highest key given out in each of these milliseconds, if any was."""
    if not millis:
        return {}
    spans = [(m, first_key(m), last_key(m)) for m in millis]
    return {m: key for m, key in connection.execute(_HIGHEST_KEYS, {"spans": spans}) if key}


def insert(connection: Connection, posts: Sequence[tuple[Post, Record]]) -> None:
    partitions.ensure(connection, (record.key for _, record in posts))
    _add_ids(connection, [(r.key, p.post_id, r.author_id, r.fingerprint) for p, r in posts])
    _add_bodies(connection, [(r.key, r.position, r.body) for _, r in posts])
    timelines.add(connection, [(name, r.key) for p, r in posts for name in _timelines_of(p)])


def replace_body(connection: Connection, key: int, position: int, post: Post) -> None:
    values = {"position": position, "body": post.SerializeToString()}
    connection.execute(bodies.update().where(bodies.c.key == key), values)


def delete(connection: Connection, key: int, post: Post) -> None:
    connection.execute(post_ids.update().where(post_ids.c.key == key), {"fingerprint": None})
    connection.execute(bodies.delete().where(bodies.c.key == key))
    timelines.remove(connection, _timelines_of(post), key)


def _timelines_of(post: Post) -> list[str]:
    source = post_source(post.author_id, post.community_id)
    return [source, community_posts_of(post.author_id)] if post.community_id else [source]
