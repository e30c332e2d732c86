"""Registers each RPC with gRPC, and hands its calls to the dispatcher.

Every RPC is registered as if its client streamed, which is the same on the wire. gRPC then leaves
the request unread until the dispatcher asks for it.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import grpc

from circulo_core.api.rpc import Api
from circulo_core.errors import ApiError
from circulo_server.call import ClientGone
from circulo_server.dispatch import Dispatcher
from circulo_server.endpoint import Endpoint
from circulo_server.grpc.statuses import Context, forget_frames, refuse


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


def add_api(server: grpc.aio.Server, dispatcher: Dispatcher, api: Api) -> None:
    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
    for rpc in api.descriptor.methods:
        if rpc.server_streaming:
            serve = partial(_serve, dispatcher.stream, Endpoint(api, rpc))
            handlers[rpc.name] = grpc.stream_stream_rpc_method_handler(serve)
        else:
            serve = partial(_serve, dispatcher.unary, Endpoint(api, rpc))
            handlers[rpc.name] = grpc.stream_unary_rpc_method_handler(serve)
    name = api.descriptor.full_name
    # Public calls wait in gRPC's one general queue. A registered method has a queue of its own.
    if api.is_public:
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
    else:
        server.add_registered_method_handlers(name, handlers)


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
