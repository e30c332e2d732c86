"""The id of the log's event at each shard's `delivered`."""

from alembic import op
from sqlalchemy import Column, text

from circulo_core.sql import INT64

revision = "0002"
down_revision = "0001"
# Older servers would move `delivered` and not its event's id, which would then look wrong.
incompatible = True


def upgrade() -> None:
    op.add_column(
        "feed_delivered", Column("event_id", INT64, nullable=False, server_default=text("0"))
    )
