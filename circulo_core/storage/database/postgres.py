"""A store in PostgreSQL, which any number of replicas share."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Concatenate

import asyncpg
from sqlalchemy import Connection, Engine, event, text
from sqlalchemy.exc import DBAPIError, DisconnectionError
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import greenlet_spawn

from circulo_core.errors import Unavailable, UsageError
from circulo_core.storage.database import (
    ENGINE_OPTIONS,
    Database,
    P,
    T,
    Work,
    attempt_each,
    describe,
)
from circulo_core.storage.database.prepared import Prepared
from circulo_core.storage.schema import Schema, Version

_SESSION = {
    "application_name": "circulo",
    # Every statement is a lookup by index, so one plan fits all values and all table sizes.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "jit": "off",
    # A frozen replica's snapshot would hold up vacuum and migrations.
    "idle_in_transaction_session_timeout": "60s",
}
_FAILURES = (
    DBAPIError,
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.TargetServerAttributeNotMatched,
)
_CONFIGURATION_ERRORS = (
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.UndefinedObjectError,
)

# An advisory lock has two keys: the schema's and the store's.
_LOCK_KEYS = "hashtext(coalesce(current_schema(), '')), hashtext(:name)"
# The logical message makes every commit wait for a synchronous standby. Otherwise the retry of a
# write whose wait timed out would find its rows, change nothing, and be acknowledged at once.
_LOCK_WRITES = Prepared(
    text(
        f"SELECT pg_advisory_xact_lock({_LOCK_KEYS}), pg_logical_emit_message(true, 'circulo', '')"
    )
)
_BEGIN = Prepared(text("BEGIN ISOLATION LEVEL READ COMMITTED"))
_COMMIT = Prepared(text("COMMIT"))
_EVICT_STALLED_WRITER = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
      AND (classid::int, objid::int) = ({_LOCK_KEYS})
      AND application_name = 'circulo' AND xact_start < now() - make_interval(secs => :seconds)
""")


async def _connect(url: str) -> Any:
    """asyncpg parses the URL, not SQLAlchemy, so that the URL means the same as in psql."""
    try:
        connection = await asyncpg.connect(
            url, server_settings=_SESSION, target_session_attrs="primary"
        )
    except _CONFIGURATION_ERRORS as error:
        raise UsageError(f"PostgreSQL refused the database URL: {error}") from None
    except (ValueError, OverflowError):
        # The exception's message may quote a part of the password.
        raise UsageError(
            "a database URL doesn't parse; give postgresql://USER:PASSWORD@HOST:PORT/NAME, "
            "with special characters percent-encoded"
        ) from None
    if (encoding := connection.get_settings().server_encoding) != "UTF8":
        connection.terminate()
        raise UsageError(f"the database is in {encoding}; create it with ENCODING 'UTF8'")
    return connection


@asynccontextmanager
async def migration_lock(url: str) -> AsyncIterator[None]:
    """Lets one migration run at a time, including that of a CQL feed store, which has no locks."""
    try:
        connection = await _connect(url)
        await connection.execute("SELECT pg_advisory_lock(hashtext('circulo migrate'))")
    except _FAILURES as error:
        raise UsageError(f"can't reach --database-url: {str(error) or 'no answer'}") from None
    try:
        yield
    finally:
        connection.terminate()


def pool(url: str, size: int, resources: AsyncExitStack) -> Engine:
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=lambda: _connect(url),
        pool_size=size,
        max_overflow=0,
        pool_timeout=None,
        **ENGINE_OPTIONS,
    )

    @event.listens_for(engine.sync_engine, "checkout")
    def replace_if_closed(connection: Any, *_: object) -> None:
        if connection.driver_connection.is_closed():
            raise DisconnectionError

    resources.push_async_callback(engine.dispose)
    return engine.sync_engine


class PostgresDatabase(Database):
    """Writers take turns by an advisory lock, which gives the log its commit order."""

    _BEGIN_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, engine: Engine, schema: Schema, timeout: float) -> None:
        super().__init__(engine, schema)
        self._timeout = timeout
        self._running: set[asyncio.Task[Any]] = set()

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        try:
            # Allows for one commit ahead of this write and for its own, however long the queue is.
            async with asyncio.timeout(2 * self._timeout):
                return await super().write(work, *args, **kwargs)
        except TimeoutError as error:
            raise self._unavailable(error) from error

    async def write_unordered(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.read(work, *args, **kwargs)

    async def migrate(self) -> Version:
        def upgrade(connection: Connection) -> Version:
            self._begin_write(connection)
            # Under this name, `_EVICT_STALLED_WRITER` spares the migration however long it takes.
            connection.exec_driver_sql("SET LOCAL application_name = 'circulo migrate'")
            connection.exec_driver_sql("SET LOCAL enable_seqscan = on")
            found = self._schema.upgrade(connection)
            connection.exec_driver_sql("COMMIT")
            return found

        return await self._execute(upgrade, timeout=None)

    async def close(self) -> None:
        await super().close()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _run(self, work: Callable[[Connection], T]) -> T:
        # In a task of its own, because cancelling a query would discard the connection.
        task = asyncio.create_task(self._execute(work, self._timeout))
        self._running.add(task)
        task.add_done_callback(self._forget)
        return await asyncio.shield(task)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()

    async def _execute(self, work: Callable[[Connection], T], timeout: float | None) -> T:
        try:
            # The first cancellation asks the server to stop, and the second hangs up on it.
            async with asyncio.timeout(timeout and timeout + 0.2), asyncio.timeout(timeout):
                return await greenlet_spawn(self._with_connection, work)
        except UsageError as error:
            raise self._unavailable(error) if self._is_checked else error from None
        except _FAILURES as error:
            raise self._unavailable(describe(error)) from error

    def _with_connection(self, work: Callable[[Connection], T]) -> T:
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            try:
                return work(connection)
            finally:
                if not driver.is_closed() and driver.is_in_transaction():
                    connection.exec_driver_sql("ROLLBACK")

    async def _transact(self, works: list[Work]) -> list[Any]:
        def transact(connection: Connection) -> list[Any]:
            self._begin_write(connection)
            results = attempt_each(connection, works)
            _COMMIT(connection)
            return results

        try:
            return await self._run(transact)
        except Unavailable as error:
            if isinstance(error.__cause__, TimeoutError):
                await self._evict_stalled_writer()
            raise

    def _begin_write(self, connection: Connection) -> None:
        _BEGIN(connection)
        _LOCK_WRITES(connection, name=self._schema.name)

    async def _evict_stalled_writer(self) -> None:
        """Ends a frozen replica's session, which keeps the lock. A live one times out by itself."""
        parameters = {"name": self._schema.name, "seconds": self._timeout}
        with suppress(Unavailable):
            await self._run(lambda c: c.execute(_EVICT_STALLED_WRITER, parameters))
