"""Finds a table's header and separator in its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from circulo_cli.importing.cells import SPREADSHEET_ERROR
from circulo_cli.importing.columns import Columns
from circulo_cli.importing.options import ImportOptions
from circulo_core.errors import UsageError

_SEPARATORS = "\t,;|"
_COMMENT = re.compile(f"(?!{SPREADSHEET_ERROR.pattern})([#%]|```)")
_NUMBER = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+")


@dataclass(frozen=True)
class Layout:
    separator: str
    # The header's cells. Without a header: the required columns, and then each column's number.
    names: Sequence[str]
    # The number of lines above the first row.
    preamble: int
    has_header: bool
    # The separator is followed by a space that isn't part of the next cell.
    is_spaced: bool


def find_layout(lines: Sequence[str], columns: Columns, options: ImportOptions) -> Layout:
    separators = "\t" if options.is_dump else _SEPARATORS
    edge_separators = separators + " " * (columns.may_be_bare and not options.is_dump)
    if not options.no_header:
        if layout := _find_header(lines, columns, separators, " " in edge_separators):
            return layout
        if not columns.may_be_bare:
            begins = next(line.strip() for line in lines if line.strip())[:100]
            raise UsageError(
                f"no header names {', '.join(columns.required)}; the file begins {begins!r}. Pass "
                "--map FROM=TO if that is a header, or --no-header --map 1=COLUMN,… if it is a row"
            )
    return _without_header(lines, columns, edge_separators, options)


def _find_header(
    lines: Sequence[str], columns: Columns, separators: str, allows_spaces: bool
) -> Layout | None:
    best: tuple[int, set[str]] = (0, set())
    for number, line in enumerate(lines, 1):
        line = line.lstrip("# ")
        # A title may name a column too, so only a line that begins with one splits on spaces.
        has_spaces = allows_spaces and columns.match(line.partition(" ")[0])
        candidates = separators + " " * bool(has_spaces)
        separator = max(candidates, key=lambda s: len(_known(_split(line, s), columns)))
        cells = _split(line, separator)
        known = _known(cells, columns)
        if known.issuperset(columns.required):
            is_spaced = separator == " " or separator + " " in line
            return Layout(separator, cells, number, True, is_spaced)
        if len(known) > len(best[1]):
            best = (number, known)
    number, known = best
    if known:
        missing = ", ".join(name for name in columns.required if name not in known)
        raise UsageError(
            f"line {number}: the header lacks the column {missing}; "
            "if the file has it under another name, pass --map FROM=TO"
        )
    return None


def _without_header(
    lines: Sequence[str], columns: Columns, separators: str, options: ImportOptions
) -> Layout:
    has_comments = not options.is_dump
    numbered = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip(separators + " \r\n") and not (has_comments and _COMMENT.match(line))
    ]

    def cells_of(line: str, separator: str) -> list[str]:
        if options.is_dump:
            return line.split("\t")
        return _split(line.strip(" \r\n"), separator)

    def lines_of_one_width(separator: str) -> int:
        widths = Counter(len(cells_of(line, separator)) for _, line in numbered)
        fewest = max(len(columns.required), 2)
        return max((count for width, count in widths.items() if width >= fewest), default=0)

    # An id may hold `|` or a space, so the separator is the one that splits most lines alike.
    separator = max(separators, key=lines_of_one_width)
    rows = [(number, cells_of(line, separator)) for number, line in numbered]
    while columns.may_be_bare and len(rows) > 1 and _is_title(rows[0][1]):
        del rows[0]
    number, first = rows[0] if rows else (1, list(columns.required))
    if rows and not options.no_header and not _is_plain_edge_list([cells for _, cells in rows]):
        raise UsageError(
            f"line {number}: {', '.join(map(repr, first[:5]))} may be a header, but doesn't name "
            f"{' and '.join(columns.required)}. Pass --map FROM=TO if it is a header, or "
            f"--no-header if each row is a {' and then a '.join(columns.required)}"
        )
    names = columns.by_position(max(len(first), len(columns.required)))
    return Layout(separator, names, number - 1, False, columns.may_be_bare)


def _is_title(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) == 1 and bool(re.search("[ =]", filled[0]))


def _is_plain_edge_list(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is two ids like the later ones, which differ at most in numbers."""
    first = [cell for cell in rows[0] if cell]
    later = {cell for cells in rows if cells != rows[0] for cell in cells}
    shapes = {_NUMBER.sub("0", cell) for cell in later} or {"0"}
    # Columns are numbered like this too: `user1,user2`.
    may_be_names = re.fullmatch(r"(?P<name>\D+)1,(?P=name)2", ",".join(first))
    has_boolean = any(cell.lower() in ("true", "false") for cell in first)
    if len(first) != 2 or has_boolean or (may_be_names and later.isdisjoint(first)):
        return False
    return all(_NUMBER.sub("0", cell) in shapes for cell in first)


def _split(line: str, separator: str) -> list[str]:
    line = re.sub("[\r\n]", " ", line.strip("\r\n"))
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _known(cells: Sequence[str], columns: Columns) -> set[str]:
    return {name for cell in cells if (name := columns.match(cell))}
