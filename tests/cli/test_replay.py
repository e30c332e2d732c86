"""The replay of real logs: what it may know, that feeds agree with it, and the models' figures."""

import json
from contextlib import closing
from statistics import mean
from types import SimpleNamespace

import numpy as np
import pytest
from rich.progress import Progress

from circulo.graph.v1.imports_pb2 import PairRow
from circulo_cli.importing.options import ImportOptions
from circulo_cli.replay import cases
from circulo_cli.replay.history import History
from circulo_cli.replay.sources import folder_rows
from circulo_core.domain.ranking_features import FEATURES
from circulo_core.domain.sources import source_id
from dev import default_model
from feed_svc.ranking.placement import best_first
from ranking_svc.scoring import DEFAULT_MODEL_FILE, LinearModel
from tests.client import RANKED

NEGATIVE = {"dislike"}
# The figures of the data's README: chronological order, the formula, and a model of 27 features.
PUBLISHED = {
    "dartpost": (0.031, 0.082, 0.212),
    "se-ai": (0.473, 0.419, 0.476),
    "se-quantum": (0.582, 0.537, 0.606),
    "se-travel": (0.448, 0.362, 0.476),
}


def rows_of(shared_data, site):
    """The log, with what it lacks: negative reactions, reactions to comments, and a mute."""
    folder = shared_data / "engagement" / site
    rows = list(folder_rows(folder, ImportOptions(), Progress(disable=True)))
    reactions = [row for kind, row in rows if kind == "reactions"]
    comments = [row for kind, row in rows if kind == "comments"]
    for row in reactions[::7]:
        row.kind = "dislike"
    for row, comment in zip(reactions[3::10], comments, strict=False):
        row.post_id, row.comment_id = comment.post_id, comment.comment_id
        row.create_time.FromSeconds(max(row.create_time.seconds, comment.create_time.seconds + 1))
    return [*rows, ("mutes", PairRow(actor_id="5", user_id="2"))]


def before(micros, rows):
    return [
        (kind, row)
        for kind, row in rows
        if kind == "communities" or row.create_time.ToMicroseconds() < micros
    ]


def moment_of(history, user_id, micros):
    home_feed = history.home_feed(user_id, micros)
    return home_feed and history.moment(user_id, micros, home_feed)


@pytest.mark.parametrize("site", ["dartpost", "se-quantum"])
def test_deleting_all_later_events_changes_no_feature(shared_data, site):
    rows, compared = rows_of(shared_data, site), 0
    with closing(History(rows, NEGATIVE)) as whole:
        for micros, user_id, _ in list(whole.first_acts(12)):
            if known := moment_of(whole, user_id, micros):
                with closing(History(before(micros, rows), NEGATIVE)) as past:
                    again = moment_of(past, user_id, micros)
                assert again.refs == known.refs
                assert np.array_equal(again.features, known.features)
                assert np.array_equal(again.placements, known.placements)
                compared += 1
    assert compared >= 8


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize(("engine", "site"), [("sqlite", "dartpost"), ("postgresql", "se-quantum")])
def test_a_server_at_a_moment_of_a_log_serves_the_replays_order(
    serve, shared_data, monkeypatch, site
):
    rows = rows_of(shared_data, site)
    with closing(History(rows, NEGATIVE)) as history:
        acts = sorted(history.first_acts(10_000))
        middle = len(acts) * 2 // 3
        micros, viewers = (
            acts[middle].micros,
            {"5", *(a.user_id for a in acts[middle - 25 : middle])},
        )
        moments = {viewer: moment_of(history, viewer, micros) for viewer in viewers}
    monkeypatch.setattr("tests.server.time", SimpleNamespace(time=lambda: micros / 1e6))
    net, past = serve(), before(micros, rows)
    for name in ("communities", "members", "mutes", "posts", "comments", "reactions"):
        net.load(f"Import{name.title()}", [row for kind, row in past if kind == name])
    for viewer, moment in moments.items():
        post_ids = [source_id(ref) for ref in moment.refs]
        order = best_first(LinearModel.default().scores(moment.features), moment.placements)
        if viewer != "5":
            assert net.home(viewer, order=RANKED)[: len(order)] == [post_ids[i] for i in order]
        answer = net.ExplainPost(viewer_id=viewer, post_id=post_ids[order[0]])
        expected = dict(zip(FEATURES, moment.features[:, order[0]], strict=True))
        assert dict(answer.features) == pytest.approx(
            expected, rel=1e-4, abs=0.02 * (viewer == "5")
        )
    assert len(moments) > 5


def test_a_long_history_is_sampled(shared_data, monkeypatch):
    monkeypatch.setattr(cases, "MOST_CASES", 300)
    training, test = default_model.replay(shared_data / "engagement" / "se-ai")
    assert (training.size, test.size) == (210, 90)
    assert training.features.base.shape == (len(FEATURES), 300 * 200)


@pytest.mark.long
def test_the_models_reach_their_figures_and_the_default_is_what_its_recipe_gives(shared_data):
    sites = {site: default_model.replay(shared_data / "engagement" / site) for site in PUBLISHED}
    over_formula = []
    for site, (chronological, formula, linear) in PUBLISHED.items():
        comparison = default_model.compare(sites, site)
        got = {name: comparison.mean_reciprocal_rank(name).mean for name in comparison.names}
        assert (got["chronological"], got["formula"]) == pytest.approx(
            (chronological, formula), abs=0.005
        )
        assert got["trained"] >= max(linear - 0.015, got["chronological"] - 0.01)
        assert got["left out"] >= max(got["formula"], got["chronological"])
        over_formula.append(got["left out"] / got["formula"])
    assert mean(over_formula) >= 1.1
    shipped = json.loads(DEFAULT_MODEL_FILE.read_text())["weights"]
    assert default_model.default_weights(sites) == pytest.approx(shipped, abs=0.01)
