from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from tempfile import TemporaryDirectory

import grpc
from grpc_health.v1 import health

from circulo.targets import CHANNEL_OPTIONS
from circulo_core.api import limits
from circulo_core.api.auth.rates import Rates
from circulo_core.api.auth.tokens import Verifier
from circulo_core.api.rpc import Api
from circulo_core.clients import tls
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import Settings
from circulo_server.admission import GRACE_SECONDS, Admission
from circulo_server.dispatch import Dispatcher
from circulo_server.grpc.handlers import add_apis
from circulo_server.grpc.standard_services import StandardServices

_COMMON_OPTIONS = [
    # Otherwise a second server would share the port, and get some of the calls.
    ("grpc.so_reuseport", 0),
    # Otherwise gRPC widens every call's window, and takes in megabytes that nobody has asked for.
    ("grpc.http2.bdp_probe", 0),
]
_OPTIONS = [
    *_COMMON_OPTIONS,
    ("grpc.max_receive_message_length", limits.LARGEST_REQUEST_BYTES),
    # Between these two limits, gRPC would refuse calls at random.
    ("grpc.max_metadata_size", limits.METADATA_BYTES),
    ("grpc.absolute_max_metadata_size", limits.METADATA_BYTES),
    # Past these, gRPC sheds calls as CANCELLED. They are high so that `Admission` acts first.
    ("grpc.server.max_pending_requests", 20_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
    # Clients look for new replicas only when a connection ends.
    ("grpc.max_connection_age_ms", 120_000),
    # Frees the streams of a client that vanished.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
]


@asynccontextmanager
async def serving(
    settings: Settings,
    apis: Sequence[Api],
    status: "health.aio.HealthServicer",
    verifier: Verifier | None,
    rates: Rates,
    certificate: tls.ServerCertificate,
    serves_the_mesh: bool,
) -> AsyncIterator[tuple[str, Dispatcher]]:
    """Yields the address, and the dispatcher, whose limits every transport shares."""
    async with AsyncExitStack() as stack:
        server, credentials = grpc.aio.server(options=_OPTIONS), certificate.credentials()
        address = own_address = _listen(server, settings.listen, credentials)
        if credentials:
            # The probe might not trust our certificate, so it uses a socket private to our user.
            own_address = f"unix:{stack.enter_context(TemporaryDirectory())}/socket"
            server.add_insecure_port(own_address)
        itself = await stack.enter_async_context(
            grpc.aio.insecure_channel(own_address, CHANNEL_OPTIONS)
        )

        async def probe() -> None:
            # No such method exists, so gRPC refuses the call as soon as it leaves the queue.
            with suppress(grpc.RpcError):
                await itself.unary_unary("/circulo.Queue/Probe", bytes)(b"")

        admission = Admission(
            settings.max_in_flight, settings.max_streams, settings.max_queue_seconds, probe
        )
        dispatcher = Dispatcher(admission, verifier, rates)
        add_apis(server, dispatcher, apis, serves_the_mesh)
        standard = StandardServices(status)
        standard.add_health(server)
        api_names = [api.descriptor.full_name for api in apis]
        standard.add_reflection(server, api_names, dispatcher)
        if settings.health_listen:
            await stack.enter_async_context(_serving_health(settings.health_listen, standard))
        await server.start()
        try:
            yield address, dispatcher
        finally:
            await server.stop(GRACE_SECONDS)


@asynccontextmanager
async def _serving_health(address: str, standard: StandardServices) -> AsyncIterator[None]:
    """Serves health checks on a plaintext port, because Kubernetes' gRPC probes can't use TLS."""
    server = grpc.aio.server(options=_COMMON_OPTIONS)
    standard.add_health(server)
    _listen(server, address, None)
    await server.start()
    try:
        yield
    finally:
        await server.stop(None)


def _listen(
    server: grpc.aio.Server, address: str, credentials: grpc.ServerCredentials | None
) -> str:
    try:
        port = (
            server.add_secure_port(address, credentials)
            if credentials
            else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise UsageError(f"can't listen on {address}; pass another address") from None
    return f"{address.rpartition(':')[0]}:{port}"
