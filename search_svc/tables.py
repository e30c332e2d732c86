"""The full-text tables differ by engine: migrations create them, and `store/` queries them."""

from pathlib import Path

from sqlalchemy import Column, MetaData, Table, Text

from circulo_core.events.consumer import Offsets
from circulo_core.sql import ID, INT64
from circulo_core.storage.schema import Schema

metadata = MetaData()
SCHEMA = Schema("search", metadata, Path(__file__).with_name("migrations"))

offsets = Offsets(metadata, "search_places")

# The key under which each user and community is indexed.
names = Table(
    "search_names",
    metadata,
    Column("source", ID, primary_key=True),
    Column("key", INT64, nullable=False, index=True),
)

# What has changed and is yet to be indexed. Each change gives its item a new ticket.
queue = Table(
    "search_queue",
    metadata,
    Column("log", ID, primary_key=True),
    Column("item", ID, primary_key=True),
    Column("ticket", INT64, nullable=False),
)

# The folding that each log's items are indexed with, once its rescan has ended.
foldings = Table(
    "search_foldings",
    metadata,
    Column("log", ID, primary_key=True),
    Column("version", Text, nullable=False),
)
