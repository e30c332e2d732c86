"""Writes a network straight into Circulo's tables, which is many times faster than importing it."""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from bench.network import Network, counts_of
from circulo.graph.v1.community_pb2 import ROLE_MEMBER
from circulo.targets import SERVICES
from circulo_cli.commands.migrate import migrate
from circulo_core.domain.content_features import taught_features
from circulo_core.domain.keys import first_key
from circulo_core.domain.post_summary import summary_of
from circulo_core.domain.sources import post_ref
from circulo_core.events.consumer import Offset
from circulo_core.runtime.settings import Settings
from circulo_core.storage import bulk
from circulo_core.storage.database import Database
from circulo_core.wiring import Runtime
from graph_svc import store as graph_store
from graph_svc import tables as graph
from graph_svc.nodes import COMMUNITIES, USERS
from graph_svc.store import ACTIVE, BLOCK, FOLLOW, MEMBER, MUTE
from interaction_svc import tables as interaction
from post_svc import store as post_store
from post_svc import tables as post
from post_svc import writes
from search_svc import tables as search

_CHUNK = 20_000


@asynccontextmanager
async def opened(settings: dict[str, Any]) -> AsyncIterator[Runtime]:
    patient = replace(Settings(**settings), call_timeout=600, scylla_replication=1)
    await migrate(patient)
    async with AsyncExitStack() as resources:
        yield Runtime(patient, SERVICES, time.time, resources)


async def seed(settings: dict[str, Any], network: Network, posts: range) -> None:
    """Search is told that it is up to date, so it indexes only what is posted afterwards."""
    async with opened(settings) as runtime:
        await _seed_graph(runtime.database(graph.SCHEMA), network)
        await seed_posts(runtime.database(post.SCHEMA), network, posts)
        await _seed_reactions(runtime.database(interaction.SCHEMA), network)
        index = runtime.database(search.SCHEMA)
        for log in ("graph", "post"):
            await index.write(search.offsets.put, log, Offset(scan=None))


async def seed_posts(database: Database, network: Network, numbers: range) -> None:
    def rows() -> Iterator[post_store.NewPost]:
        for written in network.history(numbers):
            message, key = network.message(written), first_key(written.millis)
            body = message.SerializeToString()
            record = post_store.Record(key, message.author_id, b"seeded", 0, body)
            yield post_store.NewPost(message, record, summary_of(message))

    await write_all(database, partial(post_store.insert, now=time.time()), rows())
    high_key = first_key(int(time.time() * 1000))
    await database.write(writes.reset, time.time, high_key=high_key)


async def write_all(
    database: Database, write: Callable[[Connection, Any], None], rows: Iterable[Any]
) -> None:
    rest = iter(rows)
    while chunk := list(islice(rest, _CHUNK)):
        await database.write(write, chunk)


async def _seed_graph(database: Database, network: Network) -> None:
    for kind, numbers in ((USERS, network.users), (COMMUNITIES, network.communities)):
        profiles: list[Any] = [network.profile(number) for number in numbers]
        rows = [kind.new_row(p) | {n: getattr(p, n) for n in kind.counts} for p in profiles]
        await database.write(graph_store.insert_nodes, kind.table, rows)

    def edges() -> Iterator[tuple[str, int, str, int, int]]:
        for user, sources in enumerate(network.sources):
            for source in sources:
                kind, role = (FOLLOW, 0) if source in network.users else (MEMBER, ROLE_MEMBER)
                yield f"u{user}", kind, network.id_of(source), ACTIVE, role
        for kind, pairs in ((BLOCK, network.blocks), (MUTE, network.mutes)):
            yield from ((f"u{a}", kind, f"u{b}", ACTIVE, 0) for a, b in pairs)

    numbered = ((*edge, since) for since, edge in enumerate(edges(), 1))
    await write_all(database, bulk.insert(graph.edges), numbered)


async def _seed_reactions(database: Database, network: Network) -> None:
    reactions = network.reactions()
    posts = {written: network.message(written) for written in {r.post for r in reactions}}
    rows = (
        (
            f"u{user}",
            post_ref(f"p{written.number}"),
            "like",
            millis * 1000,
            taught_features(f"u{user}", f"u{written.author}", posts[written]),
        )
        for user, written, millis in reactions
    )
    await write_all(database, bulk.insert(interaction.reactions), rows)
    counts = ((post_ref(f"p{n}"), *each.stored()) for n, each in counts_of(reactions).items())
    await write_all(database, bulk.insert(interaction.counts), counts)
    await database.write(interaction.offsets.put, "post", Offset(scan=None))
