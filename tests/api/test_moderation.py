import pytest

from circulo.post.v1 import moderation_pb2 as pb
from circulo_core.errors import Unavailable
from tests.client import refused

OPEN, UPHELD, DISMISSED = pb.REPORT_STATE_OPEN, pb.REPORT_STATE_UPHELD, pb.REPORT_STATE_DISMISSED
ADMIN = {"actor_id": "staff", "as_admin": True}


@pytest.fixture
def net(net):
    """c moderates g, where a wrote a post, and a comment on it. Both have the id x."""
    net.community("g", "c", "a", "v")
    net.post("a", "x", community_id="g", text="the post")
    net.comment("a", "x", "x", text="the comment")
    return net


class Item:
    def __init__(self, net, what):
        self.id = {f"{what}_id": "x"}
        self.text, self._what = f"the {what}", what
        self.remove, self.restore, self._get = (
            getattr(net, verb + what.title()) for verb in ("Remove", "Restore", "Get")
        )

    def text_in(self, message):
        return getattr(message, self._what).text

    def get(self, viewer):
        return self.text_in(self._get(viewer_id=viewer, **self.id))


@pytest.fixture(params=["post", "comment"])
def item(net, request):
    return Item(net, request.param)


def queue(net, viewer="c", **fields):
    scope = {"as_admin": True} if viewer == "staff" else {"community_id": "g"}
    return net.rows("ListReports", "reports", viewer_id=viewer, **scope, **fields)


def trail(net, viewer="c", **fields):
    scope = {"as_admin": True} if viewer == "staff" else {"community_id": "g"}
    return [
        (
            pb.AuditAction.Name(e.action).removeprefix("AUDIT_ACTION_"),
            e.actor_id,
            e.user_id,
            e.reason,
        )
        for e in net.rows("ListAuditEntries", "entries", viewer_id=viewer, **scope, **fields)
    ][::-1]


def test_a_report_leads_to_a_removal_an_appeal_and_a_restoration(net, item):
    report = net.CreateReport(actor_id="v", reason="rude", **item.id).report
    assert net.CreateReport(actor_id="v", reason="rude", **item.id).report == report
    net.Block(actor_id="a", user_id="c")
    (row,) = queue(net)
    assert (row.reporter_id, row.user_id, row.reason, item.text_in(row)) == (
        "v",
        "a",
        "rude",
        item.text,
    )

    for _ in range(2):
        item.remove(actor_id="c", reason="rule 1", **item.id)
    with refused("NOT_FOUND"):
        item.get("a")
    (removal,) = net.ListRemovals(viewer_id="a").removals
    assert (removal.reason, item.text_in(removal), removal.appeal_state) == ("rule 1", item.text, 0)
    assert not net.ListRemovals(viewer_id="v").removals

    with refused("NOT_FOUND", "REMOVAL_NOT_FOUND"):
        net.CreateAppeal(actor_id="v", **item.id)
    net.CreateAppeal(actor_id="a", reason="a joke", **item.id)
    (row,) = queue(net)
    assert (row.is_appeal, row.reason, item.text_in(row)) == (True, "a joke", item.text)

    item.restore(actor_id="c", reason="fair", **item.id)
    assert (item.get("v"), len(net.ListRemovals(viewer_id="a").removals)) == (item.text, 0)
    assert [row.is_appeal for row in queue(net, state=UPHELD, page_size=1)] == [False, True]
    look = ("LIST_REPORTS", "c", "", "")
    assert trail(net, page_size=2) == [
        *(look, ("REMOVE", "c", "a", "rule 1"), look, ("RESTORE", "c", "a", "fair"), look, look)
    ]


def test_a_dismissed_appeal_cannot_be_made_again(net, item):
    item.remove(actor_id="c", **item.id)
    appeal = {"report_id": net.CreateAppeal(actor_id="a", **item.id).report.report_id}
    with refused("INVALID_ARGUMENT", naming="restore"):
        net.ResolveReport(actor_id="c", state=UPHELD, **appeal)
    with refused("NOT_FOUND", "REPORT_NOT_FOUND"):
        net.ResolveReport(actor_id="a", **appeal)
    for _ in range(2):
        net.ResolveReport(actor_id="c", reason="no", **appeal)
    with refused("FAILED_PRECONDITION", "ALREADY_RESOLVED"):
        net.ResolveReport(state=UPHELD, **ADMIN, **appeal)
    assert net.CreateAppeal(actor_id="a", **item.id).report.state == DISMISSED
    assert net.ListRemovals(viewer_id="a").removals[0].appeal_state == DISMISSED
    assert trail(net)[1:] == [("DISMISS", "c", "a", "no")]


def test_only_an_admin_undoes_an_admins_removal(net, item):
    for actor_id in "av":
        with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
            item.remove(actor_id=actor_id, **item.id)
    for actor in ({"actor_id": "c"}, ADMIN, {"actor_id": "c"}):
        item.remove(**actor, **item.id)
    with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
        item.restore(actor_id="c", **item.id)
    appeal = net.CreateAppeal(actor_id="a", **item.id).report
    assert (queue(net), len(queue(net, "staff"))) == ([], 1)
    with refused("NOT_FOUND", "REPORT_NOT_FOUND"):
        net.ResolveReport(actor_id="c", report_id=appeal.report_id)
    item.restore(**ADMIN, **item.id)
    assert item.get("v") == item.text


