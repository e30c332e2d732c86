import pytest

from circulo_core.runtime.clock import DAY, HOUR
from tests.loop import run


@pytest.fixture
def net(net):
    net.policy(adaptive=True, push_threshold=500)
    return net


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


def test_an_audience_is_judged_by_those_who_read(net):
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


def test_readers_who_open_more_often_are_pushed_to(net):
    community(net, "g", 400, readers=10)
    assert [is_pushed(net, f"p{n}", community_id="g") for n in range(3)][-1] is False
    for _ in range(20):
        net.home("v")
    net.clock_offset += 1.1 * HOUR
    net.step("counting readers")
    assert net.GetFeedStatus().opens_a_day > 400
    assert is_pushed(net, "later", community_id="g")


def test_a_push_corrects_a_sample_that_missed_the_readers(net):
    community(net, "g", 600, readers=600)
    net.clock_offset += 60
    net.load("ImportMembers", [{"community_id": "g", "user_id": f"idle{n}"} for n in range(90)])
    net.policy(push_threshold=550)
    assert [is_pushed(net, f"p{n}", community_id="g") for n in range(2)] == [True, False]
