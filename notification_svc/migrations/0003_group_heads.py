"""Acts can be marked as undone, and lists scan only the newest act of each group."""

from alembic import op
from sqlalchemy import Column, text

from circulo_core.sql import INT64

revision = "0003"
down_revision = "0002"
# Older servers would add acts that no list finds.
incompatible = True

_ACTS = "notification_acts"
_FOR_EVER = 2**63 - 1
_REACTIONS_AND_FOLLOWS = "kind IN (1, 5)"


def upgrade() -> None:
    for name in ("inbox_position", "listed_until"):
        op.add_column(_ACTS, Column(name, INT64, nullable=False, server_default=text("0")))
    op.execute(
        f"UPDATE {_ACTS} SET inbox_position = position, "
        f"listed_until = CASE WHEN {_REACTIONS_AND_FOLLOWS} THEN 0 ELSE {_FOR_EVER} END"
    )
    op.execute(
        f"UPDATE {_ACTS} SET listed_until = {_FOR_EVER} WHERE position IN ("
        f"SELECT max(position) FROM {_ACTS} WHERE {_REACTIONS_AND_FOLLOWS} "
        "GROUP BY user_id, ref, kind)"
    )
    for name, columns in {
        "group": ["user_id", "ref", "kind", "inbox_position"],
        "listed": ["user_id", "listed_until", "inbox_position"],
        "age": ["millis"],
    }.items():
        op.create_index(f"{_ACTS}_{name}", _ACTS, columns)
