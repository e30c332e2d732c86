"""Reads counts and users' own reactions, for many queries in one round trip."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from circulo.internal.interaction.v1.interaction_pb2 import Tallies, TallyQuery
from circulo_core.storage.prepared import together
from interaction_svc import store
from interaction_svc.store import activity, counts


def read(
    connection: Connection, queries: Sequence[TallyQuery], negative_kinds: Collection[str]
) -> list[Tallies]:
    asked = [(query.counted_refs[:], query.user_id, query.reacted_refs[:]) for query in queries]
    refs = set().union(*(counted for counted, _, _ in asked))
    keys = {(user_id, ref) for _, user_id, reacted in asked for ref in reacted}
    count_rows, reaction_rows = together(
        connection, counts.query(refs, negative_kinds), store.reactions_query(keys)
    )
    found = {row[0]: row[1:] for row in count_rows}
    kinds = {(row.user_id, row.ref): row.kind for row in reaction_rows}
    answers = [
        Tallies(
            counts=[number for ref in counted for number in found.get(ref, counts.NONE)],
            own_kinds=[kinds.get((user_id, ref), "") for ref in reacted],
        )
        for counted, user_id, reacted in asked
    ]
    for query, answer in zip(queries, answers, strict=True):
        if query.HasField("acted_since_micros"):
            since = query.acted_since_micros
            answer.acted_refs.extend(activity.acted_refs(connection, query.user_id, since))
    return answers
