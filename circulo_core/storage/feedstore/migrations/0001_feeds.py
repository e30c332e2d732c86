"""Leases, covers, entries, marks and `delivered`."""

from alembic import op
from sqlalchemy import Column, Integer, LargeBinary

from circulo_core.sql import ID, INT64

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "feed_leases",
        Column("user_id", ID, primary_key=True),
        Column("lease_id", INT64, nullable=False),
        Column("expire_time", INT64, nullable=False, index=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "feed_covers",
        Column("user_id", ID, primary_key=True),
        Column("cover", LargeBinary, nullable=False),
        Column("expire_time", INT64, nullable=False, index=True),
    )
    op.create_table(
        "feed_entries",
        Column("user_id", ID, primary_key=True),
        Column("key", INT64, primary_key=True),
        Column("expire_time", INT64, nullable=False, index=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "feed_marks",
        Column("source", ID, primary_key=True),
        Column("expire_time", INT64, nullable=False, index=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "feed_delivered",
        Column("shard", Integer, primary_key=True, autoincrement=False),
        Column("position", INT64, nullable=False),
        Column("version", INT64, nullable=False),
    )
