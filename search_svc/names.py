from collections.abc import AsyncGenerator, Callable, Sequence
from hashlib import blake2b
from typing import Any, TypeVar

import grpc

from circulo.graph.v1.community_pb2 import Community
from circulo.graph.v1.user_pb2 import User
from circulo.internal.graph.v1.graph_pb2 import GraphEvent, ListNamesRequest, Name
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo_core.api.paging import Pages, Scanned
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.sources import source_id
from circulo_core.domain.text import fold_phrase
from circulo_core.domain.visibility import Profiles, Viewer, may_meet
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.pacing import Pacer
from circulo_core.storage.database import Database
from search_svc import store
from search_svc.query import Query
from search_svc.store import Document, Index, Match
from search_svc.words import Words, checksum, encoded

M = TypeVar("M", User, Community)

# With the longest descriptions, this many names take a megabyte.
_NAMES_A_CALL = 64


class NameSearch:
    def __init__(self, database: Database, graph: grpc.aio.Channel) -> None:
        self._database = database
        self._facts = GraphFacts(graph)
        self._pages = Pages.of(graph)

    async def search(
        self, request: Any, index: Index, show: Callable[[Viewer, str, Profiles], M | None]
    ) -> tuple[list[M], str]:
        query = Query(request.query, by_prefix=True)
        exact: list[str] = _exact_terms(request.query, request.query)
        # Each part leaves out the rows of the earlier parts, so paging meets each row once.
        coded = [*map(checksum, exact)]
        parts = [Match([term], coded[:n], is_rare=True) for n, term in enumerate(coded)]
        parts.append(Match(query.terms, coded))

        async def is_hit(source: str, shown: M) -> bool:
            # Only what the viewer sees is matched, so that no search reveals a hidden description.
            has_words = await query.is_in(_texts(source, shown), shown)
            return has_words or bool({*exact} & {*_exact_terms_of(source, shown)})

        async def scan(cursor: Cursor, limit: int) -> Scanned[M]:
            found = await self._database.snapshot(
                store.find_names, index, parts, cursor.part, cursor.position, limit
            )
            viewer, profiles = await self._facts.about(request.viewer_id, {s for *_, s in found})
            for part, key, source in found:
                shown = (
                    show(viewer, source, profiles) if may_meet(viewer, source, profiles) else None
                )
                hit = shown if shown and await is_hit(source, shown) else None
                yield Cursor(part=part, position=key), hit

        start = Cursor(position=ABOVE_ALL)
        return await self._pages.fill(request, request.query, scan, start, query.is_spent)


class NameCorpus:
    """The names of users and communities. Each item is a source."""

    indexed_after = staticmethod(store.sources_after)
    indexed_bytes = staticmethod(store.name_sizes)
    replace = staticmethod(store.replace_names)

    def __init__(self, graph: grpc.aio.Channel) -> None:
        self._graph = GraphInternalServiceStub(graph)

    def changed_by(self, event: GraphEvent) -> Sequence[str]:
        return event.renamed

    async def items_after(self, item: str, limit: int) -> list[str]:
        found = await self._graph.ListNames(ListNamesRequest(after=item, limit=limit))
        return [name.source for name in found.names]

    async def documents(
        self, items: Sequence[str], max_bytes: int
    ) -> AsyncGenerator[tuple[str, Document | None], None]:
        pacer = Pacer()
        for sources in chunks(items, _NAMES_A_CALL):
            found = await self._graph.ListNames(ListNamesRequest(sources=sources))
            names = {name.source: name for name in found.names}
            for source in sources:
                yield source, await _document(names[source], pacer) if source in names else None
            if (max_bytes := max_bytes - found.ByteSize()) < 0:
                return


async def _document(name: Name, pacer: Pacer) -> Document:
    words = await Words.of_texts(_texts(name.source, name), pacer)
    terms = words.index_terms(by_prefix=True).union(_exact_terms_of(name.source, name))
    return Document(_key(name), await encoded(terms, pacer))


def _texts(source: str, named: User | Community | Name) -> list[str]:
    return [source_id(source), named.display_name, getattr(named, "description", "")]


def _exact_terms_of(source: str, named: User | Community | Name) -> list[str]:
    return _exact_terms(source_id(source), named.display_name)


def _exact_terms(id_: str, display_name: str) -> list[str]:
    """Returns exact-match terms, closest first. Each has a space, so no word can equal it."""
    spellings = {
        "id": id_.strip(),
        "folded id": fold_phrase(id_),
        "name": fold_phrase(display_name),
    }
    return [f"{kind} {text.lstrip('@#') or text}" for kind, text in spellings.items() if text]


def _key(name: Name) -> int:
    """Returns the index key: higher for a shorter name, the closer match, then a 55-bit hash."""
    length = min(len(name.display_name or source_id(name.source)), 255)
    return (255 - length) << 55 | int.from_bytes(blake2b(name.source.encode()).digest()[:8]) >> 9
