"""`make bench`: Circulo against the peer, on one PostgreSQL. It writes JSON to the file named."""

import asyncio
import json
import os
import platform
import sys
from pathlib import Path
from typing import Any

from bench import costs, latency, outgrown, seeding, stage, systems, throughput
from bench.network import Network
from bench.stage import say
from bench.systems import System
from bench.work import WORKLOADS, Crowd, Markers, Workload
from circulo.fanout.v1.fanout_pb2 import ResetFeedsRequest
from circulo.fanout.v1.fanout_pb2_grpc import FanoutServiceStub
from circulo_core.storage.feedstore import FeedStore
from dev.engines import Engines

Results = dict[str, Any]


async def measure(started: Engines, network: Network) -> Results:
    results: Results = {
        "machine": {"cores": os.cpu_count(), "python": platform.python_version()},
        "share_of_peak_writes": {name: each.writes for name, each in WORKLOADS.items()},
        **{n: {} for n in ("ratios", "costs", "costs_one_in_flight", "first_visits", "latency_ms")},
    }
    # One process needs no Redis.
    plain = started.only("postgresql")
    await stage.seed(plain, network)
    crowd = Crowd(network)
    async with seeding.opened(plain.settings()) as runtime:
        feeds = runtime.feed_store()
        with systems.peer(plain, Crowd(network)) as peer:
            with systems.one_process(plain, crowd, systems.FEEDS_ALONE) as circulo:
                await stage.take_leases(circulo, network)
                await stage.post_latest(circulo, network)
                await stage.vacuum(plain)
                results["stored_feeds"] = await stage.stored_feeds(plain)
                results["bytes_each"] = await stage.table_bytes(plain)
                results["same_pages"] = await stage.require_same_pages(peer, circulo, network)
            with systems.one_process(plain, crowd, systems.FEEDS_ALONE) as circulo:
                await _compare(results, peer, circulo)
            with outgrown.one_process(plain, crowd) as circulo:
                await _of_an_outgrown_replica(results, peer, circulo)
            await stage.skip_backlog(plain)
            with systems.as_mesh(started, crowd) as mesh:
                await _of_the_mesh(results, peer, mesh, feeds)
            results["latency_ms"]["peer"] = await latency.under_the_mix(peer)
            await stage.skip_backlog(plain)
            # Last, because the marks stay and would change the other rows' work.
            with systems.one_process(plain, crowd, systems.FEEDS_ALONE) as circulo:
                await _of_marking(results, peer, circulo)
        await stage.skip_backlog(plain)
        with systems.one_process(plain, crowd) as circulo:
            await _of_all_services(results, circulo, feeds)
        with systems.one_process(plain, crowd, systems.FEEDS_ALONE) as circulo:
            say("writes")
            await circulo.wait_for_columns()
            results["fan_out"] = await throughput.fan_out(circulo, network, feeds, posts=2_000)
            results["writes"] = await throughput.writes(circulo, network)
        locked = await throughput.reaction_lock_microseconds(runtime, network)
        results["writes"]["reaction_lock_microseconds"] = locked
    return results


async def _compare(results: Results, peer: System, circulo: System) -> None:
    both = {"peer": peer, "circulo": circulo}
    say("first visits")
    await circulo.wait_for_columns()
    crowd, network = circulo.crowd, circulo.crowd.network
    for name, open_feed, users in (
        ("chronological", crowd.chronological, network.readers.numbers[:4_500]),
        ("ranked", crowd.ranked, network.readers.numbers[-4_500:]),
    ):
        compared = await costs.first_visits(both, open_feed, users)
        results["first_visits"][name] = {"ratio": costs.ratio(compared), **compared}
    await stage.warm(circulo)
    for name, workload in WORKLOADS.items():
        say(name)
        results["costs"][name] = await costs.alternate(both, workload)
        results["ratios"][name] = costs.ratio(results["costs"][name])
        results["costs_one_in_flight"][name] = await costs.alternate(both, workload, 1.5, 1)
    results["ratios"]["one_in_flight_mix"] = costs.ratio(results["costs_one_in_flight"]["mix"])
    results["latency_ms"]["one_process_at_500"] = await latency.at_a_fixed_rate(both)


async def _of_an_outgrown_replica(results: Results, peer: System, circulo: System) -> None:
    say("outgrown")
    await circulo.wait_for_columns()
    for name in ("ranked", "mix"):
        compared = await costs.alternate({"peer": peer, "circulo": circulo}, WORKLOADS[name])
        results["costs"][f"outgrown_{name}"] = compared
        results["ratios"][f"outgrown_{name}"] = costs.ratio(compared)
    results["first_visits"]["outgrown"] = await outgrown.stored_against_pulled(circulo)


async def _of_the_mesh(results: Results, peer: System, mesh: System, feeds: FeedStore) -> None:
    say("the mesh")
    await stage.warm(mesh)
    results["latency_ms"]["mesh"] = await latency.under_the_mix(mesh, feeds)
    mesh.stop(systems.APART)
    both = {"peer": peer, "circulo": mesh}
    compared = results["costs"]["mesh_mix"] = await costs.alternate(both, WORKLOADS["mix"])
    results["ratios"]["mesh_mix"] = costs.ratio(compared)
    results["ratios"]["mesh_database"] = costs.ratio(compared, of="databases")
    results["costs_one_in_flight"]["mesh_mix"] = await costs.alternate(
        both, WORKLOADS["mix"], 1.5, 1
    )
    results["latency_ms"]["mesh_at_500"] = await latency.at_a_fixed_rate(both)


async def _of_marking(results: Results, peer: System, circulo: System) -> None:
    say("marking every page as seen")
    both = {"peer": peer, "circulo": circulo}
    await stage.warm(circulo)
    for name, opens, crowd in ("unmarked", "ranked", Crowd), ("marked", "mark_or_ranked", Markers):
        for system in both.values():
            system.crowd = crowd(system.crowd.network)
        results["costs"][name] = await costs.alternate(both, Workload(opens, writes=0))
        results["ratios"][name] = costs.ratio(results["costs"][name])


async def _of_all_services(results: Results, circulo: System, feeds: FeedStore) -> None:
    say("one process, with notification and search")
    await stage.warm(circulo)
    results["costs"]["mix_with_notification_and_search"] = await costs.alternate(
        {"circulo": circulo}, WORKLOADS["mix"]
    )
    results["latency_ms"]["one_process"] = await latency.under_the_mix(circulo, feeds)
    fanout = FanoutServiceStub(circulo.channel("fanout"))
    results["latency_ms"]["after_reset_feeds"] = await latency.after_a_fault(
        circulo, lambda: fanout.ResetFeeds(ResetFeedsRequest())
    )


def main(out: str) -> None:
    with stage.postgresql_and_redis() as started:
        results = asyncio.run(measure(started, Network()))
    Path(out).write_text(json.dumps(results, indent=2) + "\n")
    say(f"wrote {out}: {results['ratios']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
