"""Calls, pages and streams for asyncio. A client belongs to the event loop that first uses it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from time import monotonic
from typing import Any, Generic, Self, TypeVar

import grpc
from google.protobuf.message import Message
from tenacity import AsyncRetrying

from circulo.client.errors import CirculoError
from circulo.client.session import Session, note_progress, prepared, resume_field

R = TypeVar("R")


class AsyncStream(Generic[R]):
    """Survives a cancelled `anext`, as under `wait_for`, which would end a plain generator."""

    def __init__(self, messages: AsyncGenerator[R, None]) -> None:
        self._messages = messages
        self._next: asyncio.Future[R | None] | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> R:
        self._next = reading = self._next or asyncio.ensure_future(anext(self._messages, None))
        await asyncio.wait([reading])
        self._next = None
        if reading.cancelled() or (message := reading.result()) is None:
            raise StopAsyncIteration
        return message

    async def aclose(self) -> None:
        if self._next:
            self._next.cancel()
            await asyncio.wait([self._next])
        await self._messages.aclose()

    def __del__(self) -> None:
        if self._next and not self._next.get_loop().is_closed():
            self._next.get_loop().call_soon_threadsafe(self._next.cancel)


class Asyncio(Session):
    _GRPC = grpc.aio

    async def call(self, request: Message) -> Any:
        """Sends a request that is already built, to the RPC that it is named after."""
        request, end = prepared(request), monotonic() + self._timeout

        async def attempt() -> Any:
            with self._explaining(request), self._until_closed():
                return await self._send(request, end - monotonic())
            raise ValueError("the client is closed")

        return await AsyncRetrying(**self._policy())(attempt)

    async def pages(self, request: Message) -> AsyncIterator[Any]:
        walk = prepared(request)
        while True:
            page = await self.call(walk)
            walk.page_token = page.next_page_token
            yield page
            if not walk.page_token:
                return

    def stream(self, request: Message) -> AsyncStream[Any]:
        return AsyncStream(self._resuming(request))

    async def close(self) -> None:
        """Also ends the client's streams and `with_options` views. Closing a view does nothing."""
        for channel in self._begin_closing():
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _resuming(self, request: Message) -> AsyncGenerator[Any, None]:
        request, is_resuming = prepared(request), False

        async def begin() -> tuple[AsyncGenerator[Any, None], Any]:
            rest = self._responses(request)
            return rest, await anext(rest, None)

        while not self._closed.is_set():
            rest, response = await AsyncRetrying(**self._policy(is_resuming)).wraps(begin)()
            try:
                async with aclosing(rest):
                    while response is not None:
                        yield response
                        response = await anext(rest, None)
                return
            except CirculoError as error:
                await asyncio.sleep(self._seconds_to_resume(error))
                is_resuming = True

    async def _responses(self, request: Message) -> AsyncGenerator[Any, None]:
        if self._closed.is_set():
            return
        call = self._send(request)
        try:
            with self._explaining(request), self._until_closed():
                async with asyncio.timeout(self._timeout if resume_field(request) else None):
                    response = await call.read()
                while response is not grpc.aio.EOF:
                    note_progress(request, response)
                    yield response
                    response = await call.read()
        except TimeoutError:
            raise self._late(request) from None
        finally:
            call.cancel()

    @contextmanager
    def _until_closed(self) -> Iterator[None]:
        """Swallows the `CancelledError` that grpc.aio raises when its channel is closed."""
        try:
            yield
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if not self._closed.is_set() or (task and task.cancelling()):
                raise
