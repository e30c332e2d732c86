"""Ids for the log's events, and for the last event read of the post log."""

from circulo_core.alembic.shared_tables import add_event_ids, add_place_event_id

revision = "0002"
down_revision = "0001"
# Older servers would append events without ids, which readers would take for a replaced log.
incompatible = True


def upgrade() -> None:
    add_event_ids("interaction_log")
    add_place_event_id("interaction_places")
