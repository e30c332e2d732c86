"""The feed store's CQL tables. `{}` stands for the keyspace's name."""

from circulo_core.storage.feedstore import ROW_SECONDS, SEEN_SECONDS
from circulo_core.storage.schema import Version

VERSIONS = (
    "CREATE TABLE IF NOT EXISTS {}.version (one int PRIMARY KEY, number int, oldest_server int)"
)
# Expired rows can be purged as soon as their hinted handoffs have expired, with no repair. Only
# seen marks are ever deleted, and any that a long outage brings back still expire.
_EXPIRING = "gc_grace_seconds = 10800"

MIGRATIONS = [
    [
        f"""CREATE TABLE IF NOT EXISTS {{}}.feed_entries (
            user_id text, key bigint, PRIMARY KEY (user_id, key)
        ) WITH CLUSTERING ORDER BY (key DESC) AND {_EXPIRING}
        AND default_time_to_live = {ROW_SECONDS} AND compaction = {{
            'class': 'TimeWindowCompactionStrategy',
            'compaction_window_unit': 'HOURS',
            'compaction_window_size': 12
        }}""",
        f"""CREATE TABLE IF NOT EXISTS {{}}.feed_leases (
            user_id text PRIMARY KEY, lease_id bigint, expire_time bigint, cover blob
        ) WITH {_EXPIRING}""",
        f"""CREATE TABLE IF NOT EXISTS {{}}.feed_marks (
            shard int, source text, expire_time bigint, PRIMARY KEY (shard, source)
        ) WITH {_EXPIRING}""",
        """CREATE TABLE IF NOT EXISTS {}.feed_delivered (
            one int, shard int, position bigint, PRIMARY KEY (one, shard)
        )""",
    ],
    ["ALTER TABLE {}.feed_delivered ADD event_id bigint"],
    # ScyllaDB's default mode, `repair`, keeps expired rows until a repair, which nothing schedules.
    [
        f"ALTER TABLE {{}}.feed_{table} WITH tombstone_gc = {{'mode': 'timeout'}}"
        for table in ("entries", "leases", "marks")
    ],
    [
        f"""CREATE TABLE IF NOT EXISTS {{}}.feed_seen (
            user_id text, micros bigint, posts blob, PRIMARY KEY (user_id, micros)
        ) WITH CLUSTERING ORDER BY (micros DESC) AND {_EXPIRING}
        AND default_time_to_live = {SEEN_SECONDS}""",
        "ALTER TABLE {}.feed_seen WITH tombstone_gc = {'mode': 'timeout'}",
    ],
]
# Older servers would advance `delivered` but not its event id, which looks like a replaced log.
VERSION = Version(len(MIGRATIONS), oldest_server=2)