def test_a_moderator_has_only_their_own_community(net):
    net.community("h", "b", "a")
    net.post("a", "in h", community_id="h")
    net.post("a", "own")
    for target in ({"post_id": "in h"}, {"post_id": "own"}, {"user_id": "a"}):
        report_id = net.CreateReport(actor_id="v", **target).report.report_id
        with refused("NOT_FOUND", "REPORT_NOT_FOUND"):
            net.ResolveReport(actor_id="c", report_id=report_id)
    with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
        net.RemovePost(actor_id="c", post_id="own")
    for read in (queue, trail):
        with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
            read(net, "b")
    with refused("INVALID_ARGUMENT", naming="community_id is required"):
        net.ListReports(viewer_id="c")
    assert queue(net) == []
    assert [(row.post.post_id, row.user_id) for row in queue(net, "staff")] == [
        *(("in h", "a"), ("own", "a"), ("", "a"))
    ]


def test_a_moderator_neither_learns_who_reported_them_nor_closes_the_report(net):
    net.post("c", "own", community_id="g")
    net.CreateReport(actor_id="v", post_id="own")
    assert [queue(net, viewer)[0].reporter_id for viewer in ("c", "staff")] == ["", "v"]
    with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
        net.ResolveReport(actor_id="c", report_id=queue(net)[0].report_id)


def test_a_moderator_cannot_restore_their_own_and_an_admin_takes_over_an_appeal(net, item):
    net.SetMemberRole(actor_id="c", community_id="g", user_id="a", role="ROLE_MODERATOR")
    item.remove(actor_id="c", **item.id)
    with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
        item.restore(actor_id="a", **item.id)
    net.CreateAppeal(actor_id="a", **item.id)
    item.remove(**ADMIN, **item.id)
    assert (queue(net), [row.is_appeal for row in queue(net, "staff")]) == ([], [True])
    assert net.ListRemovals(viewer_id="a").removals[0].appeal_state == OPEN


def test_only_its_author_deletes_a_removed_comment_and_cannot_then_appeal(net):
    net.comment("v", "x", "k")
    net.RemoveComment(actor_id="c", comment_id="k")
    with refused("NOT_FOUND", "COMMENT_NOT_FOUND"):
        net.DeleteComment(actor_id="a", comment_id="k")
    net.DeleteComment(actor_id="v", comment_id="k")
    with refused("NOT_FOUND", "REMOVAL_NOT_FOUND"):
        net.CreateAppeal(actor_id="v", comment_id="k")


def test_the_queue_loses_what_is_deleted_at_once_and_keeps_a_suspended_users_for_admins(net, item):
    def shown():
        return [item.text_in(queue(net, viewer)[0]) for viewer in ("c", "staff")]

    net.CreateReport(actor_id="v", reason="they said so", **item.id)
    net.SuspendUser(user_id="a")
    assert shown() == ["", item.text]
    net.DeleteUser(user_id="a")
    assert (shown(), queue(net)[0].reason) == (["", ""], "")


def test_a_removed_post_comes_back_in_its_place_even_if_it_was_delivered_meanwhile(net):
    net.home("v")
    net.post("a", "p", community_id="g")
    net.RemovePost(actor_id="c", post_id="p")
    with refused("NOT_FOUND"):
        net.update("UpdatePost", "post", "p", "a", text="changed")
    net.post("a", "later", community_id="g")
    net.settle()
    assert net.home("v") == ["later", "x"]
    net.RestorePost(actor_id="c", post_id="p")
    assert net.home("v") == ["later", "p", "x"]


def test_the_removal_of_a_comment_reaches_the_audit_trail_after_a_failure(net, monkeypatch):
    def fail(*_, **__):
        raise Unavailable("it")

    with monkeypatch.context() as patch, refused("UNAVAILABLE"):
        patch.setattr("post_svc.store.moderation.record", fail)
        net.RemoveComment(actor_id="c", comment_id="x")
    net.restart()
    with monkeypatch.context() as patch:
        patch.setattr("interaction_svc.store.decisions.forget", fail)
        with pytest.raises(Unavailable):
            net.step("reporting decisions")
    net.step("reporting decisions")
    assert trail(net) == [("REMOVE", "c", "a", "")]


def test_a_suspended_user_is_hidden_cannot_write_and_comes_back_whole(net):
    def as_others_see_it():
        return (
            net.home("v"),
            [row.user.user_id for row in net.ListMembers(viewer_id="v", community_id="g").members],
            [row.user.user_id for row in net.ListFollowing(viewer_id="v", user_id="v").follows],
            [user.user_id for user in net.BatchGetUsers(viewer_id="v", user_ids=["a"]).users],
        )

    net.follow("v", "a")
    net.post("b", "theirs")
    net.home("v")
    net.post("a", "undelivered")
    before = as_others_see_it()
    for _ in range(2):
        net.SuspendUser(user_id="a")
    net.settle()
    net.erase()
    assert as_others_see_it() == ([], ["v", "c"], [], [])
    for read in (net.GetUser, net.GetProfileFeed, net.ListFollowers):
        with refused("NOT_FOUND", "USER_NOT_FOUND"):
            read(viewer_id="v", user_id="a")
    for write in (
        lambda: net.post("a", "new"),
        lambda: net.update("UpdatePost", "post", "x", "a", text="changed"),
        lambda: net.DeletePost(actor_id="a", post_id="theirs"),
        lambda: net.follow("a", "b"),
        lambda: net.update("UpdateUser", "user", "a", display_name="x"),
        lambda: net.react("theirs", "a"),
        lambda: net.comment("a", "theirs", "k"),
        lambda: net.CreateReport(actor_id="a", post_id="theirs"),
    ):
        with refused("PERMISSION_DENIED", "SUSPENDED"):
            write()
    imported = net.history("a", "imported", 1)
    net.UnsuspendUser(user_id="a")
    net.settle()
    assert as_others_see_it() == (before[0] + imported, *before[1:])
    assert trail(net, "staff") == [("SUSPEND", "", "a", ""), ("UNSUSPEND", "", "a", "")]
