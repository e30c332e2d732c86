"""Turns adaptive fan-out on for a new deployment. An existing one keeps its policy."""

from alembic import context, op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    if context.config.attributes["is_new"]:
        op.execute("UPDATE fanout_policy SET adaptive = true")
