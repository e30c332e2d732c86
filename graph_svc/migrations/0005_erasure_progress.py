"""How far each service has erased, from which USER_ERASED is logged."""

from alembic import op
from sqlalchemy import Column

from circulo_core.sql import ID, INT64

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "erasure_progress",
        Column("service", ID, primary_key=True),
        Column("position", INT64, nullable=False),
    )
    # Users who were deleted before there was an event stream get no event.
    op.execute(
        "INSERT INTO erasure_progress SELECT 'graph', coalesce(max(position), 0) FROM tombstones"
    )
