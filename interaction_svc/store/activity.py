"""Reads users' latest reactions and comments, from which the feed service learns affinities."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Select,
    Text,
    bindparam,
    cast,
    func,
    select,
)

from circulo.internal.interaction.v1.interaction_pb2 import Activity
from circulo_core.domain.engagement import LATEST_COMMENTS, LATEST_REACTIONS, Act, activity_of
from circulo_core.domain.sources import is_post, post_ref
from circulo_core.sql import ID
from circulo_core.storage import sql
from circulo_core.storage.prepared import Prepared, together
from interaction_svc.tables import comments, reactions

# `acted_refs` reads at most this many reactions, and as many comments.
_MOST_ACTED = 5_000

_users = sql.each("user_ids", ID)


def _latest(actor_id: Column[str], limit: str, *more: Column[str]) -> ColumnElement[list[Any]]:
    """Selects each act as one string of tab-separated values, as a list holds only one column."""
    micros, traits = actor_id.table.c["micros", "traits"]
    act = cast(micros, Text) + "\t" + sql.in_hex(traits)
    for column in more:
        act += "\t" + column
    theirs = select(act.label("value")).where(actor_id == _users.c.value, micros >= 0)
    return sql.list_of(theirs.order_by(micros.desc()).limit(bindparam(limit)).correlate(_users))


def _since(actor_id: Column[str], *columns: ColumnElement[Any]) -> Select[Any]:
    micros = actor_id.table.c.micros
    theirs = select(*columns).where(actor_id == bindparam("user_id"), micros >= bindparam("since"))
    return theirs.order_by(micros.desc()).limit(bindparam("limit"))


_LATEST = Prepared(
    select(
        _users.c.value,
        # The kind comes last, because it alone may hold a tab.
        _latest(reactions.c.user_id, "reactions", reactions.c.ref, reactions.c.kind),
        _latest(comments.c.author_id, "comments", comments.c.post_id),
    )
)
_REACTED = Prepared(_since(reactions.c.user_id, reactions.c.ref))
_COMMENTED = Prepared(
    _since(comments.c.author_id, comments.c.post_id, func.length(comments.c.traits))
)


def read(
    connection: Connection, user_ids: Sequence[str], negative_kinds: Collection[str]
) -> list[Activity]:
    rows = _LATEST(
        connection, user_ids=list(user_ids), reactions=LATEST_REACTIONS, comments=LATEST_COMMENTS
    )
    found = {
        user_id: activity_of(_reactions(reacted), _comments(commented), negative_kinds)
        for user_id, reacted, commented in rows
    }
    return [found[user_id] for user_id in user_ids]


def acted_refs(connection: Connection, user_id: str, since: int) -> list[str]:
    """The refs of the posts that the user has reacted to or commented on since a time."""
    wanted = {"user_id": user_id, "since": max(since, 0), "limit": _MOST_ACTED}
    reacted, commented = together(connection, (_REACTED, wanted), (_COMMENTED, wanted))
    refs = {ref for (ref,) in reacted if is_post(ref)}
    return [*refs, *{post_ref(post_id) for post_id, size in commented if size}]


def _reactions(acts: list[str]) -> list[Act]:
    values = (act.split("\t", 3) for act in acts)
    return [(int(micros), bytes.fromhex(hex_), ref, kind) for micros, hex_, ref, kind in values]


def _comments(acts: list[str]) -> list[Act]:
    values = (act.split("\t") for act in acts)
    return [(int(at), bytes.fromhex(hex_), hex_ and post_ref(id_), "") for at, hex_, id_ in values]
