from pathlib import Path

from sqlalchemy import Column, LargeBinary, MetaData, Table

from circulo_core.sql import INT64
from circulo_core.storage.schema import Schema

metadata = MetaData()
SCHEMA = Schema("feed", metadata, Path(__file__).with_name("migrations"))

# One row, once the policy has been changed. Not in the feed store, which may be what is broken.
policy = Table("serving_policy", metadata, Column("policy", LargeBinary, nullable=False))

# One row: the position among the graph's tombstones up to which seen marks have been erased.
erasure = Table("feed_erasure", metadata, Column("position", INT64, nullable=False))
