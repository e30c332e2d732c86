"""The policy, with its defaults."""

from alembic import op
from sqlalchemy import Boolean, Column

from circulo_core.sql import INT64

revision = "0001"
down_revision = None


def upgrade() -> None:
    policy = op.create_table(
        "fanout_policy",
        Column("push_threshold", INT64, nullable=False),
        Column("paused", Boolean, nullable=False),
    )
    op.bulk_insert(policy, [{"push_threshold": 15_000, "paused": False}])
