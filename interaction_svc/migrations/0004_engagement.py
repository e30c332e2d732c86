"""Who has engaged with each post and when, and the count of each kind of reaction."""

from alembic import op
from sqlalchemy import Column, Text, text

from circulo_core.sql import ID, INT64

revision = "0004"
down_revision = "0003"
# Older servers would store reactions and comments without keeping the new counts.
incompatible = True

# An act has `traits` unless it is on the actor's own post, was taken back or was deleted.
_REACTIONS = "FROM reactions r WHERE r.ref = c.ref AND r.kind <> '' AND length(r.traits) > 0"
_COMMENTS = "FROM comments k WHERE k.post_id = substr(c.ref, 3) AND length(k.traits) > 0"
_OF_POSTS = "UPDATE interaction_counts AS c SET {} WHERE substr(c.ref, 1, 2) = 'p:'"


def upgrade() -> None:
    for table in ("interaction_counts", "interaction_deltas"):
        for name in ("participants", "active_seconds"):
            op.add_column(table, Column(name, INT64, nullable=False, server_default=text("0")))
    op.create_index(
        "comments_on_by", "comments", ["post_id", "author_id", "removed_by", "fingerprint"]
    )
    op.create_table(
        "reaction_kind_counts",
        Column("ref", ID, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("reactions", INT64, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO reaction_kind_counts SELECT ref, kind, count(*) FROM reactions "
        "WHERE kind NOT IN ('', 'like') GROUP BY ref, kind"
    )
    # A migration can't know which kinds are negative, so only likes set the time.
    op.execute(
        _OF_POSTS.format(f"""
            participants = (SELECT count(*) {_REACTIONS})
                + (SELECT count(DISTINCT k.author_id) {_COMMENTS} AND k.removed_by = 0),
            active_seconds = (SELECT coalesce(max(micros), 0) / 1000000 FROM (
                SELECT max(r.micros) AS micros {_REACTIONS} AND r.kind = 'like'
                UNION ALL SELECT min(k.micros) {_COMMENTS} GROUP BY k.author_id) AS firsts)""")
    )
