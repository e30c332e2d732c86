"""Writes of many rows, each in the form that is fastest on its engine."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Delete,
    Insert,
    Table,
    Update,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.types import TypeEngine

from circulo_core.storage import sql
from circulo_core.storage.prepared import Prepared

Given = Mapping[str, ColumnElement[Any]]
Statement = Insert | Update | Delete


class BulkWrite:
    """`build` gets SQLAlchemy's dialect module and an expression for each of `columns`.

    SQLite runs the statement once for each row. PostgreSQL runs it once, over arrays.
    """

    def __init__(
        self, build: Callable[[Any, Given], Statement], columns: Mapping[str, TypeEngine[Any]]
    ) -> None:
        self._build = build
        self._columns = columns

    def __call__(self, connection: Connection, rows: Collection[tuple[Any, ...]]) -> None:
        # Sorted, so that two writers lock rows in the same order.
        if not (ordered := sorted(rows)):
            return
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql(self._for_sqlite, ordered)
        else:
            arrays = enumerate(zip(*ordered, strict=True))
            self._for_postgresql.write(connection, **{f"array{n}": array for n, array in arrays})

    @cached_property
    def _for_sqlite(self) -> str:
        given: Given = {name: literal_column(f"?{n}") for n, name in enumerate(self._columns, 1)}
        statement = self._build(sqlite, given)
        options = {"literal_binds": True}
        return str(statement.compile(dialect=sqlite.dialect(), compile_kwargs=options))

    @cached_property
    def _for_postgresql(self) -> Prepared:
        types = enumerate(self._columns.values())
        arrays = [sql.list_parameter(f"array{n}", item_type) for n, item_type in types]
        given = func.unnest(*arrays).table_valued(*self._columns).render_derived()
        return Prepared(self._build(postgresql, dict(given.c.items())))


def insert(table: Table) -> BulkWrite:
    """The writer takes tuples with a value for every column."""
    return BulkWrite(partial(_inserting, table), _types(table))


def insert_computed(table: Table, compute: Callable[[Given], Given]) -> BulkWrite:
    """Like `insert`, but `compute` makes each column's value from the values that are given."""
    return BulkWrite(lambda engine, given: _inserting(table, engine, compute(given)), _types(table))


def upsert(table: Table, replacing: Sequence[str] = (), if_higher: str = "") -> BulkWrite:
    """Like `insert`, but an existing row is kept, and only its `replacing` columns are updated."""

    def build(engine: Any, given: Given) -> Any:
        new = _inserting(table, engine, given)
        if not replacing:
            return new.on_conflict_do_nothing(index_elements=table.primary_key)
        return new.on_conflict_do_update(
            index_elements=table.primary_key,
            set_={name: new.excluded[name] for name in replacing},
            where=table.c[if_higher] < new.excluded[if_higher] if if_higher else None,
        )

    return BulkWrite(build, _types(table))


def insert_or_add(table: Table, counter: str) -> BulkWrite:
    """Like `insert`, but if the row exists, the given `counter` is added to its own."""

    def build(engine: Any, given: Given) -> Any:
        new = _inserting(table, engine, given)
        total = table.c[counter] + new.excluded[counter]
        return new.on_conflict_do_update(index_elements=table.primary_key, set_={counter: total})

    return BulkWrite(build, _types(table))


def add_to(table: Table, *counters: str) -> BulkWrite:
    """The writer takes tuples of a stored row's primary key and an amount for each counter."""
    return _update(table, counters, operator.add)


def take_from(table: Table, counter: str) -> Callable[[Connection, Sequence[Any]], None]:
    """The writer takes tuples of a primary key and an amount, and deletes a row that reaches 0."""

    def where(given: Given, is_left: bool) -> list[ColumnElement[bool]]:
        is_more = table.c[counter] > given[counter]
        keys = (column == given[column.name] for column in table.primary_key)
        return [*keys, is_more if is_left else ~is_more]

    def lower(_: Any, given: Given) -> Update:
        left = table.c[counter] - given[counter]
        return table.update().where(*where(given, is_left=True)).values({counter: left})

    def drop(_: Any, given: Given) -> Delete:
        return table.delete().where(*where(given, is_left=False))

    # In this order the two never touch the same row, whether they run together or in turn.
    writers = BulkWrite(drop, _types(table)), BulkWrite(lower, _types(table))

    def write(connection: Connection, rows: Sequence[Any]) -> None:
        for writer in writers:
            writer(connection, rows)

    return write


def fill_in(table: Table, *names: str) -> BulkWrite:
    """The writer takes tuples of a primary key and a value for each name. Only nulls are set."""
    return _update(table, names, func.coalesce)


def delete(table: Table) -> BulkWrite:
    """The writer takes tuples of primary key values."""

    def build(_: Any, given: Given) -> Delete:
        return table.delete().where(*(column == given[column.name] for column in table.primary_key))

    return BulkWrite(build, {column.name: column.type for column in table.primary_key})


def _update(table: Table, names: Sequence[str], combine: Callable[[Any, Any], Any]) -> BulkWrite:
    keys = [column.name for column in table.primary_key]

    def build(_: Any, given: Given) -> Update:
        values = {name: combine(table.c[name], given[name]) for name in names}
        return table.update().where(*(table.c[key] == given[key] for key in keys)).values(values)

    return BulkWrite(build, {name: table.c[name].type for name in (*keys, *names)})


def _inserting(table: Table, engine: Any, given: Given) -> Any:
    if engine is sqlite:
        # Without `inline`, the insert would return each key, which makes SQLite journal every row.
        return sqlite.insert(table).values(given).inline()
    return postgresql.insert(table).from_select(list(given), select(*given.values()))


def _types(table: Table) -> dict[str, TypeEngine[Any]]:
    return {column.name: column.type for column in table.c}
