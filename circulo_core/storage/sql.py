"""The SQL that differs between SQLite and PostgreSQL. Stores build their statements from these.

A list is always passed as one parameter, so that a statement is compiled once for all list sizes.
"""

from typing import Any, TypeVar

from sqlalchemy import (
    ARRAY,
    JSON,
    BindParameter,
    Boolean,
    ColumnElement,
    Dialect,
    Select,
    Subquery,
    Table,
    TableValuedAlias,
    Text,
    TypeDecorator,
    and_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    type_coerce,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

from circulo_core.sql import ID, INT64

T = TypeVar("T")


def list_parameter(name: str, item_type: TypeEngine[Any]) -> BindParameter[Any]:
    """A whole list as one parameter: JSON on SQLite, and an array on PostgreSQL."""
    if item_type is ID:
        return bindparam(name, type_=JSON().with_variant(_Lines(), "postgresql"))
    return bindparam(name, type_=_list_of(item_type))


def one_of(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """True where the column's value is in the list that is passed as `parameter`."""
    return _OneOf(column, list_parameter(parameter, column.type)).as_comparison(1, 2)


def among(column: ColumnElement[str], listed: ColumnElement[str]) -> ColumnElement[bool]:
    """True where the column is in `listed`, a JSON list in a column of the table from `rows`."""
    return _Among(column, listed).as_comparison(1, 2)


def in_hex(column: ColumnElement[bytes]) -> ColumnElement[str]:
    return _InHex(column)


def server_id() -> ColumnElement[int]:
    """A number that changes when PostgreSQL restarts or fails over. On SQLite it is 0."""
    return _ServerId()


def each(parameter: str, item_type: TypeEngine[Any]) -> TableValuedAlias:
    """A table with the `value`s of the list that is passed as `parameter`."""
    return _Each(list_parameter(parameter, item_type)).table_valued("value")


def rows(parameter: str, **columns: TypeEngine[Any]) -> Subquery:
    """A table with the tuples of strings and integers that are passed as `parameter`."""
    elements = _Elements(bindparam(parameter, type_=JSON)).table_valued("value")
    row = elements.c.value
    return select(
        *(
            cast(_Item(row, literal_column(str(index))), column_type).label(name)
            for index, (name, column_type) in enumerate(columns.items())
        )
    ).subquery()


def with_keys(table: Table, *names: str) -> Select[*tuple[Any, ...]]:
    """The rows whose columns `names` equal one of the tuples that are passed as `keys`."""
    keys = rows("keys", **{name: table.c[name].type for name in names})
    first = table.c[names[0]]
    # An outer join that no planner can turn into an inner one, so that it starts from the keys.
    return (
        select(table)
        .outerjoin_from(keys, table, and_(*(table.c[name] == keys.c[name] for name in names)))
        .where(func.coalesce(first, first).is_not(None))
    )


def list_of(query: Select[Any]) -> ColumnElement[list[Any]]:
    """The query's column `value`, of strings or integers, as one list in no order."""
    return type_coerce(_ListOf(query.scalar_subquery()), _list_of(query.selected_columns[0].type))


def lateral(query: Select[Any]) -> TableValuedAlias:
    """The query's column `value`, run once for each row of the tables to its left."""
    return _Lateral(query.scalar_subquery()).table_valued("value")


class _Lines(TypeDecorator[list[str]]):
    """Ids hold no newline, and asyncpg sends one string many times faster than an array."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: list[str] | None, dialect: Dialect) -> str:
        # The empty first line tells a list of one empty id from an empty list.
        text = "\n".join(["", *(value or ())])
        if text.count("\n") != len(value or ()):
            raise ValueError("an id holds a newline")
        return text

    def bind_expression(self, bindparam: BindParameter[list[str]]) -> ColumnElement[Any]:
        return cast(select(_AfterFirstLine(bindparam)).scalar_subquery(), ARRAY(Text))


def _list_of(item_type: TypeEngine[Any]) -> TypeEngine[Any]:
    item: TypeEngine[Any] = Text() if item_type.python_type is str else item_type
    return JSON().with_variant(ARRAY(item), "postgresql")


def _function(
    name: str, on_sqlite: str, on_postgresql: str, **attributes: Any
) -> type[FunctionElement[Any]]:
    function = type(name, (FunctionElement,), {"name": name, "inherit_cache": True, **attributes})

    @compiles(function)
    def render(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        template = on_postgresql if compiler.dialect.name == "postgresql" else on_sqlite
        options.pop("asfrom", None)
        return template.format(*(compiler.process(c, **options) for c in element.clauses))

    return function


_OneOf = _function(
    "one_of", "{} IN (SELECT value FROM json_each({}))", "{} = ANY ({})", type=Boolean()
)
_Among = _function(
    "among",
    "{} IN (SELECT value FROM json_each({}))",
    "{} = ANY (ARRAY (SELECT json_array_elements_text(CAST({} AS json))))",
    type=Boolean(),
)
_InHex = _function("in_hex", "hex({})", "encode({}, 'hex')", type=Text())
_ServerId = _function(
    "server_id",
    "0",
    "CAST(date_part('epoch', pg_postmaster_start_time()) * 1e6 AS bigint)",
    type=INT64,
)
_AfterFirstLine = _function("after_first_line", "", "(string_to_array({}, chr(10)))[2:]")
_Each = _function("each", "json_each({})", "(SELECT unnest({}) AS value)")
_Elements = _function("elements", "json_each({})", "jsonb_array_elements(CAST({} AS jsonb))")
_Item = _function("item", "json_extract({}, '$[{}]')", "({} ->> {})")
_ListOf = _function("list_of", "(SELECT json_group_array(value) FROM {})", "ARRAY{}")
_Lateral = _function("per_row", "json_each((SELECT json_group_array(value) FROM {}))", "LATERAL {}")
