"""Reads counts, users' own reactions and their affinities, for many queries in one statement."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, Text, literal_column, select, true, union_all

from circulo.internal.interaction.v1.interaction_pb2 import Tallies, TallyQuery
from circulo_core.sql import ID, INT64
from circulo_core.storage import sql
from circulo_core.storage.database.prepared import Prepared
from interaction_svc.store import affinities
from interaction_svc.tables import counts, reactions

_COUNTS, _OWN, _ACTS = range(3)
_none, _zero = literal_column("''", ID), literal_column("0", INT64)


def _part(kind: int, query: Any, ref: Any, text: Any, *numbers: Any) -> Select[*tuple[Any, ...]]:
    return select(literal_column(str(kind)), query, ref, text, *numbers)


_asked = sql.rows("reacted", query=INT64, user_id=ID, refs=Text())
_actors = sql.rows("actors", query=INT64, user_id=ID, known=INT64)
_current = (
    select(_actors, affinities.fingerprint(_actors.c.user_id).label("fingerprint"))
    .cte("fingerprinted")
    .prefix_with("MATERIALIZED")
)
_acts = sql.lateral(affinities.acts(_current.c.user_id))
_TALLIES = Prepared(
    union_all(
        _part(_COUNTS, _zero, counts.c.ref, _none, counts.c.reactions, counts.c.comments).where(
            sql.one_of(counts.c.ref, "counted")
        ),
        _part(_OWN, _asked.c.query, *reactions.c["ref", "kind"], *counts.c["reactions", "comments"])
        .join_from(_asked, reactions, true())
        .outerjoin(counts, counts.c.ref == reactions.c.ref)
        .where(reactions.c.user_id == _asked.c.user_id, sql.among(reactions.c.ref, _asked.c.refs)),
        _part(_ACTS, _current.c.query, _none, _acts.c.value, _current.c.fingerprint, _zero)
        .outerjoin_from(_current, _acts, true())
        .where(_current.c.fingerprint != _current.c.known),
    )
)


def read(connection: Connection, queries: Sequence[TallyQuery], now: float) -> list[Tallies]:
    numbered, counted = list(enumerate(queries)), [query.counted_refs[:] for query in queries]
    rows = _TALLIES(
        connection,
        counted=list(set().union(*counted)),
        reacted=[(n, q.user_id, q.reacted_refs[:]) for n, q in numbered if q.reacted_refs],
        actors=[(n, q.user_id, q.known_fingerprint) for n, q in numbered if q.with_affinities],
    )
    results = [Tallies() for _ in queries]
    reaction_counts, comment_counts, acts = {}, {}, defaultdict[tuple[int, int], list[str]](list)
    for part, query, ref, text, first, second in rows:
        if part == _COUNTS:
            reaction_counts[ref], comment_counts[ref] = first, second
        elif part == _ACTS:
            acts[query, first].append(text)
        else:
            results[query].own.add(ref=ref, kind=text, reaction_count=first, comment_count=second)
    for result, refs in zip(results, counted, strict=True):
        if refs:
            result.reaction_counts.extend([reaction_counts.get(ref, 0) for ref in refs])
            result.comment_counts.extend([comment_counts.get(ref, 0) for ref in refs])
    for (query, fingerprint), its_acts in acts.items():
        results[query].affinities.CopyFrom(affinities.learn(filter(None, its_acts), now))
        results[query].affinities.fingerprint = fingerprint
    return results
