import json
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from math import log10

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from circulo_cli.client import LONG_SECONDS, connect
from circulo_cli.commands.planning import (
    THRESHOLDS,
    USUAL_OPENS_A_DAY,
    Network,
    Traffic,
    percentile,
)
from circulo_core.runtime.clock import HOUR
from circulo_core.runtime.settings import ClientSettings

_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p99.9": 0.999, "max": 1}
_BAR = 40
_ENOUGH_SOURCES = 100


def observed(settings: ClientSettings, opens_a_day: float | None) -> tuple[Network, str]:
    """Measures the running network. Also returns a note on what had to be assumed."""
    with connect(settings) as client:
        shape = client.with_options(timeout=HOUR).get_graph_shape()
        sampled = client.with_options(timeout=LONG_SECONDS).sample_traffic()
        status, policy = client.get_feed_status(), client.get_policy().policy
    audiences = Counter(dict(shape.followers)) + Counter(dict(shape.members))
    traffic = [(Traffic(s.audience, s.readers, s.posts_a_day), 1.0) for s in sampled.sources]
    note = ""
    if not any(source.readers for source in sampled.sources):
        note = "With no traffic yet, it is assumed that all read, and each source posts daily."
        traffic = [(Traffic(size, size + 1, 1), count) for size, count in audiences.items()]
    elif len(traffic) < _ENOUGH_SOURCES:
        note = f"Rates rest on the posts of only {len(traffic)} sources, and may be far off."
    opens = opens_a_day or status.opens_a_day or USUAL_OPENS_A_DAY
    members = sum((each.audience + 1) * count for each, count in traffic)
    share = sum(each.readers * count for each, count in traffic) / (members or 1)
    return Network(audiences, dict(shape.sources), traffic, opens, share, policy.adaptive), note


def show_plan(network: Network, note: str, is_on_cql: bool, as_json: bool) -> None:
    forecasts = [network.forecast(threshold, is_on_cql) for threshold in THRESHOLDS]
    best = network.recommended(forecasts)
    shapes = {"audiences": network.audiences, "sources_per_reader": network.sources_per_reader}
    if as_json:
        figures = {name: _percentiles(sizes) for name, sizes in shapes.items()}
        thresholds = [forecast._asdict() for forecast in forecasts]
        print(
            json.dumps(
                {**figures, "thresholds": thresholds, "recommended": best.threshold, "note": note}
            )
        )
        return
    for name, sizes in shapes.items():
        summary = ", ".join(f"{label} {size:,}" for label, size in _percentiles(sizes).items())
        print(f"{name.replace('_', ' ').capitalize()}: {summary}", *_histogram(sizes), "", sep="\n")
    table = Table(box=None)
    for heading in ("Threshold", "Writes a day", "Pulls an open", "Storage", "Fan-out CPU s a day"):
        table.add_column(heading, justify="right")
    for each in forecasts:
        table.add_row(
            f"{each.threshold:,}",
            f"{each.writes_a_day:,.0f}",
            f"{each.pulls_an_open:,.1f}",
            decimal(int(each.stored_bytes)),
            f"{each.cpu_seconds_a_day:,.1f}",
            style="bold" if each is best else "",
        )
    Console().print(table)
    print(f"\nAt {network.opens_a_day:.3g} opens a day for each reader. {note}".rstrip())
    if best.threshold == THRESHOLDS[-1]:
        print("Higher thresholds aren't weighed: they may miss a community's five seconds.")
    print(f"Recommended: circulo policy --push-threshold {best.threshold}")


def _percentiles(sizes: Mapping[int, float]) -> dict[str, int]:
    return {label: percentile(sizes, share) for label, share in _PERCENTILES.items()}


def _histogram(sizes: Mapping[int, float]) -> list[str]:
    """Bars are logarithmic, or the few large audiences that matter most wouldn't show."""
    starts = [0, *(step * 10**power for power in range(10) for step in (1, 3))]
    bands = [(low, high - 1) for low, high in pairwise(starts) if low <= max(sizes, default=-1)]
    counts = [
        round(sum(n for size, n in sizes.items() if low <= size <= high)) for low, high in bands
    ]
    scale = _BAR / log10(2 + max(counts, default=0))
    return [
        f"{f'{low:,} to {high:,}':>24} {count:>11,} {'#' * round(scale * log10(1 + count))}"
        for (low, high), count in zip(bands, counts, strict=True)
    ]
