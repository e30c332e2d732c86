"""The data of a user or community that only the back end writes."""

from alembic import op
from sqlalchemy import Column, LargeBinary

revision = "0006"
down_revision = "0005"
# Older servers would leave the new column behind when they erase a user.
incompatible = True


def upgrade() -> None:
    for table in ("users", "communities"):
        op.add_column(table, Column("service_custom", LargeBinary))
