"""Users, communities, the edges between them, tombstones and the log."""

from alembic import op
from sqlalchemy import Boolean, Column, LargeBinary, SmallInteger, Text, text

from circulo_core.sql import ID, INT64, ROW_KEY

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "users",
        Column("id", ID, primary_key=True),
        Column("display_name", Text),
        Column("avatar_url", Text),
        Column("is_private", Boolean),
        Column("custom", LargeBinary),
        Column("follower_count", INT64, nullable=False, server_default=text("0")),
        Column("following_count", INT64, nullable=False, server_default=text("0")),
        Column("subscriptions", INT64, nullable=False, server_default=text("0")),
        Column("fingerprint", LargeBinary),
        Column("is_deleted", Boolean, nullable=False, server_default=text("false")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "communities",
        Column("id", ID, primary_key=True),
        Column("display_name", Text),
        Column("description", Text),
        Column("avatar_url", Text),
        Column("is_closed", Boolean),
        Column("custom", LargeBinary),
        Column("member_count", INT64, nullable=False, server_default=text("0")),
        Column("fingerprint", LargeBinary),
        Column("is_deleted", Boolean, nullable=False, server_default=text("false")),
    )
    op.create_table(
        "edges",
        Column("from_id", ID, primary_key=True),
        Column("kind", SmallInteger, primary_key=True),
        Column("to_id", ID, primary_key=True),
        Column("state", SmallInteger, nullable=False),
        Column("role", SmallInteger, nullable=False),
        Column("since", INT64, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("edges_in", "edges", ["to_id", "kind", "state", "since", "from_id"])
    op.create_index("edges_out", "edges", ["from_id", "kind", "state", "since", "to_id"])
    is_staff = text("role > 1")
    op.create_index(
        "edges_staff",
        "edges",
        ["to_id", "role", "since"],
        sqlite_where=is_staff,
        postgresql_where=is_staff,
    )
    op.create_table(
        "tombstones",
        Column("source", ID, primary_key=True),
        Column("delete_time", INT64, nullable=False),
        Column("is_unlinked", Boolean, nullable=False, index=True),
    )
    op.create_table(
        "graph_log",
        Column("position", ROW_KEY, primary_key=True, autoincrement=False),
        Column("append_time", INT64, nullable=False),
        Column("event", LargeBinary, nullable=False),
    )
    head = op.create_table("graph_log_head", Column("position", INT64, nullable=False))
    op.bulk_insert(head, [{"position": 0}])
