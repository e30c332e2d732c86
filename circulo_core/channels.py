"""How a service's stubs reach another service: in this process, or over the network.

Either way, a call that fails raises `ApiError`.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

import grpc
from google.protobuf.message import Message

from circulo_core.errors import Unavailable
from circulo_core.rpc import Method
from circulo_core.targets import grpc_target

_TIMEOUT = 2.0


class LocalChannel:
    """Hands messages straight to servicers, so neither side may change one that it was given."""

    def __init__(self, methods: Mapping[str, Method]) -> None:
        self._methods = methods

    def unary_unary(self, path: str, **_codecs: Any) -> Method:
        async def call(request: Message, timeout: float | None = None) -> Message:
            try:
                async with asyncio.timeout(timeout):
                    return await self._methods[path](request)
            except TimeoutError as error:
                raise Unavailable(_service_name(path)) from error

        return call


class RemoteChannel:
    def __init__(self, target: str) -> None:
        # By default gRPC waits up to 120 s between attempts to reconnect.
        options = [
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1_000),
        ]
        self._channel = grpc.aio.insecure_channel(grpc_target(target), options)
        self._channel.get_state(try_to_connect=True)

    def unary_unary(self, path: str, **codecs: Any) -> Method:
        rpc: grpc.aio.UnaryUnaryMultiCallable[Message, Message]
        rpc = self._channel.unary_unary(path, **codecs)

        async def call(request: Message, timeout: float = _TIMEOUT) -> Message:
            try:
                response: Message | None = await rpc(request, timeout=timeout)
            except grpc.aio.AioRpcError as error:
                raise Unavailable(_service_name(path)) from error
            # grpc.aio returns None for an answer that doesn't parse.
            if response is None:
                raise Unavailable(_service_name(path))
            return response

        return call

    async def close(self) -> None:
        await self._channel.close(None)


def _service_name(path: str) -> str:
    return f"the {path.split('.')[-3]} service"
