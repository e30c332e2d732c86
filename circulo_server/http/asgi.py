"""ASGI's types, and plain responses for what isn't an RPC's own answer."""

import json
from collections.abc import Awaitable, Callable, Iterable
from http import HTTPStatus
from typing import Any

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
Headers = Iterable[tuple[str, str]]


class Refusal(Exception):
    """A request that reaches no RPC. It is answered in the shape of Connect's errors."""

    def __init__(self, status: HTTPStatus, code: str, message: str, headers: Headers = ()) -> None:
        super().__init__(message)
        self._status, self._headers = status, headers
        self._body = json.dumps({"code": code, "message": message}).encode()

    async def send(self, send: Send) -> None:
        headers = [("content-type", "application/json"), *self._headers]
        await respond(send, self._status, headers, self._body)


def encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in headers]


async def respond(send: Send, status: HTTPStatus, headers: Headers, body: bytes = b"") -> None:
    await send({"type": "http.response.start", "status": status.value, "headers": encoded(headers)})
    await send({"type": "http.response.body", "body": body})
