"""Who may post in a community, and whether it is hidden."""

from alembic import op
from sqlalchemy import Boolean, Column, SmallInteger, text

revision = "0007"
down_revision = "0006"
# Older servers would show hidden communities.
incompatible = True


def upgrade() -> None:
    op.add_column("communities", Column("posting_role", SmallInteger, server_default=text("0")))
    op.add_column("communities", Column("is_hidden", Boolean, server_default=text("false")))
