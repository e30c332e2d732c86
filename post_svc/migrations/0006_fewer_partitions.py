"""Merges neighbouring small partitions of post bodies, since every lookup pays for each of them."""

import re
from itertools import groupby

from alembic import op
from sqlalchemy import text

revision = "0006"
down_revision = "0005"

# Copying larger months would keep the posts locked for long.
_SMALL_BYTES = 16 * 2**20


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    listed = text(
        "SELECT pg_get_expr(relpartbound, oid), relname, pg_table_size(oid) FROM pg_inherits "
        "JOIN pg_class ON oid = inhrelid WHERE inhparent = CAST('post_bodies' AS regclass)"
    )
    partitions = sorted(
        ([int(key) for key in re.findall(r"\d+", bounds)], name, size)
        for bounds, name, size in connection.execute(listed)
    )
    for is_small, neighbours in groupby(partitions, key=lambda each: each[2] < _SMALL_BYTES):
        ranges, (kept, *others), _ = zip(*neighbours, strict=True)
        if is_small and others:
            op.execute(f"ALTER TABLE post_bodies DETACH PARTITION {kept}")
            for name in others:
                op.execute(f"INSERT INTO {kept} SELECT * FROM {name}")
                op.execute(f"DROP TABLE {name}")
            op.execute(
                f"ALTER TABLE post_bodies ATTACH PARTITION {kept} "
                f"FOR VALUES FROM ({ranges[0][0]}) TO ({ranges[-1][1]})"
            )
