"""The rows of a table, of JSON Lines or of Parquet, as values by column."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from io import BufferedReader
from itertools import chain, compress, islice, starmap
from operator import not_
from typing import Any, NamedTuple

from circulo_cli.importing import tables
from circulo_cli.importing.cells import NULLS, SPREADSHEET_ERROR
from circulo_cli.importing.columns import Columns, is_prose, is_unnamed
from circulo_cli.importing.files import LINE_CHARACTERS, read_lines
from circulo_cli.importing.layout import Layout, find_layout
from circulo_cli.importing.options import ImportOptions
from circulo_cli.importing.parquet import is_parquet, read_parquet
from circulo_core.errors import UsageError

_SAMPLE_LINES = 200
_MOST_COLUMNS_LEFT_OUT = 1_000
# How the Stanford Network Analysis Project's files state their length.
_DECLARED_EDGES = re.compile(r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d+)")
# What spreadsheets and data frames write in place of an id.
_NOT_AN_ID = re.compile(rf"\d([.,]\d+)?[eE]\+\d\d|\d+[.,]0|{SPREADSHEET_ERROR.pattern}")
# A data frame turns a column of whole numbers into floats when some of them are missing.
_WHOLE_FLOAT = re.compile(r"(0|[1-9]\d{0,14})\.0")
_MONGODB_TYPE = re.compile(r"\$(date|oid|number(Int|Long|Double|Decimal)|binary|uuid)")
_NO_VALUE: tuple[object, ...] = (None, "", *NULLS, [], {})


class Record(NamedTuple):
    line: int
    values: dict[str, Any]
    # Why the line couldn't be read as a row, or empty if it could.
    problem: str = ""


class Records:
    def __init__(
        self,
        file: BufferedReader,
        columns: Columns,
        options: ImportOptions,
        allow_unknown: bool = False,
    ) -> None:
        self._file = file
        self._columns = columns
        self._options = options
        self._allow_unknown = allow_unknown
        # The keys of the last JSON object or Parquet row, and the columns that they match.
        self._last_keys: list[str] = []
        self._last_names: list[str | None] = []
        # The column that each of the file's names is read as.
        self.mapping: dict[str, str] = {}
        self.columns_left_out: dict[str, None] = {}
        self.ignored_lines = Counter[str]()

    def __iter__(self) -> Iterator[Record]:
        if is_parquet(self._file):
            return starmap(self._object, enumerate(read_parquet(self._file), 1))
        csv.field_size_limit(LINE_CHARACTERS)
        # `mysql -B` doesn't escape a carriage return.
        is_copy = self._options.is_dump
        lines = read_lines(self._file, self._options.encoding, newline="\n" if is_copy else "")
        sample = list(islice(lines, _SAMPLE_LINES))
        filled = [line.strip() for line in sample if line.strip()]
        first = next((line for line in filled if not line.startswith(("#", "//", "```"))), "")
        if not filled:
            raise UsageError("the file is empty")
        if re.match(r"\[\s*($|\{)|\{$", first):
            raise UsageError(
                "this is JSON, not JSON Lines; `jq -c '.[]'` puts one row on each line"
            )
        if re.match(r'\{\s*["}]', first) and not (is_copy or self._options.no_header):
            return self._json_lines(chain(sample, lines))
        return self._table(sample, lines, find_layout(sample, self._columns, self._options))

    def _json_lines(self, lines: Iterable[str]) -> Iterator[Record]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is too large"
                yield Record(number, {}, f"isn't JSON: {cause}")
                continue
            if not isinstance(row, dict):
                yield Record(number, {}, "isn't a JSON object")
                continue
            if '"$' in line:
                _refuse_mongodb_types(number, row, self._columns)
            yield self._object(number, row)

    def _object(self, number: int, row: Mapping[str, Any]) -> Record:
        if (keys := list(row)) != self._last_keys:
            self._last_keys, self._last_names = keys, self._match(keys, number)
        names = self._last_names
        if not all(names):
            self._leave_out(compress(row.items(), map(not_, names)), number)
        # A data frame's missing number is NaN, the one value that differs from itself.
        pairs = zip(names, row.values(), strict=True)
        return Record(number, {name: value for name, value in pairs if name and value == value})

    def _table(self, sample: list[str], rest: Iterator[str], layout: Layout) -> Iterator[Record]:
        names = self._match(list(layout.names), layout.preamble)
        above = sample[: layout.preamble - layout.has_header]
        if titles := sum(bool(line.strip(layout.separator + " \r\n")) for line in above):
            self.ignored_lines["above the rows"] = titles
        width = max(index for index, name in enumerate(layout.names, 1) if name)
        unmatched = {i: layout.names[i] for i, name in enumerate(names[:width]) if not name}
        header = list(layout.names[:width]) if layout.has_header else None
        is_copy = self._options.is_dump
        read = [
            (index, name, () if is_copy else _nulls_of(name))
            for index, name in enumerate(names)
            if name
        ]
        ids = [(index, name) for index, name, _ in read if name.endswith(("_id", "_ids", "kind"))]
        count = 0
        for number, cells, problem in self._rows(sample, rest, layout, names):
            if not problem and not "".join(cells).strip():
                continue
            if cells and not is_copy and _is_comment(cells, width, layout):
                self.ignored_lines["of comment"] += 1
            elif cells[:width] == header:
                self.ignored_lines["repeating the header"] += 1
            else:
                count += 1
                if not problem and (len(cells) < width or "".join(cells[width:]).strip()):
                    problem = f"has {len(cells)} of {width} columns"
                if problem := problem or self._trim_identifiers(cells, ids):
                    yield Record(number, {}, problem)
                    continue
                if unmatched:
                    self._leave_out(((name, cells[i]) for i, name in unmatched.items()), number)
                yield Record(number, {n: cells[i] for i, n, nulls in read if cells[i] not in nulls})
        for declared in filter(None, map(_DECLARED_EDGES.match, above)):
            if count < int(declared[1]):
                raise UsageError(
                    f"the file is cut off: its heading declares {int(declared[1]):,} edges, and it "
                    f"has {count:,}. If that is meant, remove the line `{declared[0]}`"
                )

    def _rows(
        self, sample: list[str], rest: Iterator[str], layout: Layout, names: list[str | None]
    ) -> Iterator[tables.Row]:
        lines = chain(sample[layout.preamble :], rest)
        if self._options.format and self._options.is_dump:
            return tables.copy_rows(lines, layout, sample, names, self._options.format)
        if self._options.format is None and layout.separator == "\t":
            text_index = names.index("text") if "text" in names else -1
            return tables.unambiguous_rows(lines, layout, sample, text_index)
        return tables.csv_rows(lines, layout)

    def _trim_identifiers(self, cells: list[str], ids: list[tuple[int, str]]) -> str:
        """Trims the ids and kinds in `cells`, and returns the problem with one, if there is one."""
        for index, name in ids:
            cell = cells[index] = cells[index].strip()
            if _NOT_AN_ID.fullmatch(cell):
                if name in self._columns.required or not _WHOLE_FLOAT.fullmatch(cell):
                    return (
                        f"has {cell} in column {name}, which a spreadsheet or dump put in place of "
                        "an id; export ids as text, and nulls as empty cells"
                    )
                cells[index] = cell.removesuffix(".0")
        return ""

    def _match(self, given: list[str], line: int) -> list[str | None]:
        names = self._columns.match_all(given)
        for matched in names:
            if matched and names.count(matched) > 1:
                both = [repr(name) for name in given if self._columns.match(name) == matched]
                raise UsageError(
                    f"line {line}: two columns are named {matched} ({' and '.join(both)}); "
                    "rename one, or name it in --map or --ignore"
                )
        if len(self.mapping) < _MOST_COLUMNS_LEFT_OUT:
            self.mapping |= {own: name for own, name in zip(given, names, strict=True) if name}
        return names

    def _leave_out(self, values: Iterable[tuple[str, object]], line: int) -> None:
        """Records a row's unmatched columns that hold a value. Unknown ones may be an error."""
        filled = ["" if is_unnamed(name) else name for name, v in values if v not in _NO_VALUE]
        unknown = [name for name in filled if name and not self._columns.is_passed_over(name)]
        if unknown and not self._allow_unknown:
            raise self._columns.unknown_columns_error(unknown, line)
        self.columns_left_out |= dict.fromkeys(name or "(no name)" for name in filled)
        if len(self.columns_left_out) > _MOST_COLUMNS_LEFT_OUT:
            raise UsageError(f"line {line}: over {_MOST_COLUMNS_LEFT_OUT:,} columns aren't known")


def _nulls_of(column: str) -> Collection[str]:
    if column == "text":
        return ("\\N",)
    return ("\\N", "NULL") if is_prose(column) else NULLS


def _refuse_mongodb_types(line: int, row: Mapping[str, Any], columns: Columns) -> None:
    for name, value in row.items():
        is_read = columns.match(name) not in (None, "custom", "service_custom")
        for key in value if is_read and isinstance(value, dict) else ():
            if _MONGODB_TYPE.fullmatch(key):
                raise UsageError(
                    f"line {line}: {name} is a `{key}` of mongoexport's Extended JSON; unwrap "
                    "such values first, with "
                    '`jq -c \'walk(if type == "object" then .["$date"] // .["$oid"] // '
                    '.["$numberLong"] // . else . end)\'`'
                )


def _is_comment(cells: list[str], width: int, layout: Layout) -> bool:
    """An id or a text may begin with `#` too, so under a header a full row is never a comment."""
    if cells == ["```"]:
        return True
    if not cells[0].startswith("#") or _NOT_AN_ID.fullmatch(cells[0]):
        return False
    if len(cells) < width or (width == 2 and not layout.has_header):
        return True
    return width == 1 and cells[0].startswith("# ")
