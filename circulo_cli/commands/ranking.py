"""Compares rankers on a replay of history, and trains a model on it."""

import json
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from circulo_cli.client import connect
from circulo_cli.commands.policy import read_model
from circulo_cli.importing.options import ImportOptions
from circulo_cli.replay.cases import Cases, sample_cases
from circulo_cli.replay.comparison import CHRONOLOGICAL, Comparison, Estimate
from circulo_cli.replay.fitting import LEAST_TRAINING_CASES, fit
from circulo_cli.replay.history import History
from circulo_cli.replay.sources import folder_rows, server_rows
from circulo_cli.terminal import one_line
from circulo_core.domain.engagement import negative_kinds
from circulo_core.domain.ranking_models import DEFAULT, FORMULA
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import NEGATIVE_REACTIONS, ClientSettings
from ranking_svc.scoring import LinearModel, Scorer

_TRAINED = "trained"
_COUNTED = ("posts", "comments", "reactions", "follows", "members")
_NAMES = {CHRONOLOGICAL: "chronological order", FORMULA: "the formula", DEFAULT: "the default"}


@dataclass(frozen=True)
class Source:
    """A folder of import files, or without one the server."""

    settings: ClientSettings
    folder: Path | None
    options: ImportOptions
    negative_reactions: str | None


def evaluate(source: Source, model_files: list[str], as_json: bool) -> None:
    models = {f"file {path}": read_model(path).weights for path in model_files}
    others: dict[str, Scorer] = {
        name: LinearModel(weights) for name, weights in models.items() if weights
    }
    _print(_report(source, others), as_json)


def train(source: Source, out: Path, as_json: bool) -> None:
    if out.is_dir() or not out.parent.is_dir():
        raise UsageError(f"--out {out} must name a file, in a folder that exists")
    report = _report(source, {})
    if not report["weights"]:
        _print(report, as_json)
        raise UsageError(f"there is too little history to train on, so {out} wasn't written")
    try:
        out.write_text(json.dumps(report, indent=2) + "\n", "utf-8")
    except OSError as error:
        raise UsageError(f"can't write {out}: {error.strerror}") from None
    _print(report, as_json)
    if not as_json:
        print(f"Wrote {one_line(str(out))}.")
        if report["is_better"]:
            # A comma in the path would end the variant's option.
            variant = one_line(
                shlex.quote(f"trained=10,model={'FILE' if ',' in str(out) else out}")
            )
            print(f"To try it on a tenth of users: circulo policy --variant {variant}")


def _report(source: Source, others: dict[str, Scorer]) -> dict[str, Any]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        others = others if source.folder else _served_models(source.settings) | others
        with _history(source, progress) as history:
            cases, acts_tried = sample_cases(history, progress)
            training, test = _split(history, cases)
        progress.add_task("Fitting", total=None)
        weights = fit([training]) if training.size >= LEAST_TRAINING_CASES else {}
        comparison = Comparison(
            test, others | {_TRAINED: LinearModel(weights)} if weights else others
        )
    is_better, verdict = _verdict(comparison, training)
    return {
        "weights": weights,
        "is_better": is_better,
        "verdict": verdict,
        "history": {kind: history.counts[kind] for kind in _COUNTED},
        "rows_without_time": history.counts["untimed"],
        "acts_tried": acts_tried,
        "training_cases": training.size,
        "test_cases": test.size,
        "test_users": comparison.user_count,
        "rankers": {
            name: {
                "mean_reciprocal_rank": _rounded(comparison.mean_reciprocal_rank(name)),
                "gain_over_default": _rounded(comparison.gain(name, DEFAULT)),
            }
            for name in comparison.names
        },
    }


def _served_models(settings: ClientSettings) -> dict[str, Scorer]:
    """The linear models in the server's policy, which a new model has to beat too."""
    with connect(settings) as client:
        policy = client.get_feed_policy().policy
    models = {f"variant {variant.name}": variant.model for variant in policy.variants}
    models["the policy's model"] = policy.model
    return {name: LinearModel(model.weights) for name, model in models.items() if model.weights}


@contextmanager
def _history(source: Source, progress: Progress) -> Iterator[History]:
    negative = source.negative_reactions
    try:
        with ExitStack() as stack:
            if source.folder:
                rows = folder_rows(source.folder, source.options, progress)
            else:
                client = stack.enter_context(connect(source.settings))
                status, rows = client.get_feed_status(), server_rows(client, progress)
                if negative is None and status.HasField("negative_reactions"):
                    negative = status.negative_reactions
            kinds = negative_kinds(NEGATIVE_REACTIONS if negative is None else negative)
            yield stack.enter_context(closing(History(rows, kinds)))
    except sqlite3.OperationalError as error:
        raise UsageError(
            f"can't keep the history in the folder that TMPDIR names: {error}"
        ) from None


def _split(history: History, cases: Cases) -> tuple[Cases, Cases]:
    if cases.size:
        return cases.split()
    counts = history.counts
    if not counts["comments"] + counts["reactions"] > counts["untimed"]:
        cause = "it has no comments or reactions with a time in the past"
    else:
        cause = (
            "nobody acted on another's post that was among the newest 200 of their home feed; "
            "check that follows and members are there, with times before the acts"
        )
    raise UsageError(f"there is too little history to replay: {cause}")


def _verdict(comparison: Comparison, training: Cases) -> tuple[bool, str]:
    """A model is better only if its gain over each other ranker is beyond chance."""
    if _TRAINED not in comparison.names:
        return False, (
            f"There is too little history to train on: it takes {LEAST_TRAINING_CASES} cases, and "
            f"this has {training.size}."
        )
    rivals = [name for name in comparison.names if name != _TRAINED]
    if unbeaten := [name for name in rivals if comparison.gain(_TRAINED, name).low <= 0]:
        *first, last = (_NAMES.get(name, name) for name in unbeaten)
        listed = f"{', '.join(first)} or {last}" if first else last
        return (
            False,
            f"The trained model is no better than {listed}, as far as these cases can tell.",
        )
    return True, "The trained model is better than each of the others."


def _rounded(estimate: Estimate) -> dict[str, float]:
    return {name: round(value, 4) for name, value in estimate._asdict().items()}


def _print(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(report))
        return
    print("History:", ", ".join(f"{count:,} {kind}" for kind, count in report["history"].items()))
    if untimed := report["rows_without_time"]:
        print(f"Left out: {untimed:,} rows that have no time, or one in the future")
    cases = report["training_cases"] + report["test_cases"]
    print(
        f"Acts:    {cases:,} of the {report['acts_tried']:,} tried were on one of the newest 200 "
        "posts of their user's home feed"
    )
    print(
        f"Cases:   {report['training_cases']:,} to train on, and the last "
        f"{report['test_cases']:,}, of {report['test_users']:,} users, to test on\n"
    )
    rankers = {one_line(name): figures for name, figures in report["rankers"].items()}
    width = max(map(len, rankers))
    print(f"{'Ranker':<{width}}  Mean reciprocal rank    Gain over the default")
    for name, figures in rankers.items():
        rank = "{mean:.3f} ({low:.3f} to {high:.3f})".format(**figures["mean_reciprocal_rank"])
        gain = "{mean:+.3f} ({low:+.3f} to {high:+.3f})".format(**figures["gain_over_default"])
        print(f"{name:<{width}}  {rank}  {gain * (name != DEFAULT)}".rstrip())
    print("\nHigher is better: 1 means that the post which a user engaged with always came first.")
    print(f"In brackets are 95% intervals.\n\n{one_line(report['verdict'])}")
