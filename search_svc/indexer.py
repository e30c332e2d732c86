"""Keeps the index current. Events and rescans only queue items, and each step indexes a few."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from itertools import chain
from time import monotonic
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
# Items are weighed a few at a time, because SQLite has to read a row to tell its size.
_WEIGHED_AT_ONCE = 32
_REST_BESIDE_AN_IMPORT = 0.5


class Corpus(Protocol):
    """The things that one log reports on: posts, or names. Each is an item, named by a string."""

    def changed_by(self, event: Any) -> Sequence[str]: ...

    async def items_after(self, item: str, limit: int) -> Sequence[str]:
        """Returns the next items that exist in the service that owns them, in order."""

    def indexed_after(self, connection: Connection, item: str, limit: int) -> Sequence[str]:
        """Returns the next items that the index has, in order."""

    def indexed_bytes(self, connection: Connection, items: Sequence[str]) -> Mapping[str, int]: ...

    def documents(
        self, items: Sequence[str], max_bytes: int
    ) -> AsyncGenerator[tuple[str, Document | None], None]:
        """Yields the first items as they are now, with None for an item that is gone."""

    def replace(self, connection: Connection, documents: Mapping[str, Document | None]) -> None: ...


class Indexer:
    """Indexes one corpus. Replicas may repeat each other's work, but never undo it."""

    def __init__(self, source: LogClient, database: Database, corpus: Corpus) -> None:
        self._log = source.name
        self._database = database
        self._corpus = corpus
        self._size = StepSize(BATCH_POSTS)
        self._has_queued_many = False
        # Everything that was logged before this monotonic time is in the index.
        self.caught_up_time = 0.0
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
            # Any other folding version counts, so that a rollback rebuilds too. Replicas that
            # differ restart each other's rebuild, until only one version is left.
            await self.rebuild()
        self._has_queued_many, began = False, monotonic()
        more = await self._consumer.step()
        # While an import adds items faster than they can be indexed, a round queues them all and
        # indexes only the newest few. That leaves the import its CPU, and holds up no live post.
        if self._has_queued_many and more:
            return True
        with self._size.step() as size:
            has_more_queued = await self._index_queued(size)
        if self._has_queued_many:
            await asyncio.sleep(_REST_BESIDE_AN_IMPORT)
        if not (more or has_more_queued):
            self.caught_up_time = began
        return more or has_more_queued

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
        changed = [self._corpus.changed_by(event) for event in events]
        self._has_queued_many = max(map(len, changed)) > BATCH_POSTS
        return self._queueing(chain(*changed))

    async def _queue_next_range(self, after: str, size: int) -> tuple[Work, str | None]:
        """Queues a rescan's next items. Rows are replaced in place, so searches keep working."""
        if await self._database.read(queue.first, self._log, 1):
            # Waiting keeps the queue short, and ends the rescan only when every item is indexed.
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
        """Indexes the first queued items, and returns whether more are queued."""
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
                # If an item's ticket changed or is gone, a newer version is queued or indexed.
                taken = queue.take(connection, self._log, {i: tickets[i] for i in documents})
                self._corpus.replace(connection, {item: documents[item] for item in taken})
            return bool(queue.first(connection, self._log, 1))

        return await self._database.write(commit)

    def _quick_to_delete(self, connection: Connection, items: list[str], room: int) -> list[str]:
        """Returns the first items that fit, and at least one. Deleting costs as much as adding."""
        fitting: list[str] = []
        for some in chunks(items, _WEIGHED_AT_ONCE):
            sizes = self._corpus.indexed_bytes(connection, some)
            for item in some:
                room -= sizes.get(item, 0)
                if fitting and room < 0:
                    return fitting
                fitting.append(item)
        return fitting
