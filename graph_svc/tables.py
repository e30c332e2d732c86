from pathlib import Path

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

from circulo.internal.graph.v1.graph_pb2 import ReadLogResponse
from circulo_core.events.log import Log
from circulo_core.sql import ID, INT64
from circulo_core.storage.schema import Schema
from circulo_core.storage.stamps import Stamps

metadata = MetaData()
SCHEMA = Schema("graph", metadata, Path(__file__).with_name("migrations"))

log = Log(metadata, "graph_log", ReadLogResponse)
stamps = Stamps(metadata, "graph_stamps")

# A user whom an import only named has no fingerprint, and NULL in each field that nobody has set.
users = Table(
    "users",
    metadata,
    Column("id", ID, primary_key=True),
    Column("display_name", Text),
    Column("avatar_url", Text),
    Column("is_private", Boolean),
    Column("custom", LargeBinary),
    Column("follower_count", INT64, nullable=False, server_default=text("0")),
    Column("following_count", INT64, nullable=False, server_default=text("0")),
    Column("subscriptions", INT64, nullable=False, server_default=text("0")),
    Column("fingerprint", LargeBinary),
    Column("is_deleted", Boolean, nullable=False, server_default=text("false")),
    Column("is_suspended", Boolean, nullable=False, server_default=text("false")),
    Column("service_custom", LargeBinary),
)

# Only users can be suspended. `is_suspended` is here so that both tables are read by the same code.
communities = Table(
    "communities",
    metadata,
    Column("id", ID, primary_key=True),
    Column("display_name", Text),
    Column("description", Text),
    Column("avatar_url", Text),
    Column("is_closed", Boolean),
    Column("custom", LargeBinary),
    Column("member_count", INT64, nullable=False, server_default=text("0")),
    Column("fingerprint", LargeBinary),
    Column("is_deleted", Boolean, nullable=False, server_default=text("false")),
    Column("is_suspended", Boolean, nullable=False, server_default=text("false")),
    Column("service_custom", LargeBinary),
    Column("posting_role", SmallInteger, server_default=text("0")),
    Column("is_hidden", Boolean, server_default=text("false")),
)

# Follows, blocks, mutes and memberships. An ended edge stays, so that no import revives it.
edges = Table(
    "edges",
    metadata,
    Column("from_id", ID, primary_key=True),
    Column("kind", SmallInteger, primary_key=True),
    Column("to_id", ID, primary_key=True),
    Column("state", SmallInteger, nullable=False),
    Column("role", SmallInteger, nullable=False),
    # When the edge entered its state, in microseconds.
    Column("since", INT64, nullable=False),
    Index("edges_in", "to_id", "kind", "state", "since", "from_id"),
    Index("edges_out", "from_id", "kind", "state", "since", "to_id"),
    Index(
        "edges_staff",
        "to_id",
        "role",
        "since",
        sqlite_where=text("role > 1"),
        postgresql_where=text("role > 1"),
    ),
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("source", ID, primary_key=True),
    Column("delete_time", INT64, nullable=False),
    # Whether the source's edges have been erased, and taken out of others' counts.
    Column("is_unlinked", Boolean, nullable=False, index=True),
    Column("position", INT64, nullable=False, server_default=text("0"), index=True),
)

# The tombstone position up to which each service has erased. A service that has never run has no
# row, and no data. The graph's own row is the position up to which USER_ERASED has been logged.
erasure_progress = Table(
    "erasure_progress",
    metadata,
    Column("service", ID, primary_key=True),
    Column("position", INT64, nullable=False),
)

# Always one row.
page_key = Table("graph_page_key", metadata, Column("key", LargeBinary, nullable=False))
