"""Reads a file as rows of one kind, and notes in the summary how it was read."""

from collections.abc import Iterator
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import cast

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from rich.progress import Progress

from circulo_cli.importing.dates import Dates
from circulo_cli.importing.kinds import Kind, RowBuilder
from circulo_cli.importing.options import ImportOptions
from circulo_cli.importing.records import Records
from circulo_cli.importing.summary import Summary
from circulo_core.errors import InvalidField, UsageError

_MOST_MALFORMED_SHOWN = 20


def checked_rows(
    kind: Kind,
    path: Path,
    options: ImportOptions,
    summary: Summary,
    progress: Progress,
    allow_unknown: bool = False,
) -> Iterator[tuple[int, Message]]:
    """Yields each good row with its line. It raises at the end if malformed rows aren't allowed."""
    # An export has an empty file for a kind without rows, and so has a dump without a header.
    if (
        (path.suffix == ".jsonl" or options.no_header)
        and path.is_file()
        and not path.stat().st_size
    ):
        return
    dates, columns = Dates(options), kind.columns.with_flags(options.map, options.ignore)
    builder = RowBuilder(kind, columns, dates)
    with path.open("rb") as file:
        watched = progress.wrap_file(
            file, path.stat().st_size, description=f"Checking {summary.kind}"
        )
        records = Records(
            BufferedReader(cast("RawIOBase", watched)), columns, options, allow_unknown
        )
        for line, values, problem in records:
            if problem:
                problem = f"line {line} {problem}"
            else:
                try:
                    row = builder.build(line, values)
                    summary.checked += 1
                    if options.dry_run and summary.checked == 1:
                        summary.first_row = MessageToDict(row, preserving_proto_field_name=True)
                    yield line, row
                    continue
                except InvalidField as error:
                    problem = f"line {line}, column {error.field}: {error.problem}"
            summary.skipped["malformed"] += 1
            if options.skip_bad_rows or summary.skipped["malformed"] <= _MOST_MALFORMED_SHOWN:
                summary.problem(problem)
    if records.mapping:
        columns.check_mapped(records.mapping)
    if (malformed := summary.skipped["malformed"]) and not options.skip_bad_rows:
        rows = "1 row is" if malformed == 1 else f"{malformed:,} rows are"
        if malformed > 1 and not summary.checked:
            raise UsageError(f"all {rows} malformed; check that no columns are swapped or shifted")
        raise UsageError(f"{rows} malformed; mend the file, or pass --skip-bad-rows")
    summary.mapping = records.mapping
    if records.columns_left_out:
        summary.notes.append(f"Columns left out: {', '.join(records.columns_left_out)}")
    for where, count in records.ignored_lines.items():
        summary.notes.append(f"Ignored {count:,} line{'s' * (count > 1)} {where}")
    if dates.without_zone:
        summary.notes.append(
            f"Times that name no zone ({dates.without_zone:,}) were read as {options.timezone}; "
            "--timezone sets it"
        )
    elif options.timezone != "UTC":
        summary.notes.append("--timezone had no effect: each time names its zone, or is a number")
