import pytest

from tests.model.machine import run_histories


def test_feeds_follow_their_definition(monkeypatch):
    run_histories(monkeypatch, histories=40, steps=60, from_seed=1)


@pytest.mark.long
@pytest.mark.parametrize("seed", [2, 3])
def test_feeds_follow_their_definition_at_length(monkeypatch, seed):
    run_histories(monkeypatch, histories=150, steps=120, from_seed=seed)
