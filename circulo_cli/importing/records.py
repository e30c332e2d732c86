"""The rows of a table or of JSON Lines, as values by column."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice
from operator import not_
from typing import Any, NamedTuple

from circulo_cli.importing.columns import Columns
from circulo_cli.importing.files import LINE_CHARACTERS
from circulo_cli.importing.layout import Layout, find_layout
from circulo_core.errors import UsageError

_SAMPLE_LINES = 200
_MOST_COLUMNS_LEFT_OUT = 1_000
# How the Stanford Network Analysis Project's files state their length.
_DECLARED_EDGES = re.compile(r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d+)")
# What spreadsheets, data frames and dumps write in place of an id.
_NOT_AN_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d\d|\d+[.,]0|#N/A|#[A-Z/0]+[!?]|NULL")
_NO_VALUE: tuple[object, ...] = (None, "", "\\N", "NULL", [], {})
_PROSE = ("text", "display_name", "description")


class Record(NamedTuple):
    line: int
    values: dict[str, Any]
    # Why the line couldn't be read as a row, or empty if it could.
    problem: str = ""


class Records:
    def __init__(self, lines: Iterator[str], columns: Columns, allow_unknown: bool = False) -> None:
        self._allow_unknown = allow_unknown
        self._lines = lines
        self._columns = columns
        self.columns_left_out: dict[str, None] = {}
        self.ignored_lines = Counter[str]()

    def __iter__(self) -> Iterator[Record]:
        csv.field_size_limit(LINE_CHARACTERS)
        sample = list(islice(self._lines, _SAMPLE_LINES))
        filled = [line.strip() for line in sample if line.strip()]
        first = next((line for line in filled if not line.startswith(("#", "//", "```"))), "")
        if not filled:
            raise UsageError("the file is empty")
        if re.match(r"\[\s*($|\{)|\{$", first):
            raise UsageError(
                "this is JSON, not JSON Lines; `jq -c '.[]'` puts one row on each line"
            )
        if re.match(r'\{\s*["}]', first):
            return self._objects(chain(sample, self._lines))
        return self._table(sample, find_layout(sample, self._columns))

    def _objects(self, lines: Iterable[str]) -> Iterator[Record]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is too large"
                yield Record(number, {}, f"isn't JSON: {cause}")
                continue
            if isinstance(row, dict):
                names = self._match(list(row), number)
                self._leave_out(compress(row.items(), map(not_, names)), number)
                yield Record(number, {n: v for n, v in zip(names, row.values(), strict=True) if n})
            else:
                yield Record(number, {}, "isn't a JSON object")

    def _table(self, sample: list[str], layout: Layout) -> Iterator[Record]:
        names = self._match(list(layout.names), layout.preamble)
        above = sample[: layout.preamble - layout.has_header]
        if titles := sum(bool(line.strip(layout.separator + " \r\n")) for line in above):
            self.ignored_lines["above the rows"] = titles
        width = max(index for index, name in enumerate(layout.names, 1) if name)
        unmatched = {i: layout.names[i] for i, name in enumerate(names[:width]) if not name}
        header = list(layout.names[:width]) if layout.has_header else None
        id_columns = [(i, name) for i, name in enumerate(names) if name and name.endswith("_id")]
        count = 0
        for number, cells, problem in _rows(chain(sample[layout.preamble :], self._lines), layout):
            if not problem and not "".join(cells).strip():
                continue
            if cells and _is_comment(cells, width, layout):
                self.ignored_lines["of comment"] += 1
            elif cells[:width] == header:
                self.ignored_lines["repeating the header"] += 1
            else:
                count += 1
                if not problem and (len(cells) < width or "".join(cells[width:]).strip()):
                    problem = f"has {len(cells)} of {width} columns"
                for index, name in id_columns:
                    if not problem and _NOT_AN_ID.fullmatch(cells[index]):
                        problem = (
                            f"has {cells[index]} in column {name}, which a spreadsheet or dump put "
                            "in place of an id; export ids as text, and nulls as empty cells"
                        )
                if unmatched and not problem:
                    self._leave_out(((name, cells[i]) for i, name in unmatched.items()), number)
                yield Record(number, _values(names, cells), problem)
        for declared in filter(None, map(_DECLARED_EDGES.match, above)):
            if count < int(declared[1]):
                raise UsageError(
                    f"the file is cut off: its heading declares {int(declared[1]):,} edges, and it "
                    f"has {count:,}. If that is meant, remove the line `{declared[0]}`"
                )

    def _match(self, given: list[str], line: int) -> list[str | None]:
        names = self._columns.match_all(given)
        for matched in names:
            if matched and names.count(matched) > 1:
                both = [repr(name) for name in given if self._columns.match(name) == matched]
                raise UsageError(
                    f"line {line}: two columns are named {matched} ({' and '.join(both)}); "
                    "rename one, or name it in --map or --ignore"
                )
        return names

    def _leave_out(self, values: Iterable[tuple[str, object]], line: int) -> None:
        """Records a row's unmatched columns that hold a value. Unknown ones may be an error."""
        filled = [name for name, value in values if value not in _NO_VALUE]
        unknown = [name for name in filled if name and not self._columns.is_passed_over(name)]
        if unknown and not self._allow_unknown:
            raise self._columns.unknown_columns_error(unknown, line)
        self.columns_left_out |= dict.fromkeys(name or "(no name)" for name in filled)
        if len(self.columns_left_out) > _MOST_COLUMNS_LEFT_OUT:
            raise UsageError(f"line {line}: over {_MOST_COLUMNS_LEFT_OUT:,} columns aren't known")


def _values(names: list[str | None], cells: list[str]) -> dict[str, str]:
    """Leaves out what a database's dump writes for null, unless it may be someone's words."""
    return {
        name: cell
        for name, cell in zip(names, cells, strict=False)
        if name and cell != "\\N" and (cell != "NULL" or name in _PROSE)
    }


def _rows(lines: Iterable[str], layout: Layout) -> Iterator[tuple[int, list[str], str]]:
    reader = csv.reader(
        lines, delimiter=layout.separator, skipinitialspace=layout.is_spaced, strict=True
    )
    while True:
        start = reader.line_num + 1
        try:
            yield layout.preamble + start, next(reader), ""
        except StopIteration:
            return
        except csv.Error as error:
            problem = f"has a quote that is stray or never closed ({error})"
            # The open quote has swallowed later lines, so skipping this row would lose others.
            if reader.line_num > start:
                raise UsageError(f"line {layout.preamble + start} {problem}") from None
            yield layout.preamble + start, [], problem


def _is_comment(cells: list[str], width: int, layout: Layout) -> bool:
    """An id or a text may begin with `#` too, so under a header a full row is never a comment."""
    if cells == ["```"]:
        return True
    if not cells[0].startswith("#") or _NOT_AN_ID.fullmatch(cells[0]):
        return False
    if not layout.has_header or len(cells) < width:
        return True
    return width == 1 and cells[0].startswith("# ")
