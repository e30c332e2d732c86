"""A fast path for the statements that nearly every request runs."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import asyncpg
from sqlalchemy import ARRAY, Connection, Dialect
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError
from sqlalchemy.types import TypeEngine
from sqlalchemy.util import await_


class _Row(asyncpg.Record):  # type: ignore[misc]
    """Gives asyncpg's records the attribute access and `_asdict` of SQLAlchemy's rows."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _asdict(self) -> dict[str, Any]:
        return dict(self)


class Prepared:
    """A statement that on PostgreSQL is compiled once and run on asyncpg, for a third of the CPU.

    Result columns must need no type conversion. A row gives them by index and as attributes.
    """

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self._text = ""
        self._fixed: dict[str, Any] = {}
        self._arguments: list[tuple[str, Callable[[Any], Any] | None]] = []

    def __call__(self, connection: Connection, /, **parameters: Any) -> Sequence[Any]:
        if connection.dialect.name != "postgresql":
            result = connection.execute(self._statement, parameters)
            return result.all() if result.returns_rows else ()
        if not self._text:
            self._compile(connection.dialect)
        given = self._fixed | parameters
        values = [send(given[name]) if send else given[name] for name, send in self._arguments]
        connection.dispatch.before_cursor_execute(connection, None, self._text, values, None, False)
        driver: Any = connection.connection.driver_connection
        try:
            rows: list[Any] = await_(driver.fetch(self._text, *values, record_class=_Row))
        except asyncio.CancelledError:
            # The server may never answer, and the connection's next user mustn't wait for it.
            connection.invalidate()
            raise
        except asyncpg.PostgresError as error:
            raise _kind_of(error)(self._text, None, error) from error
        except (asyncpg.InterfaceError, asyncpg.InternalClientError, OSError) as error:
            # The server has hung up, or has said that it is about to.
            connection.invalidate()
            raise DBAPIError(self._text, None, error) from error
        return rows

    def column(self, connection: Connection, /, **parameters: Any) -> list[Any]:
        return [row[0] for row in self(connection, **parameters)]

    def _compile(self, dialect: Dialect) -> None:
        compiled = self._statement.compile(dialect=dialect)
        binds = {name: compiled.binds[name] for name in compiled.positiontup}
        self._fixed = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._arguments = [(name, _sender(bind.type, dialect)) for name, bind in binds.items()]
        self._text = compiled.string


def _sender(given: TypeEngine[Any], dialect: Dialect) -> Callable[[Any], Any] | None:
    """The converter for a parameter, if it needs one. asyncpg takes lists unconverted."""
    own = given.dialect_impl(dialect)
    return None if isinstance(own, ARRAY) else own.bind_processor(dialect)


def _kind_of(error: Exception) -> type[DBAPIError]:
    """The class of exception that SQLAlchemy would have raised."""
    if isinstance(error, asyncpg.IntegrityConstraintViolationError):
        return IntegrityError
    return DataError if isinstance(error, asyncpg.DataError) else DBAPIError
