"""The id of the last event read of each log, the queue, and the version of the folding."""

from alembic import op
from sqlalchemy import Column, Text

from circulo_core.alembic.shared_tables import add_place_event_id
from circulo_core.sql import ID, INT64

revision = "0002"
down_revision = "0001"
# Older servers would move a position and not its id, which would then look like a replaced log.
incompatible = True


def upgrade() -> None:
    add_place_event_id("search_places")
    op.create_table(
        "search_queue",
        Column("log", ID, primary_key=True),
        Column("item", ID, primary_key=True),
        Column("ticket", INT64, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "search_foldings",
        Column("log", ID, primary_key=True),
        Column("version", Text, nullable=False),
    )
    for name in ("search_posts", "search_users", "search_communities"):
        if op.get_bind().dialect.name == "sqlite":
            # Terms past this many bytes are merged on the event loop, and not at the commit.
            op.execute(f"INSERT INTO {name} ({name}, rank) VALUES ('hashsize', 32000000)")
        else:
            # The insert that fills this list must merge it all, and by default it holds 4 MB.
            op.execute(f"ALTER INDEX {name}_terms SET (gin_pending_list_limit = 128)")
