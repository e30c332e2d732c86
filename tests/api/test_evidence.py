"""A report keeps what was reported, whatever its author does next."""

import pytest

from circulo_core.runtime.clock import DAY
from tests.api.test_erasure import holding
from tests.api.test_moderation import ADMIN, DISMISSED, queue


@pytest.fixture(params=["post", "comment"])
def what(request):
    return request.param


@pytest.fixture
def net(net, what):
    """c moderates g. There, v has reported the post or the comment x, which a wrote."""
    net.community("g", "c", "a", "b", "v")
    net.post("a", "x", community_id="g", text="cheap watches" if what == "post" else "fine")
    net.comment("a", "x", "x", text="cheap watches" if what == "comment" else "fine")
    net.CreateReport(actor_id="v", **{f"{what}_id": "x"})
    return net


def texts(net, what, **fields):
    """Of each report, the text as it was reported and as it is now."""
    return [
        (getattr(report, f"reported_{what}").text, getattr(report, what).text)
        for report in queue(net, **fields)
    ]


def edit(net, what, text):
    net.update(f"Update{what.title()}", what, "x", "a", text=text)


def test_it_outlives_an_edit_a_delete_and_a_suspension(net, what):
    edit(net, what, "nice weather")
    net.CreateReport(actor_id="b", **{f"{what}_id": "x"})
    assert texts(net, what) == [("cheap watches", "nice weather"), ("nice weather", "nice weather")]
    net.DeletePost(actor_id="a", post_id="x")
    net.SuspendUser(user_id="a")
    net.erase()
    assert texts(net, what) == [("cheap watches", ""), ("nice weather", "")]


def test_reporting_again_after_an_edit_keeps_both_versions(net, what):
    edit(net, what, "a threat")
    for _ in range(2):
        net.CreateReport(actor_id="v", **{f"{what}_id": "x"})
    edit(net, what, "nice")
    assert texts(net, what) == [("cheap watches", "nice"), ("a threat", "nice")]


def test_it_goes_90_days_after_the_report_closes(net, what):
    edit(net, what, "nice weather")
    net.clock_offset += 200 * DAY
    net.finish("evidence trim")
    net.ResolveReport(actor_id="c", report_id=queue(net)[0].report_id)
    for days, kept in ((89, "cheap watches"), (2, "")):
        net.clock_offset += days * DAY
        assert texts(net, what, state=DISMISSED) == [(kept, "nice weather")]
        net.finish("evidence trim")
        assert bool(holding(net, "cheap watches")) == bool(kept)


def test_it_goes_with_its_authors_erasure_and_not_with_the_reporters(net, what):
    net.DeleteUser(user_id="v")
    net.erase()
    assert texts(net, what) == [("cheap watches", "cheap watches")]
    net.DeleteUser(user_id="a")
    assert texts(net, what) == [("", "")]
    net.erase()
    assert holding(net, "cheap watches") == set()


def test_resolving_a_report_resolves_every_open_one_of_that_target(net, what):
    reporters = [f"r{n}" for n in range(3)]
    net.users(*reporters)
    for reporter in reporters:
        net.CreateReport(actor_id=reporter, **{f"{what}_id": "x"})
    net.CreateReport(actor_id="v", **{"comment_id" if what == "post" else "post_id": "x"})
    net.ResolveReport(report_id=queue(net)[1].report_id, **ADMIN)
    assert (len(queue(net, state=DISMISSED)), len(queue(net))) == (4, 1)
    net.CreateReport(actor_id="v", **{f"{what}_id": "x"})
    net.finish("closing reports")
    assert len(queue(net)) == 2
