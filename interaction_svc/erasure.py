"""Erases what is under a deleted post or comment, and what a deleted user did."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection

from circulo.internal.post.v1.post_pb2 import PostEvent
from circulo_core.clients.loaders import BATCH_POSTS, PostLoader
from circulo_core.domain.sources import comment_ref, is_post, is_user, post_ref, source_id
from circulo_core.events.erasure import drop_mentions, erasure_work, within
from circulo_core.storage.database import Database, Work
from interaction_svc import store, threads
from interaction_svc.effects import Effects, NewEffects
from interaction_svc.store import StoredComment, counts
from interaction_svc.tables import tombstones


class DeletedPosts:
    """Gives each deleted post a tombstone. The posts of deleted communities come this way too."""

    def __init__(self, database: Database, posts: PostLoader) -> None:
        self._database = database
        self._posts = posts

    async def digest(self, events: Sequence[PostEvent]) -> Work:
        return partial(tombstones.add, names=[post_ref(e.post_id) for e in events if e.post_id])

    async def rescan(self, after: str, size: int) -> tuple[Work, str | None]:
        refs = await self._database.read(counts.posts_after, after, min(size, BATCH_POSTS))
        posts = await self._posts.load([source_id(ref) for ref in refs])
        deleted = [post_ref(post_id) for post_id, post in posts.items() if post is None]
        return partial(tombstones.add, names=deleted), refs[-1] if refs else None


def erase(new_effects: NewEffects, connection: Connection, name: str, limit: int) -> int:
    if is_user(name):
        room = limit - _reactions_by(connection, new_effects(), source_id(name), limit)
        room -= _comments_by(connection, new_effects(), source_id(name), room)
        return limit - room + _unmention(connection, new_effects(), name, room)
    reactions, effects = store.some_reactions(connection, limit, ref=name), new_effects()
    store.delete_reactions(connection, [row[:2] for row in reactions])
    counts.delete_kinds(connection, {(name, row.kind) for row in reactions})
    effects.stale_user_ids.update(row.user_id for row in reactions)
    work = len(reactions)
    if is_post(name):
        work += _comments_under(connection, effects, name, limit - work)
    effects.save(connection)
    return work


def _reactions_by(connection: Connection, effects: Effects, user_id: str, limit: int) -> int:
    rows = store.some_reactions(connection, limit, user_id=user_id)
    store.delete_reactions(connection, [row[:2] for row in rows])
    for row in rows:
        if row.kind:
            effects.count_reaction(row, -1)
    effects.save(connection)
    return len(rows)


def _comments_by(connection: Connection, effects: Effects, user_id: str, limit: int) -> int:
    def work_of_row(row: Any) -> int:
        _, size, depth, has_replies = row
        # A comment without replies takes two statements of its own, and can unlist every ancestor.
        return erasure_work(size) + (0 if has_replies else 10 + depth // 2)

    sizes = store.comment_sizes(connection, limit, author_id=user_id)
    rows, work = _load_within(connection, sizes, limit, work_of_row)
    pairs = [(row, row.deleted()._replace(author_id="")) for row in rows]
    threads.replace(connection, effects, pairs)
    return work


def _unmention(connection: Connection, effects: Effects, source: str, limit: int) -> int:
    sizes, pairs = store.mentioning_sizes(connection, limit, source_id(source)), []
    rows, work = _load_within(connection, sizes, limit, lambda row: erasure_work(row[1]))
    for row in rows:
        comment = row.message()
        drop_mentions(comment, [source])
        pairs.append((row, row._replace(body=comment.SerializeToString())))
    threads.replace(connection, effects, pairs)
    return work


def _comments_under(connection: Connection, effects: Effects, ref: str, limit: int) -> int:
    """Blanks a deleted post's comments. Each keeps its id, which can't be used again, and its
    author, whose delete must stay idempotent.
    """
    sizes = store.comment_sizes(connection, limit, post_id=source_id(ref))
    rows, work = _load_within(connection, sizes, limit, lambda row: erasure_work(row[1]))
    left = [StoredComment(row.comment_id, author_id=row.author_id) for row in rows]
    store.replace_comments(connection, rows, left)
    effects.stale_user_ids.update(row.author_id for row in rows)
    refs = [comment_ref(row.comment_id) for row in rows]
    tombstones.add(connection, refs)
    counts.delete(connection, [ref, *refs])
    return work


def _load_within(
    connection: Connection, sizes: Sequence[Any], limit: int, work_of_row: Callable[[Any], int]
) -> tuple[list[StoredComment], int]:
    some, work = within(limit, sizes, work_of_row)
    return list(store.get_comments(connection, [row[0] for row in some]).values()), work
