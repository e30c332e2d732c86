"""Serves each public RPC by the Connect protocol, and hands its calls to the dispatcher.

The library does the protocol: framing, time-outs, and errors. It passes messages through as bytes,
and reads no request until the dispatcher asks for it.
"""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from http import HTTPStatus
from math import ceil
from typing import Any

from connectrpc import server as connect
from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext

from circulo.contract import RPCS, path_of, service_of
from circulo_core.api import limits, wire
from circulo_core.api.rpc import Api
from circulo_core.errors import ApiError, InvalidField, RateLimited
from circulo_server.dispatch import Dispatcher
from circulo_server.endpoint import Endpoint
from circulo_server.http import json_requests, json_responses
from circulo_server.http.asgi import Receive, Refusal, Scope, Send
from circulo_server.http.message_classes import class_of
from circulo_server.refusals import details_of, forget_frames

# A transport takes this much without waiting for the client.
_BUFFERED_BYTES = 65_536
# How long the rest of a refused request is read, so that its sender gets to read the refusal.
_LINGER_SECONDS = 1
_current = ContextVar["HttpCall"]("http_call")


class _Gzip(GzipCompression):
    """Takes a single gzip member. The library's time is quadratic in their number."""

    def decompress(self, data: bytes | bytearray | memoryview, read_max_bytes: Any = None) -> bytes:
        decompressor = zlib.decompressobj(wbits=31)
        with suppress(zlib.error):
            plain = decompressor.decompress(data, read_max_bytes)
            if decompressor.eof and not decompressor.unused_data:
                return plain
        problem = f"isn't gzip data of up to the limit of {read_max_bytes:,} bytes"
        raise ConnectError(Code.INVALID_ARGUMENT, problem)


class HttpCall:
    """One request and its response. It is the dispatcher's `Call`, and the library's ASGI."""

    context: RequestContext[Any, Any]
    # For a stream: the request, which the library takes out of its envelope.
    requests: AsyncIterator[bytes]

    def __init__(
        self, endpoint: Endpoint, headers: dict[str, str], receive: Receive, send: Send
    ) -> None:
        self._endpoint = endpoint
        self._headers = headers
        self._receive = receive
        self._send = send
        self._is_json = _codec_of(endpoint, headers) == "json"
        self._has_told_library = False
        self._has_body = asyncio.Event()
        # A stream's next message, or None at its end.
        self.outbox = asyncio.Queue[bytes | None]()
        self.done_callbacks: list[Callable[[], object]] = []

    def metadata(self) -> Mapping[str, str]:
        return self._headers

    def seconds_left(self) -> float | None:
        return None if (millis := self.context.timeout_ms) is None else millis / 1000

    def connection(self) -> str:
        return f"http:{self.context.client_address}"

    async def read(self) -> bytes | None:
        data = await (self._read_envelope() if self._endpoint.is_stream else self._read_body())
        if data is None or not self._is_json:
            return data
        return await json_requests.to_protobuf(self._endpoint.rpc, data)

    async def write(self, data: bytes) -> None:
        self.outbox.put_nowait(await self.encoded(data))
        await self.outbox.join()

    def when_done(self, callback: Callable[[], object]) -> None:
        self.done_callbacks.append(callback)

    async def encoded(self, data: bytes) -> bytes:
        message_type = self._endpoint.rpc.output_type
        return await json_responses.to_json(message_type, data) if self._is_json else data

    async def receive_for_library(self) -> Any:
        """The library would read a unary body before its token is checked, so it is shown none."""
        if not self._endpoint.is_stream:
            if not self._has_told_library:
                self._has_told_library = True
                return {"type": "http.request"}
            # From here on, it only watches for the client to leave.
            await self._has_body.wait()
        return await self._receive()

    async def send_for_library(self, message: Any) -> None:
        """uvicorn waits for a slow client before a write, so an empty write follows a large one."""
        if len(message.get("body", b"")) > _BUFFERED_BYTES:
            await self._send({**message, "more_body": True})
            message = {**message, "body": b""}
        is_unread = not (self._endpoint.is_stream or self._has_body.is_set())
        if (
            is_unread
            and "body" in message
            and self._headers.get("connection", "").lower() == "close"
        ):
            await self._discard_body()
        await self._send(message)

    async def _read_body(self) -> bytes | None:
        check_size = partial(wire.check_size, self._endpoint.request_name)
        check_size(int(self._headers.get("content-length", 0)), self._endpoint.most_bytes)
        parts, size = [], 0
        while (message := await self._receive())["type"] == "http.request":
            parts.append(message["body"])
            check_size(size := size + len(parts[-1]), self._endpoint.most_bytes)
            if not message["more_body"]:
                self._has_body.set()
                return self._decompressed(b"".join(parts))
        return None

    def _decompressed(self, body: bytes) -> bytes:
        """Some Connect clients compress every request. The library refuses other encodings."""
        if self._headers.get("content-encoding") != "gzip":
            return body
        try:
            return _Gzip().decompress(body, self._endpoint.most_bytes)
        except ConnectError as error:
            raise InvalidField(self._endpoint.request_name, error.message) from None

    async def _discard_body(self) -> None:
        """Closing a socket with unread bytes resets it, and the client then loses the answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while (await self._receive()).get("more_body"):
                    pass

    async def _read_envelope(self) -> bytes | None:
        """Reads to the body's end, because only then does the library notice a client leaving."""
        try:
            data = await anext(self.requests, None)
            if await anext(self.requests, None) is None:
                return data
            cause = "there is more than one"
        except ConnectError as error:
            cause = error.message
        raise InvalidField(
            self._endpoint.request_name,
            f"must come in one envelope, after a zero byte and its length in four ({cause})",
        )


