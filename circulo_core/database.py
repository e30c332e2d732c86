"""Runs a store's SQL. Stores are plain functions of a SQLAlchemy connection."""

import asyncio
import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from sqlalchemy import URL, Connection, create_engine
from sqlalchemy.exc import DBAPIError, OperationalError

from circulo_core.batching import Batcher
from circulo_core.errors import Unavailable
from circulo_core.schema import Schema

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[[Connection], Any]

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "cache_size = -64000",
    "temp_store = MEMORY",
    "wal_autocheckpoint = 16000",
)


class Database:
    """One SQLite file, with one writer.

    Statements run on the event loop: each is short, and on a thread it would wait for the GIL
    again after every row. Only the commit, which waits for the disk, goes to a thread.
    """

    def __init__(self, path: Path, schema: Schema) -> None:
        self._name = schema.name
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            json_serializer=partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
            hide_parameters=True,
        )
        self._writer = self._connect()
        self._writer.exec_driver_sql("BEGIN IMMEDIATE")
        schema.upgrade(self._writer)
        self._writer.exec_driver_sql("COMMIT")
        self._reader = self._connect()
        self._writes = Batcher[Work, Any](self._transact, capacity=256, concurrency=1)

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Each statement of `work` sees all that was committed before it."""
        try:
            return work(self._reader, *args, **kwargs)
        except DBAPIError as error:
            raise self._unavailable(error) from error

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` alone and atomically, and returns once it is on disk.

        Concurrent writes share one commit.
        """
        return cast(T, await self._writes(lambda connection: work(connection, *args, **kwargs)))

    async def close(self) -> None:
        await self._writes.drain()
        self._reader.close()
        self._writer.close()
        self.engine.dispose()

    def _connect(self) -> Connection:
        connection = self.engine.connect()
        for pragma in _PRAGMAS:
            connection.exec_driver_sql(f"PRAGMA {pragma}")
        return connection

    async def _transact(self, works: list[Work]) -> list[Any]:
        try:
            self._writer.exec_driver_sql("BEGIN IMMEDIATE")
            results = [_attempt(self._writer, work) for work in works]
            await asyncio.to_thread(self._writer.exec_driver_sql, "COMMIT")
        except DBAPIError as error:
            self._writer.connection.rollback()
            raise self._unavailable(error) from error
        return results

    def _unavailable(self, error: DBAPIError) -> Unavailable:
        logger.error("the %s database failed: %s", self._name, error.orig)
        return Unavailable(f"the {self._name} database")


def _attempt(connection: Connection, work: Work) -> Any:
    """The result of the work, or the exception that undid it."""
    connection.exec_driver_sql("SAVEPOINT work")
    try:
        return work(connection)
    except OperationalError:
        raise
    except Exception as error:
        connection.exec_driver_sql("ROLLBACK TO work")
        return error
