"""Ids for the log's events, and for the last event read of the graph's log."""

from circulo_core.alembic.shared_tables import add_event_ids, add_place_event_id

revision = "0004"
down_revision = "0003"
# Older servers would append events without ids, which readers would take for a replaced log.
incompatible = True


def upgrade() -> None:
    add_event_ids("post_log")
    add_place_event_id("post_places")
