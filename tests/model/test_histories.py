import pytest

from tests.model.community_machine import CommunityMachine
from tests.model.directed_machines import (
    AdaptiveMachine,
    BurstMachine,
    ImportingMachine,
    LateFollowMachine,
    RetaggingMachine,
    TakingBackMachine,
)
from tests.model.run import run_histories
from tests.model.social_machine import SocialMachine

HISTORIES = {"sqlite": 15, "postgresql": 4, "cassandra": 3}
SOCIAL_HISTORIES = {"sqlite": 9, "postgresql": 3}


@pytest.mark.parametrize("engine", HISTORIES)
def test_feeds_follow_their_definition(monkeypatch, engine):
    run_histories(monkeypatch, HISTORIES[engine], steps=60, from_seed=1, engine=engine)


@pytest.mark.long
@pytest.mark.parametrize("engine", HISTORIES)
def test_feeds_follow_their_definition_at_length(monkeypatch, engine):
    run_histories(monkeypatch, 10 * HISTORIES[engine], steps=120, from_seed=2, engine=engine)


@pytest.mark.parametrize("histories", [10, pytest.param(60, marks=pytest.mark.long)])
def test_feeds_follow_their_definition_under_adaptive_fan_out(monkeypatch, histories):
    monkeypatch.setattr("circulo_core.domain.delivery_rule._MOST_SEARCHED_MEMBERS", 4)
    run_histories(monkeypatch, histories, steps=60, from_seed=3, machine=AdaptiveMachine)


@pytest.mark.long
@pytest.mark.parametrize(
    "machine",
    [BurstMachine, LateFollowMachine, RetaggingMachine, ImportingMachine, TakingBackMachine],
)
def test_feeds_follow_their_definition_in_directed_histories(monkeypatch, machine):
    run_histories(monkeypatch, 10, steps=120, from_seed=2, machine=machine)


@pytest.mark.parametrize("engine", SOCIAL_HISTORIES)
def test_the_whole_network_follows_its_definition(monkeypatch, engine):
    run_histories(monkeypatch, SOCIAL_HISTORIES[engine], 60, 1, engine, SocialMachine)


@pytest.mark.long
@pytest.mark.parametrize("engine", SOCIAL_HISTORIES)
def test_the_whole_network_follows_its_definition_at_length(monkeypatch, engine):
    run_histories(monkeypatch, 10 * SOCIAL_HISTORIES[engine], 120, 2, engine, SocialMachine)


@pytest.mark.parametrize("histories", [5, pytest.param(60, marks=pytest.mark.long)])
def test_hidden_communities_and_invitations_follow_their_definition(monkeypatch, histories):
    run_histories(monkeypatch, histories, steps=60, from_seed=1, machine=CommunityMachine)
