"""Works out what each push threshold would cost a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, log
from statistics import NormalDist
from typing import NamedTuple

from circulo_core.runtime.clock import DAY
from circulo_core.runtime.delivery_costs import ENTRY_IN_CQL, ENTRY_IN_SQL, Traffic
from circulo_core.storage.feedstore import ROW_SECONDS

# The last is the largest whose delivery was measured to fit a community's five seconds.
THRESHOLDS = (0, 30, 100, 300, 1_000, 3_000, 10_000, 15_000)
# With its index.
_ENTRY_BYTES = 100


class Forecast(NamedTuple):
    threshold: int
    writes_a_day: float
    pulls_an_open: float
    stored_bytes: float
    cpu_seconds_a_day: float


@dataclass(frozen=True)
class Network:
    # By size, how many there are.
    audiences: Mapping[int, float]
    sources_per_reader: Mapping[int, float]
    # Each with the number of sources that it stands for.
    traffic: list[tuple[Traffic, float]]
    opens_a_day: float

    def forecast(self, threshold: int, is_on_cql: bool) -> Forecast:
        entry = ENTRY_IN_CQL if is_on_cql else ENTRY_IN_SQL
        entries = marks = cost = 0.0
        for traffic, count in self.traffic:
            if traffic.audience < threshold:
                entries += count * traffic.posts_a_day * traffic.readers
                cost += count * traffic.push_cost(entry)
            else:
                marks += count * traffic.posts_a_day
                cost += count * traffic.pull_cost(self.opens_a_day)
        pulled = sum(size * count for size, count in self.audiences.items() if size >= threshold)
        users = sum(self.sources_per_reader.values()) or 1
        stored = entries * ROW_SECONDS / DAY * _ENTRY_BYTES
        return Forecast(threshold, entries + marks, pulled / users, stored, cost / 1e6)


def recommended(forecasts: list[Forecast]) -> Forecast:
    """The highest threshold whose cost is close to the least: pushing keeps pages quick."""
    least = min(forecast.cpu_seconds_a_day for forecast in forecasts)
    return max(f for f in forecasts if f.cpu_seconds_a_day <= 1.1 * least)


def assumed(
    users: int, readers: int, posts_a_day: float, median: int, largest: int, opens_a_day: float
) -> Network:
    """Audiences are log-normal, and posts are spread evenly over their sources."""
    spread = log(largest / median) / NormalDist().inv_cdf(1 - 0.5 / users)
    audiences = _log_normal(users, log(median), spread)
    mean = sum(size * count for size, count in audiences.items()) / users
    traffic = [
        (Traffic(size, (size + 1) * readers / users, posts_a_day / users), count)
        for size, count in audiences.items()
    ]
    return Network(audiences, _log_normal(users, log(max(mean, 1)) - 0.5, 1), traffic, opens_a_day)


def _log_normal(count: int, centre: float, spread: float) -> dict[int, float]:
    normal, sizes = NormalDist(), dict[int, float]()
    top = int(20 * normal.inv_cdf(1 - 0.5 / count))
    for step in range(-top, top + 1):
        size = round(exp(centre + spread * step / 20))
        sizes[size] = sizes.get(size, 0) + count * normal.pdf(step / 20) / 20
    return sizes


def percentile(sizes: Mapping[int, float], share: float) -> int:
    left = share * sum(sizes.values())
    for size in sorted(sizes):
        if (left := left - sizes[size]) <= 0:
            return size
    return max(sizes, default=0)
