"""Makes an RPC a method of both clients, whose typed keywords are its request's fields."""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar, cast, overload

from google.protobuf.message import Message

from circulo.client.aio import Asyncio, AsyncStream
from circulo.client.blocking import Blocking

P = ParamSpec("P")
R = TypeVar("R", bound=Message)
T = TypeVar("T", bound=Message)


@dataclass(frozen=True)
class Unary(Generic[P, R]):
    request: Callable[P, Message]
    response: type[R]

    @overload
    def __get__(self, client: Blocking, owner: object) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: Asyncio, owner: object) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: Blocking | Asyncio, owner: object) -> Any:
        return lambda *args, **fields: client.call(_build(self.request, *args, **fields))


@dataclass(frozen=True)
class Stream(Generic[P, R]):
    request: Callable[P, Message]
    response: type[R]

    @overload
    def __get__(self, client: Blocking, owner: object) -> Callable[P, Generator[R, None, None]]: ...
    @overload
    def __get__(self, client: Asyncio, owner: object) -> Callable[P, AsyncStream[R]]: ...
    def __get__(self, client: Blocking | Asyncio, owner: object) -> Any:
        return lambda *args, **fields: client.stream(_build(self.request, *args, **fields))


@dataclass(frozen=True)
class Paged(Generic[P, R, T]):
    request: Callable[P, Message]
    response: type[R]
    item: type[T]

    @overload
    def __get__(self, client: Blocking, owner: object) -> "Pager[P, R, T]": ...
    @overload
    def __get__(self, client: Asyncio, owner: object) -> "AsyncPager[P, R, T]": ...
    def __get__(self, client: Blocking | Asyncio, owner: object) -> Any:
        return AsyncPager(self, client) if isinstance(client, Asyncio) else Pager(self, client)

    def items_of(self, page: R) -> list[T]:
        """Every list response has its items in field 1."""
        return list(getattr(page, page.DESCRIPTOR.fields_by_number[1].name))


@dataclass(frozen=True)
class Pager(Generic[P, R, T]):
    """Calling a pager returns one page. `pages` and `items` lazily fetch all remaining pages."""

    _rpc: Paged[P, R, T]
    _client: Blocking

    def __call__(self, *args: P.args, **fields: P.kwargs) -> R:
        return next(self.pages(*args, **fields))

    def pages(self, *args: P.args, **fields: P.kwargs) -> Iterator[R]:
        return self._client.pages(_build(self._rpc.request, *args, **fields))

    def items(self, *args: P.args, **fields: P.kwargs) -> Iterator[T]:
        return (item for page in self.pages(*args, **fields) for item in self._rpc.items_of(page))


@dataclass(frozen=True)
class AsyncPager(Generic[P, R, T]):
    _rpc: Paged[P, R, T]
    _client: Asyncio

    async def __call__(self, *args: P.args, **fields: P.kwargs) -> R:
        page: R = await self._client.call(_build(self._rpc.request, *args, **fields))
        return page

    def pages(self, *args: P.args, **fields: P.kwargs) -> AsyncIterator[R]:
        return self._client.pages(_build(self._rpc.request, *args, **fields))

    def items(self, *args: P.args, **fields: P.kwargs) -> AsyncIterator[T]:
        pages = self.pages(*args, **fields)
        return (item async for page in pages for item in self._rpc.items_of(page))


def _build(request: Callable[P, Message], /, *args: P.args, **fields: P.kwargs) -> Message:
    """Protobuf's own error for an id that is a number or a UUID wouldn't name the field."""
    for name, value in fields.items():
        if name.endswith("_id") and not isinstance(value, str | None):
            raise TypeError(f"{name} must be a str, not {type(value).__name__}; pass str(your_id)")
        if name.endswith("_ids") and isinstance(value, str):
            raise TypeError(f"{name} must be a list, or each letter would be an id")
    try:
        return request(*args, **fields)
    except (TypeError, ValueError) as error:
        descriptor = cast(type[Message], request).DESCRIPTOR
        error.add_note(
            f"{descriptor.name} takes the keywords {', '.join(descriptor.fields_by_name)}"
        )
        raise
