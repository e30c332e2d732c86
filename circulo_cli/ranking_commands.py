"""The commands under `circulo ranking`. As in `main.py`, each imports its code late."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from circulo_cli.flags import DateOrderFlag, Encoding, Json, Timezone, command
from circulo_cli.importing.options import ImportOptions
from circulo_core.runtime.settings import NEGATIVE_REACTIONS, ClientSettings

commands = typer.Typer(
    name="ranking",
    help="Compare rankers on a network's own history, and train a model on it.",
    rich_markup_mode=None,
)

Folder = Annotated[
    Path | None,
    Argument(
        metavar="[DIR]",
        help="Import files named by kind, as in posts.csv. Default: the server's history.",
    ),
]
NegativeReactions = Annotated[
    str | None,
    Option(
        metavar="KIND,…",
        help=f"Kinds that count as no engagement. Default: the server's, or {NEGATIVE_REACTIONS}.",
    ),
]
SkipBadRows = Annotated[bool, Option("--skip-bad-rows", help="Leave out DIR's malformed rows.")]


@command(commands, "ranking evaluate", "ranking evaluate exported-folder --model model.json")
def evaluate(
    settings: ClientSettings,
    folder: Folder = None,
    model: Annotated[
        list[str] | None, Option(metavar="FILE", help="A model to compare too. Repeat for each.")
    ] = None,
    negative_reactions: NegativeReactions = None,
    skip_bad_rows: SkipBadRows = False,
    date_order: DateOrderFlag = None,
    timezone: Timezone = "UTC",
    encoding: Encoding = "utf-8",
    json: Json = False,
) -> None:
    """Replay history, and compare rankers on its last 30%."""
    from circulo_cli.commands.ranking import Source, evaluate

    options = ImportOptions(False, skip_bad_rows, date_order, timezone, encoding)
    evaluate(Source(settings, folder, options, negative_reactions), model or [], json)


@command(commands, "ranking train --out model.json", "ranking train import-files --out model.json")
def train(
    settings: ClientSettings,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the model, as JSON.")],
    folder: Folder = None,
    negative_reactions: NegativeReactions = None,
    skip_bad_rows: SkipBadRows = False,
    date_order: DateOrderFlag = None,
    timezone: Timezone = "UTC",
    encoding: Encoding = "utf-8",
    json: Json = False,
) -> None:
    """Fit a model on the first 70% of history, and compare it with the others on the rest."""
    from circulo_cli.commands.ranking import Source, train

    options = ImportOptions(False, skip_bad_rows, date_order, timezone, encoding)
    train(Source(settings, folder, options, negative_reactions), out, json)
