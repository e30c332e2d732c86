from pathlib import Path

from sqlalchemy import Boolean, Column, MetaData, Table, text

from circulo_core.sql import ID, INT64
from circulo_core.storage.schema import Schema

metadata = MetaData()
SCHEMA = Schema("fanout", metadata, Path(__file__).with_name("migrations"))

# Always one row.
policy = Table(
    "fanout_policy",
    metadata,
    Column("push_threshold", INT64, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("adaptive", Boolean, nullable=False, server_default=text("false")),
)

workers = Table(
    "fanout_workers",
    metadata,
    Column("id", ID, primary_key=True),
    Column("beat_time", INT64, nullable=False),
)
