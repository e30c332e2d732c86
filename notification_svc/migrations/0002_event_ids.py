"""The id of the last event read of each log."""

from circulo_core.alembic.shared_tables import add_place_event_id

revision = "0002"
down_revision = "0001"
# Older servers would move a position and not its id, which would then look like a replaced log.
incompatible = True


def upgrade() -> None:
    add_place_event_id("notification_places")