class _Bytes:
    """A codec that leaves messages as they are."""

    def __init__(self, name: str) -> None:
        self._name = name

    def name(self) -> str:
        return self._name

    def encode(self, message: bytes) -> bytes:
        return message

    def decode(self, data: bytes | bytearray, message_class: type[Any]) -> Any:
        return bytes(data)


class _Application(connect.ConnectASGIApplication[None]):
    @property
    def path(self) -> str:
        return "/"


class ConnectRpcs:
    def __init__(self, apis: Sequence[Api], dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._endpoints = {
            path_of(rpc): Endpoint(api, rpc)
            for api in apis
            if api.is_public
            for rpc in api.descriptor.methods
        }
        self._application: Any = _Application(
            service=None,
            endpoints=lambda _: {p: self._described(e) for p, e in self._endpoints.items()},
            read_max_bytes=limits.REQUEST_BYTES,
            compressions=[_Gzip()],
            codecs=[_Bytes("json"), _Bytes("proto")],
        )

    async def __call__(
        self, scope: Scope, headers: dict[str, str], receive: Receive, send: Send
    ) -> None:
        if not (endpoint := self._endpoints.get(scope["path"])):
            raise Refusal(HTTPStatus.NOT_FOUND, "unimplemented", _no_such_rpc(scope["path"]))
        if scope["method"] != "POST":
            status = HTTPStatus.METHOD_NOT_ALLOWED
            raise Refusal(status, "unimplemented", "every RPC takes POST", [("allow", "POST")])
        # The library fails on a header that isn't UTF-8. It isn't told that a client accepts gzip,
        # because compressing a large answer would hold up every other call.
        scope["headers"] = [
            (name, value)
            for name, value in scope["headers"]
            if value.isascii() and not name.endswith(b"accept-encoding")
        ]
        _current.set(call := HttpCall(endpoint, headers, receive, send))
        try:
            await self._application(scope, call.receive_for_library, call.send_for_library)
        finally:
            for callback in call.done_callbacks:
                callback()

    def _described(self, endpoint: Endpoint) -> Any:
        # A stream is described as bidirectional, which is the same on the wire, so that the library
        # reads its request on demand.
        method = MethodInfo(
            name=endpoint.rpc.name,
            service_name=endpoint.rpc.containing_service.full_name,
            input=bytes,
            output=bytes,
            idempotency_level=IdempotencyLevel.UNKNOWN,
            stream_type=StreamType.BIDI_STREAM if endpoint.is_stream else StreamType.UNARY,
        )
        if endpoint.is_stream:
            return connect.Endpoint.bidi_stream(method, partial(self._stream, endpoint))
        return connect.Endpoint.unary(method, partial(self._unary, endpoint))

    async def _unary(
        self, endpoint: Endpoint, _: bytes, context: RequestContext[Any, Any]
    ) -> bytes:
        call = _current.get()
        call.context = context
        try:
            return await call.encoded(await self._dispatcher.unary(endpoint, call))
        except ApiError as error:
            refusal = _as_connect_error(error, context)
        raise refusal

    async def _stream(
        self, endpoint: Endpoint, requests: AsyncIterator[bytes], context: RequestContext[Any, Any]
    ) -> AsyncIterator[bytes]:
        """The dispatcher pushes messages and the library pulls them, so they meet at `outbox`."""
        call = _current.get()
        call.context, call.requests = context, requests
        sending = asyncio.create_task(self._dispatcher.stream(endpoint, call))
        sending.add_done_callback(lambda _: call.outbox.put_nowait(None))
        try:
            while (data := await call.outbox.get()) is not None:
                yield data
                del data
                call.outbox.task_done()
        finally:
            sending.cancel()
            (error,) = await asyncio.gather(sending, return_exceptions=True)
        if isinstance(error, ApiError):
            raise _as_connect_error(error, context)


def _codec_of(endpoint: Endpoint, headers: Mapping[str, str]) -> str:
    """A page can send other content types to any site without asking, so none of them is taken."""
    prefix = "application/connect+" if endpoint.is_stream else "application/"
    given = headers.get("content-type", "").partition(";")[0].strip().lower()
    if given not in (f"{prefix}json", f"{prefix}proto"):
        problem = f"{endpoint.rpc.name} takes `Content-Type: {prefix}json`, or `{prefix}proto`"
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "invalid_argument", problem)
    return given.removeprefix(prefix)


def _no_such_rpc(path: str) -> str:
    if not (rpc := RPCS.get(re.split("[./]", path.rstrip("/"))[-1])):
        console = "; the console needs --console" if path == "/" else ""
        return f"there is no such RPC; a path is like {path_of(RPCS['GetHomeFeed'])}{console}"
    if path != path_of(rpc):
        return f"the path of {rpc.name} is {path_of(rpc)}"
    return f"this server doesn't run the {service_of(rpc)} service"


def _as_connect_error(error: ApiError, context: RequestContext[Any, Any]) -> ConnectError:
    forget_frames(error)
    if isinstance(error, RateLimited):
        context.response_headers["retry-after"] = str(ceil(error.retry_seconds))
    # Connect adds each detail as plain JSON, under `debug`, if it is given in its own classes.
    details = [
        class_of(each.DESCRIPTOR).from_binary(each.SerializeToString())
        for each in details_of(error)
    ]
    return ConnectError(Code[error.reason.code], error.message, details)
