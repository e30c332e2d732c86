import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, nullcontext

import uvicorn

from circulo_core.api import limits
from circulo_core.api.rpc import Api
from circulo_core.clients.tls import ServerCertificate
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import Settings
from circulo_server.admission import GRACE_SECONDS
from circulo_server.dispatch import Dispatcher
from circulo_server.http.connect import ConnectRpcs
from circulo_server.http.connections import BoundedConnection
from circulo_server.http.site import Site


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The process handles signals itself, and stops both of its servers."""
        return nullcontext()


@asynccontextmanager
async def serving_http(
    settings: Settings, apis: Sequence[Api], dispatcher: Dispatcher, certificate: ServerCertificate
) -> AsyncIterator[str]:
    """Yields the server's URL."""
    context = certificate.ssl_context()
    config = uvicorn.Config(
        Site(settings, ConnectRpcs(apis, dispatcher)),
        interface="asgi3",
        http=BoundedConnection,
        ws="none",
        lifespan="off",
        log_config=None,
        # uvicorn warns of each malformed request, with which anyone could fill the log.
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=limits.IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS + 1,
        h11_max_incomplete_event_size=limits.METADATA_BYTES,
        ssl_context_factory=(lambda *_: context) if context else None,
        # Otherwise a call could inherit the caller and deadline of its connection's last call.
        reset_contextvars=True,
    )
    host, _, port = settings.http_listen.rpartition(":")
    with ExitStack() as stack:
        sockets = _listen(stack, host, int(port))
        server = _Server(config)
        serving = asyncio.create_task(server.serve(sockets))
        try:
            yield f"{'https' if context else 'http'}://{host}:{sockets[0].getsockname()[1]}"
        finally:
            server.should_exit = True
            await asyncio.wait([serving], timeout=GRACE_SECONDS)
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            await serving


def _listen(stack: ExitStack, host: str, port: int) -> list[socket.socket]:
    """Listens on one port at each of the host's addresses that this machine has."""
    sockets, cause = [], ""
    for family, *_, place in socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM):
        # As for gRPC, `[::]` takes IPv4 too.
        is_dual = place[0] == "::"
        try:
            listener = socket.create_server((place[0], port), family=family, dualstack_ipv6=is_dual)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            continue
        sockets.append(stack.enter_context(listener))
        port = listener.getsockname()[1]
        # Connections inherit both. Keep-alive probes free the streams of a client that vanished.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
    if not sockets:
        raise UsageError(f"can't listen on {host}:{port} ({cause}); pass another --http-listen")
    return sockets
