"""Posts, their timelines and the log."""

from alembic import op
from sqlalchemy import Column, LargeBinary

from circulo_core.sql import ID, INT64, ROW_KEY

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "post_ids",
        Column("key", ROW_KEY, primary_key=True, autoincrement=False),
        Column("post_id", ID, nullable=False, unique=True),
        Column("author_id", ID, nullable=False),
        Column("fingerprint", LargeBinary),
    )
    op.create_table(
        "post_bodies",
        Column("key", ROW_KEY, primary_key=True, autoincrement=False),
        Column("position", INT64, nullable=False),
        Column("body", LargeBinary, nullable=False),
        postgresql_partition_by="RANGE (key)",
    )
    op.create_table(
        "post_timelines",
        Column("timeline", ID, primary_key=True),
        Column("key", INT64, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "post_heads",
        Column("timeline", ID, primary_key=True),
        Column("key", INT64, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "post_log",
        Column("position", ROW_KEY, primary_key=True, autoincrement=False),
        Column("append_time", INT64, nullable=False),
        Column("event", LargeBinary, nullable=False),
    )
    head = op.create_table(
        "post_log_head",
        Column("position", INT64, nullable=False),
        Column("high_key", INT64, nullable=False),
        Column("epoch", INT64, nullable=False),
    )
    op.bulk_insert(head, [{"position": 0, "high_key": 0, "epoch": 0}])
