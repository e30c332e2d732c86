"""Splits a table's lines into cells, as CSV or as the text format of `COPY`."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from circulo_cli.importing.columns import is_prose
from circulo_cli.importing.layout import Layout
from circulo_cli.importing.options import Format
from circulo_core.errors import UsageError

_ESCAPES = {"0": "\0", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
# A cell that a CSV writer had to quote, or that Excel does.
_QUOTED_CELL = re.compile(r'(?:^|(?<=\t))"(?=[^"]*[\t\r\n,;]|[^"]*"")(?:[^"]|"")*+"(?=[\t\r\n]|$)')
_SIGN_OF_COPY = re.compile(r'\\[\\nrt]|(?:^|\t)"')
_SAY_WHICH = (
    "pass --format copy if the file is from PostgreSQL's COPY or `mysql -B`, or else --format csv"
)


class Row(NamedTuple):
    line: int
    cells: list[str]
    # Why the line couldn't be split, or empty if it could.
    problem: str = ""


class UnclosedQuote(UsageError):
    pass


def copy_rows(
    lines: Iterable[str], layout: Layout, sample: list[str], names: list[str | None], given: Format
) -> Iterator[Row]:
    """A null gives an empty cell. `names` are the columns that the cells are read as."""
    line_ending = "\r\n" if sample[0].endswith("\r\n") else "\n"
    writer = _writer_of(sample, names) if given is Format.copy else given
    # `mysql -B` writes NULL for a null, but in PostgreSQL's files it is a real text.
    text_index = names.index("text") if "text" in names and writer is not Format.mysql else -1
    for number, line in enumerate(lines, layout.preamble + 1):
        if (line := line.removesuffix(line_ending)) == "\\.":
            continue
        cells = line.split("\t")
        if writer is Format.copy and 0 <= text_index < len(cells) and cells[text_index] == "NULL":
            raise UsageError(
                f"line {number} has the text NULL, which is a word in PostgreSQL's COPY and a null "
                "in `mysql -B`; pass --format postgresql or --format mysql"
            )
        yield Row(number, [_unescaped(cell, i == text_index) for i, cell in enumerate(cells)])


def _writer_of(sample: list[str], names: list[str | None]) -> Format:
    """Tells the writer by its nulls, or returns `Format.copy` if the sample doesn't show it."""
    if _has_nulls_of_copy(sample):
        return Format.postgresql
    cells = (pair for line in sample for pair in zip(names, _cells(line), strict=False))
    is_mysql = any(cell == "NULL" and name and not is_prose(name) for name, cell in cells)
    return Format.mysql if is_mysql else Format.copy


def _cells(line: str) -> list[str]:
    return line.rstrip("\r\n").split("\t")


def _has_nulls_of_copy(sample: list[str]) -> bool:
    return any("\\N" in _cells(line) for line in sample)


def _unescaped(cell: str, is_literal: bool) -> str:
    if cell == "\\N" or (cell == "NULL" and not is_literal):
        return ""
    return _ESCAPE.sub(lambda m: _ESCAPES.get(m[1], m[1]), cell) if "\\" in cell else cell


def csv_rows(lines: Iterable[str], layout: Layout) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=layout.separator, skipinitialspace=layout.is_spaced, strict=True
    )
    while True:
        start = reader.line_num + 1
        try:
            yield Row(layout.preamble + start, next(reader))
        except StopIteration:
            return
        except csv.Error as error:
            problem = f"has a quote that is stray or never closed ({error})"
            # The open quote has swallowed later lines, so skipping this row would lose others.
            if reader.line_num > start:
                raise UnclosedQuote(f"line {layout.preamble + start} {problem}") from None
            yield Row(layout.preamble + start, [], problem)


def unambiguous_rows(
    lines: Iterable[str], layout: Layout, sample: list[str], text_index: int
) -> Iterator[Row]:
    """Reads tab-separated lines as CSV, and stops at a row that `COPY` may have meant otherwise."""
    raw: list[str] = []

    def noting(line: str) -> str:
        raw.append(line)
        return line

    has_nulls = _has_nulls_of_copy(sample)
    # Only a CSV writer quotes the file's first cell.
    if "".join(sample[layout.preamble - layout.has_header :]).startswith('"'):
        yield from csv_rows(lines, layout)
        return
    try:
        for row in csv_rows(map(noting, lines), layout):
            written = "".join(raw)
            raw.clear()
            is_null = 0 <= text_index < len(row.cells) and row.cells[text_index] == "NULL"
            unquoted = written if has_nulls or '"' not in written else _QUOTED_CELL.sub("", written)
            if is_null or _SIGN_OF_COPY.search(unquoted):
                raise UsageError(
                    f"line {row.line} has a backslash, a quote or a NULL; {_SAY_WHICH}"
                )
            yield row
    except UnclosedQuote as error:
        raise UsageError(f"{error}; {_SAY_WHICH}") from None
