"""Indexing and finding users and communities."""

from collections.abc import Callable, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any, TypeVar

import grpc

from circulo.graph.v1.community_pb2 import Community
from circulo.graph.v1.user_pb2 import User
from circulo.internal.graph.v1.graph_pb2 import GraphEvent, ListNamesRequest, Name
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo_core.batching import chunks
from circulo_core.database import Database, Work
from circulo_core.graph_facts import GraphFacts
from circulo_core.keys import ABOVE_ALL
from circulo_core.loaders import BATCH_POSTS
from circulo_core.paging import Pages, Scanned
from circulo_core.sources import source_id
from circulo_core.visibility import Profiles, Viewer, may_meet
from search_svc import store
from search_svc.store import Index
from search_svc.words import Words

M = TypeVar("M", User, Community)


class NameSearch:
    def __init__(self, database: Database, graph: grpc.aio.Channel) -> None:
        self._database = database
        self._graph = GraphInternalServiceStub(graph)
        self._facts = GraphFacts(graph)
        self._pages = Pages.of(graph)

    async def search(
        self, request: Any, index: Index, show: Callable[[Viewer, str, Profiles], M | None]
    ) -> tuple[list[M], str]:
        query = Words.of(request.query)
        terms = query.query_terms(by_prefix=True)

        async def scan(cursor: Cursor, limit: int) -> Scanned[M]:
            found = await self._database.snapshot(
                store.find_names, index, terms, cursor.position, limit
            )
            viewer, profiles = await self._facts.about(request.viewer_id, set(found.values()))

            def hit(source: str) -> M | None:
                # Matched as it is shown, so that what is hidden of it can't be guessed at.
                shown = (
                    show(viewer, source, profiles) if may_meet(viewer, source, profiles) else None
                )
                return shown if shown and query.are_in(_words(source, shown), True) else None

            for key, source in found.items():
                yield Cursor(position=key), hit(source)

        return await self._pages.fill(request, request.query, scan, Cursor(position=ABOVE_ALL))

    async def digest(self, events: Sequence[GraphEvent]) -> Work:
        sources = {source for event in events for source in event.renamed}
        documents: dict[str, tuple[int, str]] = {}
        for chunk in chunks(sources, BATCH_POSTS):
            documents |= _documents(await self._names(ListNamesRequest(sources=chunk)))
        return partial(store.replace_names, sources=sources, documents=documents)

    async def rescan(self, after: str, _size: int) -> tuple[Work, str | None]:
        documents = _documents(await self._names(ListNamesRequest(after=after)))
        work = partial(store.replace_names_after, after=after, documents=documents)
        return work, max(documents, default=None)

    async def _names(self, request: ListNamesRequest) -> Sequence[Name]:
        return (await self._graph.ListNames(request)).names


def _words(source: str, named: User | Community | Name) -> Words:
    return Words.of(source_id(source), named.display_name, getattr(named, "description", ""))


def _documents(found: Sequence[Name]) -> dict[str, tuple[int, str]]:
    return {n.source: (_key(n), _words(n.source, n).index_terms(by_prefix=True)) for n in found}


def _key(name: Name) -> int:
    """Higher for a shorter name, which is the closer match; then 55 bits that tell it apart."""
    length = min(len(name.display_name or source_id(name.source)), 255)
    return (255 - length) << 55 | int.from_bytes(blake2b(name.source.encode()).digest()[:8]) >> 9
