"""Finds a table's header and separator in its first lines."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from circulo_cli.importing.columns import Columns, fold
from circulo_core.errors import UsageError

_SEPARATORS = ",\t;| "
_HEADER_WORD = re.compile(
    r"(from|to|source|target|src|dst|dest|follow(er|ee|ed|ing|s)?|actor|account|user|node|id)+"
)
_COLUMN_NAME = re.compile(r"(?i:(^|[_ ])(id|name|time|at)$|^is_)|[a-z]I[dD]$")


@dataclass(frozen=True)
class Layout:
    separator: str
    # The header's cells, or the required columns of a bare list.
    names: Sequence[str]
    # The number of lines above the first row.
    preamble: int
    has_header: bool
    # The separator is followed by a space that isn't part of the next cell.
    is_spaced: bool


def find_layout(lines: Sequence[str], columns: Columns) -> Layout:
    best: tuple[int, set[str]] = (0, set())
    for number, line in enumerate(lines, 1):
        line = line.lstrip("# ")
        # Only an edge list's header splits on spaces, or a title that names a column would match.
        separators = (
            _SEPARATORS if columns.may_be_bare and len(line.split()) == 2 else _SEPARATORS[:-1]
        )
        separator = max(separators, key=lambda s: len(_known(_split(line, s), columns)))
        cells = _split(line, separator)
        known = _known(cells, columns)
        if known.issuperset(columns.required):
            return Layout(
                separator, cells, number, True, separator == " " or separator + " " in line
            )
        if len(known) > len(best[1]):
            best = (number, known)
    number, known = best
    if known:
        missing = ", ".join(name for name in columns.required if name not in known)
        raise UsageError(
            f"line {number}: the header lacks the column {missing}; "
            "if the file has it under another name, pass --map FROM=TO"
        )
    if columns.may_be_bare:
        return _bare_layout(lines, columns)
    begins = next(line.strip() for line in lines if line.strip())[:100]
    raise UsageError(f"no header names {', '.join(columns.required)}; the file begins {begins!r}")


def _bare_layout(lines: Sequence[str], columns: Columns) -> Layout:
    numbered = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip(_SEPARATORS + "\r\n") and not line.startswith(("#", "%"))
    ]
    # An id may hold `|` or a space, so take the first separator that most lines contain.
    separator = next(
        (s for s in _SEPARATORS if 2 * sum(s in line for _, line in numbered) > len(numbered)), ","
    )
    rows = [(n, [cell for cell in _split(line, separator) if cell]) for n, line in numbered]
    while len(rows) > 1 and len(rows[0][1]) == 1 and re.search("[ =]", rows[0][1][0]):
        del rows[0]
    if not rows:
        return Layout(separator, columns.required, 0, False, True)
    (number, first), *others = rows
    add_header = f"add the header {','.join(columns.required)}, in the file's order"
    if len(first) > 2:
        raise UsageError(f"line {number}: {len(first)} columns, and no known header; {add_header}")
    if _is_header(first, [cell for _, cells in others for cell in cells]):
        raise UsageError(
            f"line {number}: {', '.join(map(repr, first))} looks like a header, "
            f"but doesn't say who follows whom; {add_header}"
        )
    return Layout(separator, columns.required, number - 1, False, True)


def _is_header(first: Sequence[str], later: Sequence[str]) -> bool:
    if all(_HEADER_WORD.fullmatch(fold(cell)) for cell in first):
        return True
    if any(map(_COLUMN_NAME.search, first)):
        return True
    has_digit = re.compile(r"\d").search
    return bool(later) and all(map(has_digit, later)) and not any(map(has_digit, first))


def _split(line: str, separator: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(
            csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True), []
        )
    ]


def _known(cells: Sequence[str], columns: Columns) -> set[str]:
    return {name for cell in cells if (name := columns.match(cell))}
