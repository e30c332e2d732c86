"""Reads a history's rows, each with its kind: from a folder of import files, or from a server."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from rich.progress import Progress

from circulo.client import Client
from circulo_cli.importing.checking import checked_rows
from circulo_cli.importing.kinds import KINDS
from circulo_cli.importing.options import ImportOptions, KindName
from circulo_cli.importing.summary import Summary
from circulo_cli.terminal import one_line, warn
from circulo_core.errors import UsageError

_KINDS = ("communities", "members", "follows", "mutes", "blocks", "posts", "comments", "reactions")
_NOT_DATA = (".md", ".bak", ".sql", ".py")
_DATA = re.compile(r"\.(csv|tsv|txt|jsonl|ndjson|parquet)(\.gz)?$", re.IGNORECASE)
# What an export holds besides, which a replay has no use for.
_UNUSED = re.compile(r"users|audit|reports|policy|ended_.*")
_FLAG_OF_IMPORT = re.compile(r"--(map|ignore|format|no-header)")


def folder_rows(
    folder: Path, options: ImportOptions, progress: Progress
) -> Iterator[tuple[str, Any]]:
    """A kind's file is named after it, as in posts.csv.gz. Other files are passed over."""
    for kind, path in _files(folder).items():
        summary = Summary(kind)
        try:
            rows = checked_rows(
                KINDS[KindName(kind)], path, options, summary, progress, allow_unknown=True
            )
            yield from ((kind, row) for _, row in rows)
        except (UsageError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            if _FLAG_OF_IMPORT.search(str(cause)):
                cause = f"{cause} to `circulo import`, and replay the server; or mend the file"
            raise UsageError(f"{path}: {cause}") from None
        if malformed := summary.skipped["malformed"]:
            summary.notes.append(f"Malformed rows left out: {malformed:,}")
        for note in summary.notes:
            warn(f"{one_line(path.name)}: {note}")


def server_rows(client: Client, progress: Progress) -> Iterator[tuple[str, Any]]:
    parts = chain(client.export_interactions(), client.export_posts(), client.export_graph())
    for part in progress.track(parts, description="Exporting"):
        for field, rows in part.ListFields():
            # An export names a community's owner among its members.
            if field.name in _KINDS and field.name != "communities":
                yield from ((field.name, row) for row in rows)


def _files(folder: Path) -> dict[str, Path]:
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() not in _NOT_DATA)
    except OSError as error:
        raise UsageError(f"can't read the folder {folder}: {error.strerror}") from None
    files: dict[str, Path] = {}
    for path in paths:
        if (kind := path.name.partition(".")[0].lower()) in files:
            raise UsageError(f"{folder} has both {files[kind].name} and {path.name}; keep one")
        if kind in _KINDS:
            files[kind] = path
        elif _DATA.search(path.name) and not _UNUSED.fullmatch(kind):
            warn(
                f"{one_line(path.name)}: Not read, as it is named after none of {', '.join(_KINDS)}"
            )
    if "posts" not in files:
        raise UsageError(f"{folder} has no file of posts, such as posts.csv or posts.jsonl")
    return files
