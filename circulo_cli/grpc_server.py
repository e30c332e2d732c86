"""The gRPC server, from listening to draining."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from circulo_core import limits
from circulo_core.errors import UsageError
from circulo_core.rpc import Admission, Api
from circulo_core.settings import Settings

_GRACE_SECONDS = 10


@asynccontextmanager
async def serving(
    settings: Settings, apis: Sequence[Api], status: "health.aio.HealthServicer"
) -> AsyncIterator[int]:
    admission = Admission(settings.max_in_flight)
    server = grpc.aio.server(
        handlers=[api.handler(admission) for api in apis],
        options=[
            # Otherwise a second server would share the port, and get some of the calls.
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", limits.REQUEST_BYTES),
            # Clients look for new replicas only when a connection ends.
            ("grpc.max_connection_age_ms", 120_000),
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", 500),
        ],
    )
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    names = [api.descriptor.full_name for api in apis]
    reflection.enable_server_reflection(
        [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = server.add_insecure_port(settings.listen)
    except RuntimeError:
        raise UsageError(f"can't listen on {settings.listen}; pass another --listen") from None
    await server.start()
    try:
        yield port
    finally:
        # Callers are told first, and get time to hear it.
        await status.enter_graceful_shutdown()
        await asyncio.sleep(settings.drain_seconds)
        await server.stop(_GRACE_SECONDS)
