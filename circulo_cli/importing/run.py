"""Checks a whole file, and only then sends it."""

import tempfile
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from circulo_cli.client import LONG_SECONDS, connect
from circulo_cli.importing.checking import checked_rows
from circulo_cli.importing.kinds import KINDS, Kind
from circulo_cli.importing.options import ImportOptions, KindName
from circulo_cli.importing.sending import send
from circulo_cli.importing.spool import Spool
from circulo_cli.importing.summary import Summary
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import ClientSettings


def run_import(
    name: KindName, path: Path, options: ImportOptions, settings: ClientSettings, as_json: bool
) -> bool:
    """Returns whether the server refused no row."""
    kind = KINDS[name]
    summary = Summary(f"ended {name}" if path.name == f"ended_{name}.jsonl" else name)
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with tempfile.TemporaryFile() as scratch, progress:
        spool = Spool(scratch, kind.request)
        try:
            for line, row in checked_rows(kind, path, options, summary, progress):
                spool.add(line, row)
        except (UsageError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise UsageError(f"{path}: {cause}. Nothing was imported.") from None
        if not options.dry_run:
            _send(kind, spool, settings, summary, progress)
    summary.print(as_json, options.dry_run)
    return not summary.refused


def _send(
    kind: Kind, spool: Spool, settings: ClientSettings, summary: Summary, progress: Progress
) -> None:
    task, sent = progress.add_task("Importing", total=summary.checked), 0
    try:
        with connect(settings) as client:
            for lines, report in send(kind, client.with_options(timeout=LONG_SECONDS), spool):
                summary.count(lines, report)
                sent += report.added + report.present + len(report.left_out)
                progress.update(task, completed=sent)
    except UsageError as error:
        if not sent:
            raise
        raise UsageError(
            f"{error}. Stopped after {sent:,} of {summary.checked:,} rows; run it again to finish."
        ) from None
