"""Column types for both engines. Released migrations import this module, so it can't move."""

from sqlalchemy import BigInteger, Text
from sqlalchemy.dialects import sqlite

# Ids compare by their bytes, on every engine and in every locale.
ID = Text().with_variant(Text(collation="C"), "postgresql")
INT64 = BigInteger()
# On SQLite, a primary key is the rowid only if its type is declared as exactly INTEGER.
ROW_KEY = BigInteger().with_variant(sqlite.INTEGER(), "sqlite")
