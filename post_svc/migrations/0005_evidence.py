"""Copies of what was reported, resolutions that close many reports, and times apart from stamps."""

from alembic import op
from sqlalchemy import Boolean, Column, LargeBinary, SmallInteger, text

from circulo_core.sql import ID, INT64, ROW_KEY

revision = "0005"
down_revision = "0004"
# Older servers would erase a user and leave the copies of their reported posts.
incompatible = True


def upgrade() -> None:
    for table in ("moderation_reports", "moderation_removals"):
        op.add_column(
            table, Column("create_micros", INT64, nullable=False, server_default=text("0"))
        )
        op.execute(f"UPDATE {table} SET create_micros = position")
    op.add_column("moderation_reports", Column("evidence_id", ID))
    op.add_column("moderation_reports", Column("close_time", INT64))
    has_evidence = text("evidence_id IS NOT NULL")
    for name in ("evidence_id", "close_time"):
        op.create_index(
            f"moderation_reports_{name}",
            "moderation_reports",
            [name],
            sqlite_where=has_evidence,
            postgresql_where=has_evidence,
        )
    op.create_table(
        "moderation_evidence",
        Column("evidence_id", ID, primary_key=True),
        Column("author_id", ID, nullable=False, index=True),
        Column("is_post", Boolean, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "moderation_evidence_mentions",
        Column("user_id", ID, primary_key=True),
        Column("evidence_id", ID, primary_key=True, index=True),
    )
    op.create_table(
        "moderation_closings",
        Column("position", ROW_KEY, primary_key=True, autoincrement=False),
        Column("ref", ID, nullable=False),
        Column("state", SmallInteger, nullable=False),
    )
