"""The policy, with its defaults, and the replicas that are alive."""

from alembic import op
from sqlalchemy import Boolean, Column

from circulo_core.sql import ID, INT64

revision = "0001"
down_revision = None


def upgrade() -> None:
    policy = op.create_table(
        "fanout_policy",
        Column("push_threshold", INT64, nullable=False),
        Column("paused", Boolean, nullable=False),
    )
    op.bulk_insert(policy, [{"push_threshold": 15_000, "paused": False}])
    op.create_table(
        "fanout_workers",
        Column("id", ID, primary_key=True),
        Column("beat_time", INT64, nullable=False),
    )
