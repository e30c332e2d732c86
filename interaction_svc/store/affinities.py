"""Learns what a user likes from their latest reactions and comments."""

import struct
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, Subquery, Text, cast, func, select, union_all

from circulo.internal.interaction.v1.interaction_pb2 import Affinities
from circulo.post.v1.post_pb2 import Post
from circulo_core.domain.content_features import ContentFeatures, Topic, author_feature
from circulo_core.runtime.clock import DAY
from circulo_core.sql import INT64
from circulo_core.storage import sql
from interaction_svc.tables import comments, reactions

_HALF_LIFE = 14 * DAY
# For each kind of act: the actor's column, how many of the latest acts count, and an act's weight.
_REACTIONS, _COMMENTS = (reactions.c.user_id, 200, 1), (comments.c.author_id, 100, 2)


def acts(user_id: ColumnElement[str]) -> Select[Any]:
    """Selects the user's latest acts. Each is one string, "weight micros features", because a
    lateral query can give only one column on both engines.
    """
    parts = []
    for actor_id, count, weight in (_REACTIONS, _COMMENTS):
        micros, traits = actor_id.table.c["micros", "traits"]
        act = f"{weight} " + cast(micros, Text) + " " + sql.in_hex(traits)
        parts.append(select(_latest(act, user_id, actor_id, count)))
    return select(union_all(*parts).subquery())


def fingerprint(user_id: ColumnElement[str]) -> ColumnElement[int]:
    """Selects a sum that changes with the user's latest acts, and is far cheaper to read. Undoing
    a reaction changes its time, but deleting a comment changes only its `traits` column.
    """
    of_reactions, of_comments = (
        select(cast(func.coalesce(func.sum(latest.c.value), 0), INT64)).scalar_subquery()
        for latest in (
            _latest(reactions.c.micros + 1, user_id, *_REACTIONS[:2]),
            _latest(comments.c.micros + func.length(comments.c.traits), user_id, *_COMMENTS[:2]),
        )
    )
    return of_reactions + of_comments


def _latest(
    value: ColumnElement[Any], user_id: ColumnElement[str], actor_id: Column[str], count: int
) -> Subquery:
    micros = actor_id.table.c.micros
    theirs = select(value.label("value")).where(actor_id == user_id, micros >= 0)
    return theirs.order_by(micros.desc()).limit(count).correlate(user_id.table).subquery()


def packed_features(actor_id: str, author_id: str, post: Post | None = None) -> bytes:
    """Packs the content features that an act teaches. An act on one's own content teaches none."""
    if actor_id == author_id:
        return b""
    author, topic = ContentFeatures.of(post) if post else (author_feature(author_id), Topic((), ()))
    features = [author, *topic.tags, *topic.media]
    return struct.pack(f"<{len(features)}I", *features)


def learn(latest_acts: Iterable[str], now: float) -> Affinities:
    weights, total = defaultdict[int, float](float), 0.0
    for act in latest_acts:
        full_weight, micros, features = act.split(" ")
        weight = int(full_weight) * 0.5 ** (max(now - int(micros) / 1e6, 0) / _HALF_LIFE)
        total += weight if features else 0
        for (feature,) in struct.iter_unpack("<I", bytes.fromhex(features)):
            weights[feature] += weight
    return Affinities(features=weights, weights=weights.values(), total=total)
