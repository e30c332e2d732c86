"""The peer's tables, filled with a network."""

import asyncpg

from bench.network import Network, counts_of
from circulo.graph.v1.community_pb2 import Community
from circulo.post.v1.post_pb2 import VISIBILITY_PUBLIC
from circulo_core.domain.engagement import Counts

_TABLES = """
    CREATE TABLE sources (id int, is_restricted bool, is_gone bool, whole bytea, outline bytea);
    CREATE TABLE subscriptions (user_id int, source_id int);
    -- A block has a row for each side.
    CREATE TABLE hidden (user_id int, other_id int, is_block bool);
    CREATE TABLE bans (user_id int, source_id int, PRIMARY KEY (user_id, source_id));
    CREATE TABLE posts (
        id bigint, seconds float8, source_id int, author_id int, reactions int, comments int,
        people int, active_seconds float8, tag int, is_public bool, is_removed bool, body bytea
    ) WITH (fillfactor = 95);
    CREATE TABLE reactions (
        post_id bigint, seconds float8, user_id int, author_id int, tag int, kind text
    );
    CREATE TABLE seen (user_id int, seconds float8, post_ids bigint[]);
"""
_INDEXES = """
    ALTER TABLE sources ADD PRIMARY KEY (id);
    ALTER TABLE subscriptions ADD PRIMARY KEY (user_id, source_id);
    ALTER TABLE hidden ADD PRIMARY KEY (user_id, other_id, is_block);
    ALTER TABLE posts ADD PRIMARY KEY (id);
    CREATE INDEX ON posts (source_id, id DESC);
    CREATE INDEX ON posts (author_id, id DESC);
    ALTER TABLE reactions ADD PRIMARY KEY (user_id, post_id);
    CREATE INDEX ON reactions (user_id, seconds) INCLUDE (post_id, author_id, tag);
    CREATE INDEX ON seen (user_id, seconds);
    CREATE TABLE heads AS SELECT source_id, max(id) AS last_id FROM posts GROUP BY 1 ORDER BY 1;
    ALTER TABLE heads ADD PRIMARY KEY (source_id) INCLUDE (last_id);
    CREATE SEQUENCE post_ids;
    SELECT setval('post_ids', max(id)) FROM posts;
"""


async def seed(url: str, network: Network) -> None:
    reactions = network.reactions()
    counts = counts_of(reactions)
    tables = {
        "sources": (_source(network, source) for source in range(network.communities.stop)),
        "subscriptions": ((u, s) for u, each in enumerate(network.sources) for s in (u, *each)),
        "hidden": {(a, b, False) for a, b in network.mutes}
        | {(*pair, True) for a, b in network.blocks for pair in ((a, b), (b, a))},
        "posts": (
            (
                *(p.number, p.millis / 1000, p.source, p.author),
                *(each := counts.get(p.number, Counts()))[:2],
                *(each.participants, each.active_seconds, p.tag),
                (message := network.message(p)).visibility == VISIBILITY_PUBLIC,
                *(False, message.SerializeToString()),
            )
            for p in network.history(network.posts)
        ),
        "reactions": (
            (p.number, millis / 1000, user, p.author, p.tag, "like")
            for user, p, millis in reactions
        ),
    }
    connection = await asyncpg.connect(url)
    await connection.execute(_TABLES)
    for name, records in tables.items():
        await connection.copy_records_to_table(name, records=records)
    await connection.execute(_INDEXES)
    await connection.close()


def _source(network: Network, source: int) -> tuple[int, bool, bool, bytes, bytes]:
    profile = network.profile(source)
    whole = profile.SerializeToString()
    if isinstance(profile, Community):
        profile.ClearField("description")
    return source, source in network.restricted, False, whole, profile.SerializeToString()
