import pytest

from circulo_core.runtime.clock import DAY, HOUR
from tests.loop import run


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
def net(serve):
    """With the policy of a new deployment."""
    server = serve()
    server.users("v", "a")
    server.settle()
    return server


def community(net, community_id, members, readers):
    user_ids = [f"{community_id}{n}" for n in range(members)]
    net.community(community_id, "a")
    net.load("ImportMembers", [{"community_id": community_id, "user_id": u} for u in user_ids])
    for user_id in user_ids[:: members // readers]:
        run(net.process.runtime.feed_store().write_lease(user_id, 1))


def is_pushed(net, post_id, **fields):
    before = net.stored("entries")
    net.post("a", post_id, **fields)
    net.settle()
    return net.stored("entries") > before


def test_a_new_deployment_pushes_to_a_large_community_with_few_readers(net):
    community(net, "g", 20_000, readers=200)
    net.posts("a", "p", 7, community_id="g")
    net.settle()
    assert (net.GetPolicy().policy.adaptive, net.stored("entries")) == (True, 7 * 200)
    assert net.stored("marks") == 0


def test_an_audience_is_judged_by_those_who_read(net):
    net.policy(push_threshold=500)
    community(net, "dormant", 1_000, readers=100)
    community(net, "lively", 1_000, readers=1_000)
    assert [is_pushed(net, id_, community_id=id_) for id_ in ("dormant", "lively")] == [True, False]


def test_a_source_is_pulled_while_it_is_busy_and_does_not_flap(net):
    net.follow("v", "a")
    net.home("v")
    pushed = [is_pushed(net, f"p{n}") for n in range(70)]
    assert (pushed[0], pushed[-1], pushed) == (True, False, sorted(pushed, reverse=True))
    later = []
    for number in range(8):
        net.clock_offset += DAY / 4
        assert len(net.home("v")) == 70 + number
        later.append(is_pushed(net, f"later{number}"))
    assert (later[0], later[-1], later) == (False, True, sorted(later))


def test_imported_history_makes_no_source_busy(net):
    net.home("a")
    net.history("a", "old", 200)
    net.settle()
    assert (is_pushed(net, "p"), net.stored("marks")) == (True, 0)


def test_a_replica_tells_how_often_its_readers_open(net):
    for _ in range(20):
        net.home("v")
    net.clock_offset += 1.1 * HOUR
    net.step("counting readers")
    assert net.GetFeedStatus().opens_a_day > 400


def test_a_push_that_finds_too_many_readers_stops_and_is_not_tried_again_soon(net, monkeypatch):
    monkeypatch.setattr("graph_svc.facts.AUDIENCE_ROWS", 100)
    community(net, "g", 600, readers=600)
    net.policy(push_threshold=250)
    assert [is_pushed(net, f"p{n}", community_id="g") for n in range(2)] == [True, False]
    assert (net.stored("entries") < 250, net.stored("marks")) == (True, 1)
    net.policy(push_threshold=601)
    assert is_pushed(net, "under a higher threshold", community_id="g")


def test_an_audience_too_large_to_search_for_readers_is_pulled(net, monkeypatch):
    monkeypatch.setattr("circulo_core.domain.delivery_rule._MOST_SEARCHED_MEMBERS", 50)
    net.policy(push_threshold=10)
    community(net, "g", 60, readers=2)
    assert (is_pushed(net, "p", community_id="g"), net.stored("marks")) == (False, 1)
