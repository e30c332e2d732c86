"""The positions of the readers that the log keeps its events for."""

from circulo_core.alembic.shared_tables import create_log_readers

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    create_log_readers("post_log")
