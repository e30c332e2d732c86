"""Prints JSON. It starts one process with every service, on PostgreSQL."""

import asyncio
import json
from statistics import median
from typing import Any

from bench import costs, stage, systems
from bench.interfaces import events
from bench.interfaces.over_http import OverHttp
from bench.network import Network
from bench.systems import System
from bench.work import Crowd, Workload
from dev.daemon import free_port
from dev.engines import Engines

ROUNDS = 9


async def measure(started: Engines, network: Network) -> dict[str, Any]:
    await stage.seed_circulo(started.settings(), network)
    await stage.skip_backlog(started)
    address, figures = f"127.0.0.1:{free_port()}", dict[str, Any]()
    with systems.one_process(started, Crowd(network), CIRCULO_HTTP_LISTEN=address) as over_grpc:
        await stage.take_leases(over_grpc, network)
        await stage.post_latest(over_grpc, network)
        await stage.warm(over_grpc)
        both = {"grpc": over_grpc, "json": OverHttp(over_grpc, f"http://{address}")}
        for opens in ("chronological", "ranked"):
            for in_flight in (32, 1):
                stage.say(name := f"{opens}, {in_flight} in flight")
                figures[name] = await _compare(both, Workload(opens, writes=0), in_flight)
        stage.say("events")
        return figures | await events.measure(started, over_grpc, f"http://{address}")


async def _compare(both: dict[str, System], workload: Workload, in_flight: int) -> dict[str, Any]:
    """Short rounds in turn, because the machine's speed changes within seconds."""
    spent: dict[str, list[float]] = {name: [] for name in both}
    for name, system in [*both.items()] * ROUNDS:
        cost = await costs.cost(system, system.crowd.requests(workload), 1, in_flight)
        spent[name].append(sum(cost.microseconds.values()))
    ratios = [round(a / b, 2) for a, b in zip(spent["json"], spent["grpc"], strict=True)]
    microseconds = {name: round(median(rounds)) for name, rounds in spent.items()}
    return {**microseconds, "ratio": median(ratios), "range": [min(ratios), max(ratios)]}


def main() -> None:
    with stage.postgresql_and_redis() as started:
        network = Network(users=5_000, posts=100_000)
        print(json.dumps(asyncio.run(measure(started.only("postgresql"), network)), indent=2))


if __name__ == "__main__":
    main()
