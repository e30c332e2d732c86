"""How soon a write reaches a consumer of events, and how many events a second it can take."""

import asyncio
import multiprocessing
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import aclosing
from functools import partial
from itertools import islice
from typing import Any

from connectrpc.client import ConnectClient
from connectrpc.codec import proto_json_codec
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType

from bench import seeding
from bench.load import closed_loop
from bench.network import Network
from bench.systems import System
from bench.timing import milliseconds, summary
from circulo.client import AsyncClient, Post, User
from circulo.contract import RPCS
from circulo_core.clients.loaders import LoadedPost
from circulo_core.domain.keys import first_key
from circulo_core.domain.visibility import Origin
from circulo_server.http.message_classes import class_of
from dev import mesh
from dev.engines import Engines
from interaction_svc import reactions
from interaction_svc import tables as interaction
from interaction_svc.effects import Effects

A_SECOND, SECONDS, BEHIND, ROUNDS = 10_000, 10, 20_000, 50
# Reactions in one transaction.
_BATCH = 50


async def measure(started: Engines, system: System, http_url: str) -> dict[str, Any]:
    address = system.servers["all"][0].address
    async with AsyncClient(address) as client:
        figures: dict[str, Any] = {"write_to_consumer_ms": await _delays(client)}
        catch_up = partial(_catching_up, client, address, http_url)
        token = await _present_token(client)
        await closed_loop(system, islice(iter(system.crowd.post, None), BEHIND))
        await _until_idle(system)
        figures["catching_up_on_posts_a_second"] = await catch_up(token, BEHIND)
        token = await _present_token(client)
        await _store_reactions(started, system.crowd.network)
        await _until_idle(system)
        figures["catching_up_on_reactions_a_second"] = await catch_up(token, BEHIND)
        token = await _present_token(client)
        figures["live"] = await _keeping_up(client, started, system.crowd.network, token)
    return figures


async def _present_token(client: AsyncClient) -> str:
    async with aclosing(client.watch_events()) as stream:
        return (await anext(stream)).resume_token


async def _until_idle(system: System) -> None:
    """Waits for search and notifications, which follow the same writes."""
    busy = 1.0
    while busy > 0.2:
        before = system.cpu_seconds()["all"]
        await asyncio.sleep(1)
        busy = system.cpu_seconds()["all"] - before


async def _delays(client: AsyncClient) -> dict[str, Any]:
    """From sending a write until its event has arrived, for a write in each log."""
    writes: dict[str, Callable[[str], Awaitable[object]]] = {
        "CreateUser": lambda id_: client.create_user(user=User(user_id=id_)),
        "CreatePost": lambda id_: client.create_post(
            actor_id=id_, post=Post(post_id=id_, text="Hi")
        ),
        "SetReaction": lambda id_: client.set_reaction(actor_id=id_, post_id=id_),
    }
    times: dict[str, list[float]] = {name: [] for name in writes}
    async with aclosing(client.watch_events()) as stream:
        await anext(stream)

        async def write_and_hear(name: str, id_: str) -> None:
            await writes[name](id_)
            assert [event.user_id for event in (await anext(stream)).events] == [id_]

        for number in range(ROUNDS):
            for name, samples in times.items():
                # At any phase of the server's polls.
                await asyncio.sleep(random.uniform(0, 0.1))
                samples.append(await milliseconds(write_and_hear(name, f"timed{number}")))
    return {name: summary(samples) for name, samples in times.items()}


async def _keeping_up(
    client: AsyncClient, started: Engines, network: Network, token: str
) -> dict[str, Any]:
    """Two cores can't store this many reactions, so another process appends their log entries."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as beside:
        writing = asyncio.wrap_future(beside.submit(_append, started.settings(), network))
        event_ids, lags = set[str](), []
        async with aclosing(client.watch_events(resume_token=token)) as stream:
            while len(event_ids) < A_SECOND * SECONDS:
                if events := (await anext(stream)).events:
                    event_ids.update(event.event_id for event in events)
                    lags.append(time.time() * 1000 - events[0].event_time.ToMilliseconds())
        return {"written_a_second": await writing, "lag_ms": summary(lags)}


def _append(settings: dict[str, Any], network: Network) -> int:
    """Returns the rate that it reached."""
    entries = [
        [change.record(is_negative=False) for change in batch]
        for batch in _reactions(network, A_SECOND * SECONDS)
    ]

    async def append() -> float:
        async with seeding.opened(settings) as runtime:
            database = runtime.database(interaction.SCHEMA)
            await database.check()
            began = time.monotonic()
            for number, changes in enumerate(entries):
                await asyncio.sleep(began + number * _BATCH / A_SECOND - time.monotonic())
                await database.write(interaction.log.append_changes, time.time(), changes)
            return time.monotonic() - began

    return round(A_SECOND * SECONDS / asyncio.run(append()))


async def _store_reactions(started: Engines, network: Network) -> None:
    async with seeding.opened(started.settings()) as runtime:
        database = runtime.database(interaction.SCHEMA)
        for batch in _reactions(network, BEHIND):
            await database.write(reactions.apply, partial(Effects, time.time, ()), batch)


def _reactions(network: Network, count: int) -> Iterator[list[reactions.ReactionChange]]:
    for written in network.history(network.latest(count // _BATCH)):
        post = network.message(written)
        loaded = LoadedPost(post, Origin.of(post, False), 0, first_key(written.millis))
        user_ids = [f"u{user}" for user in random.sample(network.users, _BATCH)]
        yield [reactions.ReactionChange.of(id_, "wow", loaded, None) for id_ in user_ids]


async def _catching_up(
    client: AsyncClient, address: str, http_url: str, token: str, count: int
) -> dict[str, int]:
    """Events a second for a consumer that is `count` behind, through each interface."""

    async def rate(messages: AsyncIterator[Any]) -> int:
        began, left = time.monotonic(), count
        async with aclosing(messages):  # type: ignore[type-var]
            while left > 0:
                left -= len((await anext(messages)).events)
        return round(count / (time.monotonic() - began))

    return {
        "client": await rate(client.watch_events(resume_token=token)),
        "client_with_resources": await rate(
            client.watch_events(resume_token=token, with_resources=True)
        ),
        "json": await rate(_over_http(http_url, token)),
        "command": await _command_rate(address, token, count),
    }


def _over_http(url: str, token: str) -> AsyncIterator[Any]:
    rpc = RPCS["WatchEvents"]
    request_type: Any = class_of(rpc.input_type)
    method = MethodInfo(
        name=rpc.name,
        service_name=rpc.containing_service.full_name,
        input=request_type,
        output=class_of(rpc.output_type),
        idempotency_level=IdempotencyLevel.UNKNOWN,
        stream_type=StreamType.SERVER_STREAM,
    )
    client = ConnectClient(url, codec=proto_json_codec())
    return client.execute_server_stream(request=request_type(resume_token=token), method=method)


async def _command_rate(address: str, token: str, count: int) -> int:
    """From the command's first line to its last, which leaves its start-up out."""
    command = [*mesh.CIRCULO, "events", "--target", address, "--resume-token", token]
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
    process = await asyncio.create_subprocess_exec(*command, **pipes)  # type: ignore[arg-type]
    assert process.stdout
    await process.stdout.readline()
    began = time.monotonic()
    for _ in range(count - 1):
        await process.stdout.readline()
    seconds = time.monotonic() - began
    process.kill()
    await process.communicate()
    return round(count / seconds)
