"""The posts that each user has been shown."""

from alembic import op
from sqlalchemy import Column, LargeBinary

from circulo_core.sql import ID, INT64

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "feed_seen",
        Column("user_id", ID, primary_key=True),
        Column("micros", INT64, primary_key=True),
        Column("posts", LargeBinary, nullable=False),
        Column("expire_time", INT64, nullable=False, index=True),
        sqlite_with_rowid=False,
    )
