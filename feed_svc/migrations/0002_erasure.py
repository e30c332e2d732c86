"""How far the erasure of seen marks has come."""

from alembic import op
from sqlalchemy import Column

from circulo_core.sql import INT64

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    table = op.create_table("feed_erasure", Column("position", INT64, nullable=False))
    op.bulk_insert(table, [{"position": 0}])
