"""Replays one skewed workload under each fan-out policy, and prints what each cost, as JSON.

The services are the real ones, in one process on PostgreSQL, called without gRPC, which costs the
same under every policy. A simulated clock makes each run a day, after half a day to settle.
"""

import asyncio
import json
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import Any

import psutil
from google.protobuf import descriptor_pool, message_factory

from bench.stage import execute
from circulo_cli.commands.migrate import migrate
from circulo_cli.commands.planning import Network, Traffic
from circulo_core.api.wire import Rows
from circulo_core.clients.loaders import BATCH_POSTS
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import DAY
from circulo_core.runtime.settings import Settings
from circulo_server import process
from dev import engines

USERS = [f"user{n}" for n in range(1_500)]
# The size of this network's largest audiences is to it what 15,000 is to one of millions.
FIXED = 300
POLICIES: dict[str, dict[str, Any]] = {
    "all_push": {"push_threshold": 10**9, "adaptive": False},
    "all_pull": {"push_threshold": 0, "adaptive": False},
    "fixed": {"push_threshold": FIXED, "adaptive": False},
    "adaptive": {"push_threshold": 15_000, "adaptive": True},
}
STEPS, ROUNDS = 48, 3


@dataclass(frozen=True)
class Workload:
    readers: int
    opens: int
    posts: int


WORKLOADS = {
    "read_heavy": Workload(readers=300, opens=3_840, posts=480),
    "write_heavy": Workload(readers=300, opens=960, posts=4_800),
    "dormant": Workload(readers=30, opens=480, posts=1_440),
}


class Replay:
    def __init__(self, settings: Settings, database: psutil.Process) -> None:
        self._settings = settings
        self._database = database
        self._now = time.time() // DAY * DAY
        chance = random.Random(1)
        self._fame = [1 / rank for rank in range(1, len(USERS) + 1)]
        self.follows = {
            (u, s) for u in USERS for s in chance.choices(USERS, self._fame, k=80) if u != s
        }
        # The famous post more, but so do some whom few follow.
        self._busyness = [fame**0.5 * chance.lognormvariate(0, 1) for fame in self._fame]

    async def call(self, name: str, **fields: Any) -> Any:
        path, method = next(
            p for p in self.process.runtime.local_methods.items() if p[0].endswith("/" + name)
        )
        rpc = descriptor_pool.Default().FindMethodByName(path[1:].replace("/", "."))
        request = message_factory.GetMessageClass(rpc.input_type)(**fields)
        if rows := rpc.input_type.fields_by_name.get("rows"):
            return await method(Rows(rows, request.SerializeToString()))
        return await method(request)

    async def work(self, *names: str) -> None:
        for job in (job for name in names for job in self.process.jobs if job.name == name):
            while await job.step():
                pass

    async def load(self) -> None:
        async with process.running(
            self._settings, (), lambda: self._now, run_jobs=False
        ) as self.process:
            for chunk in chunks(self.follows, BATCH_POSTS):
                await self.call(
                    "ImportFollows", rows=[{"follower_id": a, "followee_id": b} for a, b in chunk]
                )

    async def run(self, workload: Workload, policy: dict[str, Any]) -> dict[str, float]:
        # Long enough for every lease, entry and mark of the run before to expire.
        self._now = (self._now // DAY + 9) * DAY
        async with process.running(
            self._settings, (), lambda: self._now, run_jobs=False
        ) as self.process:
            await self.work("feed store sweep", "post log trim", "feed policy poll")
            await self.call("UpdatePolicy", policy=policy, update_mask={"paths": [*policy]})
            chance, readers = random.Random(2), random.Random(3).sample(USERS, workload.readers)
            await self.work("community fan-out", "personal fan-out")
            await self._open(readers)
            await self._live(workload, readers, chance, STEPS // 2)
            before, began = await statements(self._settings.database_url), self._cpu()
            await self._live(workload, readers, chance, STEPS)
            figures = {"cpu_seconds": self._cpu() - began}
            after = await statements(self._settings.database_url)
            figures |= {name: total - before[name] for name, total in after.items()}
            if not policy["adaptive"]:
                sampled = (await self.call("SampleTraffic")).sources
                traffic = [(Traffic(s.audience, s.readers, s.posts_a_day), 1.0) for s in sampled]
                forecast = Network({}, {}, traffic, 0).forecast(policy["push_threshold"], False)
                figures["predicted_writes"] = forecast.writes_a_day
            return figures

    async def _live(
        self, workload: Workload, readers: list[str], chance: random.Random, steps: int
    ) -> None:
        for _ in range(steps):
            self._now += DAY / STEPS
            authors = chance.choices(USERS, self._busyness, k=workload.posts // STEPS)
            await asyncio.gather(
                *(self.call("CreatePost", actor_id=a, post={"text": "Hello"}) for a in authors)
            )
            await self.work(
                "community fan-out", "personal fan-out", "feed store poll", "counting readers"
            )
            await self._open(chance.choices(readers, k=workload.opens // STEPS))

    async def _open(self, viewers: list[str]) -> None:
        order = "FEED_ORDER_CHRONOLOGICAL"
        await asyncio.gather(*(self.call("GetHomeFeed", viewer_id=v, order=order) for v in viewers))

    def _cpu(self) -> float:
        """Of this process and of PostgreSQL's, those that have ended included."""
        seconds = time.process_time() + sum(self._database.cpu_times()[:4])
        for child in self._database.children():
            with suppress(psutil.NoSuchProcess):
                seconds += sum(child.cpu_times()[:2])
        return seconds


async def statements(url: str) -> Counter[str]:
    """So far, by PostgreSQL's own count."""
    totals = await execute(
        url,
        "CREATE EXTENSION IF NOT EXISTS pg_stat_statements",
        """SELECT ARRAY[sum(calls), sum(rows) FILTER (WHERE query ~ '^(SELECT|WITH)'),
            sum(rows) FILTER (WHERE query !~ '^(SELECT|WITH)'),
            sum(rows) FILTER (WHERE query ~ '^INSERT INTO feed_(entries|marks)')]::bigint[]
            FROM pg_stat_statements""",
    )
    names = "queries", "read", "written", "entries_and_marks"
    return Counter({name: total or 0 for name, total in zip(names, totals, strict=True)})


async def measure(started: engines.Engines, names: list[str]) -> dict[str, Any]:
    url = started.settings()["database_url"]
    settings = Settings(
        database_url=url,
        listen="127.0.0.1:0",
        drain_seconds=0,
        call_timeout=60,
        feed_store_timeout=60,
        interaction_timeout=60,
    )
    await migrate(settings)
    replay = Replay(settings, psutil.Process(started.daemons["postgresql"].process.pid))
    await replay.load()
    results: dict[str, Any] = {}
    for name in names:
        runs: dict[str, list[dict[str, float]]] = {policy: [] for policy in POLICIES}
        for policy in [*POLICIES] * ROUNDS:
            runs[policy].append(await replay.run(WORKLOADS[name], POLICIES[policy]))
        results[name] = {}
        for policy, each in runs.items():
            cpu = sorted(round(run.pop("cpu_seconds"), 2) for run in each)
            figures = {key: round(median(run[key] for run in each)) for key in each[0]}
            results[name][policy] = {**figures, "cpu_seconds": cpu}
    return results


def main() -> None:
    with engines.running(["postgresql"]) as started:
        if not started.daemons:
            sys.exit("This benchmark needs PostgreSQL.")
        print(json.dumps(asyncio.run(measure(started, sys.argv[1:] or list(WORKLOADS))), indent=2))


if __name__ == "__main__":
    main()
