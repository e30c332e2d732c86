"""Ids for the log's events, and the key that page tokens are encrypted with."""

import secrets

from alembic import op
from sqlalchemy import Column, LargeBinary

from circulo_core.alembic.shared_tables import add_event_ids

revision = "0003"
down_revision = "0002"
# Older servers would append events without ids, which readers would take for a replaced log.
incompatible = True


def upgrade() -> None:
    add_event_ids("graph_log")
    page_key = op.create_table("graph_page_key", Column("key", LargeBinary, nullable=False))
    op.bulk_insert(page_key, [{"key": secrets.token_bytes(32)}])
