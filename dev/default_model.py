"""Fits the default ranking model on engagement logs, and prints the table in `docs/ranking.md`.

It takes a folder that holds a folder of import files for each site.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

from rich.progress import Progress

from circulo_cli.importing.options import ImportOptions
from circulo_cli.replay.cases import Cases, sample_cases
from circulo_cli.replay.comparison import Comparison
from circulo_cli.replay.fitting import fit
from circulo_cli.replay.history import History
from circulo_cli.replay.sources import folder_rows
from circulo_core.domain.engagement import negative_kinds
from circulo_core.runtime.settings import NEGATIVE_REACTIONS
from ranking_svc.scoring import DEFAULT_MODEL_FILE, LinearModel

# Each site's cases to train on, and to test on.
Sites = dict[str, tuple[Cases, Cases]]


def replay(folder: Path) -> tuple[Cases, Cases]:
    progress = Progress(disable=True)
    rows = folder_rows(folder, ImportOptions(), progress)
    with closing(History(rows, negative_kinds(NEGATIVE_REACTIONS))) as history:
        return sample_cases(history, progress)[0].split()


def default_weights(sites: Sites, left_out: str = "") -> dict[str, float]:
    return fit([training for name, (training, _) in sites.items() if name != left_out])


def compare(sites: Sites, name: str) -> Comparison:
    training, test = sites[name]
    weights = {"left out": default_weights(sites, name), "trained": fit([training])}
    return Comparison(test, {model: LinearModel(each) for model, each in weights.items()})


def main(logs: Path) -> None:
    sites = {folder.name: replay(folder) for folder in sorted(logs.iterdir()) if folder.is_dir()}
    model = {"weights": default_weights(sites), "fitted_on": list(sites)}
    DEFAULT_MODEL_FILE.write_text(json.dumps(model, indent=2) + "\n")
    print("| Log | Test cases | Chronological | Formula | Default | Left out | Trained |")
    for name, (_, test) in sites.items():
        comparison = compare(sites, name)
        figures = (f"{comparison.mean_reciprocal_rank(n).mean:.3f}" for n in comparison.names)
        print(f"| {name} | {test.size:,} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
