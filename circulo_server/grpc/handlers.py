"""Registers each RPC with gRPC, and hands its calls to the dispatcher.

Every RPC is registered as if its client streamed, which is the same on the wire. gRPC then leaves
the request unread until the dispatcher asks for it.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor

from circulo_core.api.rpc import Api
from circulo_core.errors import ApiError
from circulo_server.call import ClientGone
from circulo_server.dispatch import Dispatcher
from circulo_server.endpoint import Endpoint
from circulo_server.grpc.statuses import Context, refuse
from circulo_server.refusals import forget_frames


class GrpcCall:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._headers: asyncio.Future[None] | None = None

    def metadata(self) -> Mapping[str, Any]:
        return dict(self._context.invocation_metadata() or ())

    def seconds_left(self) -> float | None:
        return self._context.time_remaining()

    def connection(self) -> str:
        return self._context.peer()

    async def read(self) -> bytes | None:
        data = await self._context.read()
        return data if isinstance(data, bytes) else None

    async def write(self, data: bytes) -> None:
        try:
            # gRPC notes that headers are sent only once that has finished. If sending them were
            # interrupted, the status would send them again, and that crashes the process.
            if not self._headers:
                self._headers = asyncio.ensure_future(self._context.send_initial_metadata(()))
                await asyncio.shield(self._headers)
            await self._context.write(data)
        except grpc.aio.InternalError:
            raise ClientGone from None

    def when_done(self, callback: Callable[[], object]) -> None:
        self._context.add_done_callback(lambda _: callback())  # type: ignore[arg-type]

    async def finish_headers(self) -> None:
        if self._headers:
            with suppress(grpc.aio.InternalError):
                await self._headers


class _Router(grpc.GenericRpcHandler):
    def __init__(self, handlers: Mapping[str, "grpc.RpcMethodHandler[Any, Any]"]) -> None:
        self._handlers = handlers

    def service(self, details: Any) -> Any:
        return self._handlers.get(details.method)


def add_apis(
    server: grpc.aio.Server, dispatcher: Dispatcher, apis: Sequence[Api], serves_the_mesh: bool
) -> None:
    """Calls wait in gRPC's one general queue, unless their method is registered with a queue.

    gRPC looks at every queue for each call that it accepts, at about 3 µs a queue. So internal RPCs
    are put ahead of a flood of public calls only in a process that `serves_the_mesh`.
    """
    by_path: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
    for api in apis:
        name = api.descriptor.full_name
        handlers = {rpc.name: _handler(dispatcher, api, rpc) for rpc in api.descriptor.methods}
        if serves_the_mesh and not api.is_public:
            server.add_registered_method_handlers(name, handlers)
        else:
            by_path |= {f"/{name}/{rpc}": handler for rpc, handler in handlers.items()}
    server.add_generic_rpc_handlers([_Router(by_path)])


def _handler(
    dispatcher: Dispatcher, api: Api, rpc: MethodDescriptor
) -> "grpc.RpcMethodHandler[Any, Any]":
    if rpc.server_streaming:
        serve = partial(_serve, dispatcher.stream, Endpoint(api, rpc))
        return grpc.stream_stream_rpc_method_handler(serve)
    return grpc.stream_unary_rpc_method_handler(
        partial(_serve, dispatcher.unary, Endpoint(api, rpc))
    )


async def _serve(dispatch: Any, endpoint: Endpoint, _: object, context: Context) -> Any:
    call = GrpcCall(context)
    try:
        try:
            return await dispatch(endpoint, call)
        finally:
            await call.finish_headers()
    except ApiError as error:
        await refuse(context, error)
        return None if endpoint.is_stream else b""
    except BaseException as error:
        forget_frames(error)
        raise
