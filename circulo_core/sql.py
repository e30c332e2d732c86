"""Column types for both engines. Released migrations import this module, so it can't move."""

from sqlalchemy import BigInteger, Text
from sqlalchemy.dialects import sqlite

# Ids compare by their bytes, on every engine and in every locale.
ID = Text().with_variant(Text(collation="C"), "postgresql")
INT64 = BigInteger()
# On SQLite only a primary key declared INTEGER is the row's address.
ROW_KEY = BigInteger().with_variant(sqlite.INTEGER(), "sqlite")
