import pytest

from tests.model.machine import run_histories

HISTORIES = {"sqlite": 30, "postgresql": 8, "cassandra": 5}


@pytest.mark.parametrize("engine", HISTORIES)
def test_feeds_follow_their_definition(monkeypatch, engine):
    run_histories(monkeypatch, HISTORIES[engine], steps=60, from_seed=1, engine=engine)


@pytest.mark.long
@pytest.mark.parametrize("engine", HISTORIES)
def test_feeds_follow_their_definition_at_length(monkeypatch, engine):
    run_histories(monkeypatch, 5 * HISTORIES[engine], steps=120, from_seed=2, engine=engine)
