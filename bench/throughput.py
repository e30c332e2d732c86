"""How much a system can write, and how many queries it makes."""

import asyncio
import random
from collections.abc import Iterator
from functools import partial
from itertools import islice
from statistics import median
from time import perf_counter
from typing import Any
from urllib.request import urlopen

from google.protobuf.field_mask_pb2 import FieldMask
from prometheus_client.parser import text_string_to_metric_families

from bench.load import closed_loop
from bench.network import Network
from bench.systems import System
from bench.work import Workload
from circulo.fanout.v1.fanout_pb2 import Policy, UpdatePolicyRequest
from circulo.fanout.v1.fanout_pb2_grpc import FanoutServiceStub
from circulo.interaction.v1.reaction_pb2 import SetReactionRequest
from circulo_core.clients.loaders import LoadedPost
from circulo_core.domain.engagement import negative_kinds
from circulo_core.domain.keys import first_key
from circulo_core.domain.visibility import Origin
from circulo_core.storage.feedstore import FeedStore
from circulo_core.wiring import Runtime
from interaction_svc import reactions
from interaction_svc import tables as interaction
from interaction_svc.effects import Effects

_WRITERS = 128


async def fan_out(system: System, network: Network, feeds: FeedStore, posts: int) -> dict[str, Any]:
    """Holds some posts back, and measures their delivery alone."""
    # The entries are worked out below from the audiences, so a busy source must be pushed too.
    threshold = (await set_policy(system, paused=True, adaptive=False)).push_threshold
    requests = list(islice(iter(system.crowd.post, None), posts))
    await closed_loop(system, requests)
    holders = await feeds.lease_holders([f"u{user}" for user in network.users])
    readers = dict.fromkeys(map(network.id_of, range(network.communities.stop)), 0)
    for user, sources in enumerate(network.sources):
        for source in (user, *sources) if f"u{user}" in holders else ():
            readers[network.id_of(source)] += network.audiences[source] < threshold
    entries = sum(readers[each.post.community_id or each.actor_id] for each in requests)
    before = system.cpu_seconds()
    await set_policy(system, paused=False)
    await system.settle()
    spent = {name: round(after - before[name], 2) for name, after in system.cpu_seconds().items()}
    await set_policy(system, adaptive=True)
    return {
        "entries": entries,
        "cpu_seconds": spent,
        "entries_a_cpu_second": round(entries / sum(spent.values())),
    }


async def writes(system: System, network: Network) -> dict[str, Any]:
    reacted = await closed_loop(system, _reactions(network), 8, _WRITERS)
    posted = await closed_loop(system, iter(system.crowd.post, None), 8, _WRITERS)
    began = perf_counter()
    await system.settle()
    return {
        "reactions_a_second": round(reacted.count / reacted.seconds),
        "posts_a_second": round(posted.count / posted.seconds),
        "posts_delivered_a_second": round(posted.count / (posted.seconds + perf_counter() - began)),
    }


async def reaction_lock_microseconds(runtime: Runtime, network: Network) -> int:
    """For each reaction of a full batch: from asking for the write lock to the commit's end."""
    database, chance = runtime.database(interaction.SCHEMA), random.Random(6)
    latest = list(network.history(network.latest(10_000)))
    negative = negative_kinds(runtime.settings.negative_reactions)
    new_effects, times = partial(Effects, runtime.clock, negative), []
    for _ in range(20):
        changes = []
        for user in network.readers.draw(chance, reactions.BATCH_CHANGES):
            post = network.message(written := chance.choice(latest))
            loaded = LoadedPost(post, Origin.of(post, False), 0, first_key(written.millis))
            changes.append(reactions.ReactionChange.of(f"u{user}", "", loaded, None))
        began = perf_counter()
        await database.write(reactions.apply, new_effects, changes)
        times.append((perf_counter() - began) / len(changes))
    return round(median(times) * 1e6)


async def queries_an_open(system: System, metrics_port: int) -> dict[str, float]:
    """All statements, background polls included, while the mix's pages are opened."""
    found = {}
    for name, in_flight in (("under_load", 32), ("idle", 1)):
        requests = system.crowd.requests(Workload("any_page", writes=0))
        before = await asyncio.to_thread(_statements, metrics_port)
        outcome = await closed_loop(system, requests, 4, in_flight)
        after = await asyncio.to_thread(_statements, metrics_port)
        found[name] = round((after - before) / outcome.count, 2)
    return found


def _statements(port: int) -> float:
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    (family,) = [each for each in families if each.name == "circulo_store_queries"]
    return sum(sample.value for sample in family.samples)


def _reactions(network: Network) -> Iterator[SetReactionRequest]:
    chance = random.Random(5)
    latest = network.history(network.latest(10_000))
    posts = [post for post in latest if post.source not in network.restricted]
    while True:
        (user,), post = network.readers.draw(chance), chance.choice(posts)
        if network.blocks.isdisjoint([(user, post.author), (post.author, user)]):
            yield SetReactionRequest(actor_id=f"u{user}", post_id=f"p{post.number}")


async def set_policy(system: System, **values: bool) -> Policy:
    request = UpdatePolicyRequest(policy=Policy(**values), update_mask=FieldMask(paths=values))
    return (await FanoutServiceStub(system.channel("fanout")).UpdatePolicy(request)).policy
