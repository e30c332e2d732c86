from pathlib import Path

from sqlalchemy import Column, LargeBinary, MetaData, Table

from circulo_core.log import Log
from circulo_core.schema import Schema
from circulo_core.sql import ID, INT64, ROW_KEY

metadata = MetaData()
SCHEMA = Schema("post", metadata, Path(__file__).with_name("migrations"))

log = Log(metadata, "post_log", "high_key", "epoch")

# Every id and key ever given out. A deleted post keeps its row, without the fingerprint.
post_ids = Table(
    "post_ids",
    metadata,
    Column("key", ROW_KEY, primary_key=True, autoincrement=False),
    Column("post_id", ID, nullable=False, unique=True),
    Column("author_id", ID, nullable=False),
    Column("fingerprint", LargeBinary),
)

bodies = Table(
    "post_bodies",
    metadata,
    Column("key", ROW_KEY, primary_key=True, autoincrement=False),
    Column("position", INT64, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

timelines = Table(
    "post_timelines",
    metadata,
    Column("timeline", ID, primary_key=True),
    Column("key", INT64, primary_key=True),
)

# The newest key of each timeline that has one.
heads = Table(
    "post_heads",
    metadata,
    Column("timeline", ID, primary_key=True),
    Column("key", INT64, nullable=False),
)
