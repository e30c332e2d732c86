"""Samples the moments just before users engaged, each with the posts that they chose among."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from circulo.feed.v1.feed_pb2 import PLACEMENT_UNSEEN
from circulo_cli.replay.history import History
from circulo_core.domain.ranking_features import FEATURES
from feed_svc.ranking.selection import MOST_CANDIDATES

# The features of this many cases take about 200 MB.
MOST_CASES = 20_000
_MOST_ACTS_TRIED = 10 * MOST_CASES
TRAINING_SHARE = 0.7


class Cases(NamedTuple):
    """Cases in time order. Their candidates are the columns of one matrix, newest first."""

    features: NDArray[np.float32]
    # The column at which each case begins, and the column of the post that its user engaged with.
    starts: NDArray[np.intp]
    chosen: NDArray[np.intp]
    user_ids: list[str]

    @property
    def size(self) -> int:
        return len(self.user_ids)

    def for_each_candidate(self, of_cases: NDArray[Any]) -> NDArray[Any]:
        return of_cases.repeat(np.diff(self.starts, append=self.features.shape[1]))

    def split(self) -> tuple["Cases", "Cases"]:
        """The earlier cases, to train on, and the later ones, to test on."""
        count = int(self.size * TRAINING_SHARE)
        column = self.starts[count] if self.size else 0
        features, starts, chosen, users = self
        return (
            Cases(features[:, :column], starts[:count], chosen[:count], users[:count]),
            Cases(
                features[:, column:],
                starts[count:] - column,
                chosen[count:] - column,
                users[count:],
            ),
        )


def sample_cases(history: History, progress: Progress) -> tuple[Cases, int]:
    """An act is a case if its post was among those that a walk would have ranked just before it.

    It also returns how many acts it tried, to find those cases.
    """
    task, acts, tried = progress.add_task("Sampling", total=None), [], 0
    for act in history.first_acts(_MOST_ACTS_TRIED):
        tried += 1
        if act.post in history.home_feed(act.user_id, act.micros):
            acts.append(act)
        if len(acts) == MOST_CASES:
            break
    progress.remove_task(task)
    features = np.empty((len(FEATURES), len(acts) * MOST_CANDIDATES), np.float32)
    starts, chosen, user_ids, end = [], [], [], 0
    for micros, user_id, post in progress.track(sorted(acts), description="Replaying"):
        home_feed = history.home_feed(user_id, micros)
        moment = history.moment(user_id, micros, home_feed)
        # The user's own posts, and those that they had acted on, go by rule and not by score.
        (kept,) = (moment.placements == PLACEMENT_UNSEEN).nonzero()
        if len(places := (kept == home_feed.index(post)).nonzero()[0]):
            starts.append(end)
            chosen.append(end + places[0])
            user_ids.append(user_id)
            features[:, end : end + len(kept)] = moment.features[:, kept]
            end += len(kept)
    columns = np.array(starts, np.intp), np.array(chosen, np.intp)
    return Cases(features[:, :end], *columns, user_ids), tried
