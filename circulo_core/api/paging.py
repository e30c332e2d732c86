"""Page sizes, and filling a page from rows of which some are hidden."""

from bisect import bisect
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from itertools import accumulate
from typing import Any, Self, TypeVar

import grpc
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from google.protobuf.message import Message

from circulo.internal.graph.v1.graph_pb2 import GetPageKeyRequest, GetPageKeyResponse
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo_core.api import limits
from circulo_core.api.page_tokens import PageTokens
from circulo_core.runtime.pacing import Pacer

T = TypeVar("T")
M = TypeVar("M", bound=Message)

# Each examined row's cursor, with the row, or with None if it is hidden.
Scanned = AsyncGenerator[tuple[Cursor, M | None], None]
# Yields the given number of rows after a cursor, and fewer only at the end of the list. The caller
# stops reading once the page is full, so a scan can load large rows a few at a time.
Scan = Callable[[Cursor, int], Scanned[M]]

SCAN_BUDGET = 5_000
MOST_ROWS_A_ROUND = 200


def page_size(requested: int) -> int:
    return min(requested or limits.PAGE_SIZE_DEFAULT, limits.PAGE_SIZE_MAX)


class Pages:
    """Builds pages and tokens. The graph service stores the token key, as every list calls it."""

    def __init__(self, get_key: Callable[[GetPageKeyRequest], Awaitable[GetPageKeyResponse]]):
        self._get_key = get_key
        self._cipher: AESSIV | None = None

    @classmethod
    def of(cls, graph: grpc.aio.Channel) -> Self:
        return cls(GraphInternalServiceStub(graph).GetPageKey)

    async def tokens(self, cursor_type: type[M], *query: object) -> PageTokens[M]:
        self._cipher = self._cipher or AESSIV((await self._get_key(GetPageKeyRequest())).key)
        return PageTokens(self._cipher, cursor_type, *query)

    async def fill(
        self,
        request: Any,
        query: object,
        scan: Scan[M],
        start: Cursor,
        is_spent: Callable[[], bool] = lambda: False,
    ) -> tuple[list[M], str]:
        """The page that a list request asks for, and its `next_page_token`.

        A scan whose rows differ in cost keeps a budget of its own, and ends the page by `is_spent`.
        """
        tokens = await self.tokens(Cursor, request.DESCRIPTOR.name, request.viewer_id, query)
        cursor = tokens.read(request.page_token) if request.page_token else start
        size, room = page_size(request.page_size), limits.PAGE_BYTES
        items: list[M] = []
        # One more than a page, to know whether there is a next one.
        limit, budget, pacer = size + 1, SCAN_BUDGET, Pacer()
        while limit := min(limit, budget):
            budget_before = budget
            async with aclosing(scan(cursor, limit)) as rows:
                async for row_cursor, item in rows:
                    if item is not None:
                        room -= item.ByteSize()
                        if len(items) == size or room < 0:
                            return items, tokens.write(cursor)
                        items.append(item)
                    cursor, budget = row_cursor, budget - 1
                    if is_spent():
                        return items, tokens.write(cursor)
            if budget_before - budget < limit:
                return items, ""
            limit = min(4 * limit, MOST_ROWS_A_ROUND)
            await pacer.rest()
        return items, tokens.write(cursor)


def fitting(
    items: Sequence[T], size_of: Callable[[T], int], room: int = limits.PAGE_BYTES
) -> Sequence[T]:
    """The longest prefix of `items` whose sizes add up to at most `room`."""
    return items[: bisect(list(accumulate(map(size_of, items))), room)]
