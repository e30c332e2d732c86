"""One process: its services behind one gRPC server, with health and reflection."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib import import_module

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from circulo_cli.addresses import check_listen
from circulo_core import limits
from circulo_core.clock import Clock
from circulo_core.errors import UsageError
from circulo_core.jobs import Job
from circulo_core.rpc import Api
from circulo_core.runtime import Runtime, Service
from circulo_core.settings import Settings

SERVICES = ("graph", "post", "fanout", "feed", "ranking")
_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Node:
    address: str
    runtime: Runtime
    jobs: Sequence[Job]


@asynccontextmanager
async def running(
    settings: Settings, clock: Clock = time.time, run_jobs: bool = True
) -> AsyncIterator[Node]:
    host = check_listen(settings.listen)
    async with AsyncExitStack() as resources:
        runtime = Runtime(settings, clock, resources)
        services: list[Service] = [
            await import_module(f"{name}_svc.app").create(runtime) for name in SERVICES
        ]
        apis = [api for service in services for api in service.apis]
        for api in apis:
            runtime.local_methods.update(api.methods())
        jobs = [job for service in services for job in service.jobs]
        if run_jobs:
            resources.push_async_callback(_cancel, [asyncio.create_task(j.run()) for j in jobs])
        port = await resources.enter_async_context(_serving(settings.listen, apis))
        yield Node(f"{host}:{port}", runtime, jobs)


@asynccontextmanager
async def _serving(listen: str, apis: Sequence[Api]) -> AsyncIterator[int]:
    server = grpc.aio.server(
        handlers=[api.handler() for api in apis],
        options=[
            # Otherwise a second server would share the port, and get some of the calls.
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", limits.REQUEST_BYTES),
        ],
    )
    names = [api.descriptor.full_name for api in apis]
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    for name in names:
        await status.set(name, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection(
        [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = server.add_insecure_port(listen)
    except RuntimeError:
        raise UsageError(f"can't listen on {listen}; pass another --listen") from None
    await server.start()
    try:
        yield port
    finally:
        await status.enter_graceful_shutdown()
        await server.stop(_GRACE_SECONDS)


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
