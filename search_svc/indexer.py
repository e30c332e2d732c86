"""Keeps the index current. Events and rescans only queue items, and each step indexes a few."""

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Protocol

from sqlalchemy import Connection

from circulo_core.clients.loaders import BATCH_POSTS
from circulo_core.clients.logs import LogClient
from circulo_core.domain.text import FOLDING_VERSION
from circulo_core.events.consumer import LogConsumer
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.pacing import StepSize
from circulo_core.storage.database import Database, Work
from search_svc.store import Document, queue
from search_svc.tables import offsets

# For each item that a step may take, the bytes that it may load, write, and delete.
_BYTES_AN_ITEM = 512
# SQLite has to read a row to weigh it.
_WEIGHED_AT_ONCE = 32


class Corpus(Protocol):
    """What one log tells of: posts, or names. Each is an item, named by a string."""

    def changed_by(self, event: Any) -> Sequence[str]: ...

    async def items_after(self, item: str, limit: int) -> Sequence[str]:
        """The next items that exist, in order."""

    def indexed_after(self, connection: Connection, item: str, limit: int) -> Sequence[str]:
        """The next items that the index has, in order."""

    def indexed_bytes(self, connection: Connection, items: Sequence[str]) -> Mapping[str, int]: ...

    def documents(
        self, items: Sequence[str], max_bytes: int
    ) -> AsyncGenerator[tuple[str, Document | None], None]:
        """The first items as they are now, with None for one that is gone."""

    def replace(self, connection: Connection, documents: Mapping[str, Document | None]) -> None: ...


class Indexer:
    """Any number of replicas may run one. They may repeat each other's work, but never undo it."""

    def __init__(self, source: LogClient, database: Database, corpus: Corpus) -> None:
        self._log = source.name
        self._database = database
        self._corpus = corpus
        self._size = StepSize(BATCH_POSTS)
        self._consumer = LogConsumer[Any](
            source,
            database,
            offsets,
            self._queue_changed,
            self._queue_next_range,
            lambda event: len(corpus.changed_by(event)) or 1,
        )

    async def step(self) -> bool:
        if not await self._database.read(self._has_our_folding):
            # Any difference counts, so that a rollback rebuilds too. Replicas that differ start
            # each other's rebuild over, until one kind is left.
            await self.rebuild()
        more = await self._consumer.step()
        with self._size.step() as size:
            return await self._index_queued(size) or more

    async def rebuild(self) -> None:
        await self._consumer.start_rescan(
            partial(queue.set_folding, log=self._log, version=FOLDING_VERSION)
        )

    async def is_rebuilding(self) -> bool:
        is_current = await self._database.read(self._has_our_folding)
        return not is_current or await self._consumer.is_rescanning()

    def _has_our_folding(self, connection: Connection) -> bool:
        return queue.folding(connection, self._log) == FOLDING_VERSION

    async def _queue_changed(self, events: Sequence[Any]) -> Work:
        return self._queueing(item for event in events for item in self._corpus.changed_by(event))

    async def _queue_next_range(self, after: str, size: int) -> tuple[Work, str | None]:
        """Rows are replaced where they stand, so that the index serves throughout."""
        if await self._database.read(queue.first, self._log, 1):
            # Waiting keeps the queue short, and ends the rescan only when all of it is indexed.
            return self._queueing(()), after
        limit = min(size, BATCH_POSTS)
        existing = await self._corpus.items_after(after, limit)
        indexed = await self._database.read(self._corpus.indexed_after, after, limit)
        if not (existing or indexed):
            return self._queueing(()), None
        reached = min([*existing[-1:], *indexed[-1:]])
        return self._queueing(item for item in (*existing, *indexed) if item <= reached), reached

    def _queueing(self, items: Iterable[str]) -> Work:
        return partial(queue.add, log=self._log, items=set(items))

    async def _index_queued(self, size: int) -> bool:
        """Returns whether more is queued."""
        tickets = await self._database.read(queue.first, self._log, size)
        if not tickets:
            return False
        max_bytes = room = size * _BYTES_AN_ITEM
        items = await self._database.read(self._quick_to_delete, [*tickets], max_bytes)
        documents: dict[str, Document | None] = {}
        async with aclosing(self._corpus.documents(items, max_bytes)) as loaded:
            async for item, document in loaded:
                room -= len(document.terms) if document else 0
                if documents and room < 0:
                    break
                documents[item] = document

        def commit(connection: Connection) -> bool:
            # Another replica may have begun a rebuild with its folding, which ours would spoil.
            if self._has_our_folding(connection):
                # With another ticket or none, a newer version is queued or is already indexed.
                taken = queue.take(connection, self._log, {i: tickets[i] for i in documents})
                self._corpus.replace(connection, {item: documents[item] for item in taken})
            return bool(queue.first(connection, self._log, 1))

        return await self._database.write(commit)

    def _quick_to_delete(self, connection: Connection, items: list[str], room: int) -> list[str]:
        """The first items, and at least one. Deleting a row's terms costs as much as adding."""
        fitting: list[str] = []
        for some in chunks(items, _WEIGHED_AT_ONCE):
            sizes = self._corpus.indexed_bytes(connection, some)
            for item in some:
                room -= sizes.get(item, 0)
                if fitting and room < 0:
                    return fitting
                fitting.append(item)
        return fitting
