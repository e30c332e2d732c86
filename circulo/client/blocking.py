"""Calls, pages and streams that block. Threads may share one client."""

from collections.abc import Generator, Iterator
from contextlib import closing
from threading import Timer
from time import monotonic
from typing import Any, Self

import grpc
from google.protobuf.message import Message
from tenacity import Retrying

from circulo.client.errors import CirculoError
from circulo.client.session import Session, note_progress, prepared, resume_field


class Blocking(Session):
    _GRPC = grpc

    def call(self, request: Message) -> Any:
        """Sends a request that is already built, to the RPC that it is named after."""
        request, end = prepared(request), monotonic() + self._timeout

        def attempt() -> Any:
            with self._explaining(request):
                return self._send(request, end - monotonic())

        return Retrying(self._sleep, **self._policy())(attempt)

    def pages(self, request: Message) -> Iterator[Any]:
        walk = prepared(request)
        while True:
            page = self.call(walk)
            walk.page_token = page.next_page_token
            yield page
            if not walk.page_token:
                return

    def stream(self, request: Message) -> Generator[Any, None, None]:
        request, is_resuming = prepared(request), False

        def begin() -> tuple[Generator[Any, None, None], Any]:
            rest = self._responses(request)
            return rest, next(rest, None)

        while not self._closed.is_set():
            rest, response = Retrying(self._sleep, **self._policy(is_resuming))(begin)
            try:
                with closing(rest):
                    while response is not None:
                        yield response
                        response = next(rest, None)
                return
            except CirculoError as error:
                self._sleep(self._seconds_to_resume(error))
                is_resuming = True

    def channel(self, service: str) -> grpc.Channel:
        """A service's channel, for your own stubs, such as a health check. It adds no token."""
        channel: grpc.Channel = self._channel(service)
        return channel

    def close(self) -> None:
        """Also ends the client's streams and `with_options` views. Closing a view does nothing."""
        for channel in self._begin_closing():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    def _responses(self, request: Message) -> Generator[Any, None, None]:
        if self._closed.is_set():
            return
        call = self._send(request)
        first_message_timer = Timer(self._timeout, call.cancel)
        try:
            if resume_field(request):
                first_message_timer.start()
            with self._explaining(request):
                for response in call:
                    first_message_timer.cancel()
                    note_progress(request, response)
                    yield response
        except CirculoError:
            if not self._closed.is_set():
                if call.cancelled():
                    raise self._late(request) from None
                raise
        finally:
            first_message_timer.cancel()
            call.cancel()
