from pathlib import Path

from sqlalchemy import Column, Integer, LargeBinary, MetaData, Table, text

from circulo_core.sql import ID, INT64
from circulo_core.storage.schema import Schema

metadata = MetaData()
SCHEMA = Schema("feedstore", metadata, Path(__file__).with_name("migrations"))

leases = Table(
    "feed_leases",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("lease_id", INT64, nullable=False),
    Column("expire_time", INT64, nullable=False, index=True),
)

checkpoints = Table(
    "feed_covers",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("cover", LargeBinary, nullable=False),
    Column("expire_time", INT64, nullable=False, index=True),
)

entries = Table(
    "feed_entries",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("key", INT64, primary_key=True),
    Column("expire_time", INT64, nullable=False, index=True),
)

pull_markers = Table(
    "feed_marks",
    metadata,
    Column("source", ID, primary_key=True),
    Column("expire_time", INT64, nullable=False, index=True),
)

delivered = Table(
    "feed_delivered",
    metadata,
    Column("shard", Integer, primary_key=True, autoincrement=False),
    Column("position", INT64, nullable=False),
    Column("version", INT64, nullable=False),
    Column("event_id", INT64, nullable=False, server_default=text("0")),
)

seen = Table(
    "feed_seen",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("micros", INT64, primary_key=True),
    Column("posts", LargeBinary, nullable=False),
    Column("expire_time", INT64, nullable=False, index=True),
)
