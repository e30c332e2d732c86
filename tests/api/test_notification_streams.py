"""What notification streams send, and what they cost. `test_streams.py` has what all streams do."""

from contextlib import ExitStack

import pytest

from circulo_core.api import limits
from circulo_core.events.watchers import STREAMS_AT_ONCE
from circulo_core.runtime.clock import DAY, HOUR
from notification_svc.inbox import Inbox
from tests.client import refused
from tests.inboxes import brief, crowd, mark_read, react_in_bulk, told

UNDO_AND_DO = {
    "reaction": (
        lambda net: net.DeleteReaction(actor_id="a", post_id="own"),
        lambda net: net.react("own", "a"),
    ),
    "follow": (
        lambda net: net.Unfollow(actor_id="a", user_id="v"),
        lambda net: net.Follow(actor_id="a", user_id="v"),
    ),
    "request to follow": (
        lambda net: net.Unfollow(actor_id="a", user_id="v"),
        lambda net: (
            net.update("UpdateUser", "user", "v", is_private=True),
            net.Follow(actor_id="a", user_id="v"),
        ),
    ),
    "request to join": (
        lambda net: net.LeaveCommunity(actor_id="a", community_id="g"),
        lambda net: net.JoinCommunity(actor_id="a", community_id="g"),
    ),
    "approval": (
        lambda net: net.RemoveFollower(actor_id="c", user_id="v"),
        lambda net: net.follow("v", "c"),
    ),
    "mention in a post": (
        lambda net: net.update("UpdatePost", "post", "p", "a", mentioned_user_ids=[]),
        lambda net: net.update("UpdatePost", "post", "p", "a", mentioned_user_ids=["v"]),
    ),
    "mention in a comment": (
        lambda net: net.update("UpdateComment", "comment", "k", "a", mentioned_user_ids=[]),
        lambda net: net.update("UpdateComment", "comment", "k", "a", mentioned_user_ids=["v"]),
    ),
}


def sent_so_far(net, stream):
    """What v is sent ahead of a new mention, which shows that nothing more is on its way."""
    net.notify()
    last = net.post("b", "", text="The end", mentioned_user_ids=["v"]).post_id
    net.notify()
    net.wake_streams()
    rows = []
    while not (rows and rows[-1].post.post_id == last):
        rows += next(stream).notifications
    return [brief(row) for row in rows[:-1] if row.user_id == "v"]


@pytest.mark.parametrize(("engine", "is_gateway"), [("sqlite", False), ("postgresql", True)])
@pytest.mark.parametrize("kind", UNDO_AND_DO)
def test_undoing_and_redoing_an_act_sends_nothing_for_a_day(net, kind, is_gateway):
    undo, do = UNDO_AND_DO[kind]
    net.update("UpdateUser", "user", "c", is_private=True)
    net.community("g", "v", is_closed=True)
    net.post("v", "own")
    net.post("a", "p")
    net.comment("a", "p", "k")
    stream = net.WatchAllNotifications() if is_gateway else net.WatchNotifications(viewer_id="v")
    with stream:
        do(net)
        (first,) = sent_so_far(net, stream)
        for seconds, expected in [(1, []), (1, []), (23 * HOUR, []), (DAY, [first])]:
            undo(net)
            net.notify()
            net.clock_offset += seconds
            do(net)
            assert sent_so_far(net, stream) == expected
            assert told(net).count(first + "*") == 1


def test_a_repeated_request_turns_unread_and_is_sent_only_to_a_stream_that_missed_it(net):
    net.update("UpdateUser", "user", "v", is_private=True)
    token = net.ListNotifications(viewer_id="v").read_token
    net.Follow(actor_id="a", user_id="v")
    mark_read(net)
    with net.WatchNotifications(viewer_id="v") as stream:
        net.RemoveFollower(actor_id="v", user_id="a")
        net.Follow(actor_id="a", user_id="v")
        assert told(net) == ["request a*"]
        assert sent_so_far(net, stream) == []
    with net.WatchNotifications(viewer_id="v", resume_token=token) as stream:
        assert sent_so_far(net, stream).count("request a") == 1


def test_a_stream_ends_when_its_user_is_deleted(serve):
    net = serve(run_jobs=True)
    net.users("v", "a")
    with (
        net.WatchNotifications(viewer_id="v") as own,
        net.WatchNotifications(viewer_id="a") as other,
    ):
        net.DeleteUser(user_id="v")
        with refused("NOT_FOUND", "VIEWER_NOT_FOUND"):
            next(own)
        net.users("b")
        net.follow("b", "a")
        assert [*map(brief, next(other).notifications)] == ["follow b"]


def test_a_message_is_small_unless_it_holds_one_row_and_each_resumes_without_a_gap(net):
    token = net.ListNotifications(viewer_id="v").read_token
    large = [{"kind": "MEDIA_KIND_IMAGE", "url": "https://example.org/" + "x" * 2_000}] * 20
    expected = []
    for number, size in enumerate([10, 65_536, 10, 30_000, 65_536] * 7):
        net.post("v", f"p{number}", text="x" * size, media=large if size > 10 else [])
        expected.append(net.comment("a", f"p{number}", f"k{number}", text="x" * size).comment_id)
    net.notify()
    got = []
    while len(got) < len(expected):
        with net.WatchNotifications(viewer_id="v", resume_token=token) as stream:
            message = next(stream)
        assert message.ByteSize() <= limits.MESSAGE_BYTES or len(message.notifications) == 1
        got += [row.comment.comment_id for row in message.notifications]
        token = message.resume_token
    assert got == expected


def test_a_stream_that_is_behind_sends_each_group_once_in_the_order_of_what_shows(net):
    post_ids = net.posts("v", "p", 40)
    token = net.ListNotifications(viewer_id="v").read_token
    react_in_bulk(net, post_ids, crowd(net, 10))
    net.Mute(actor_id="v", user_id="a")
    net.react(post_ids[0], "a")
    with net.WatchNotifications(viewer_id="v", resume_token=token) as stream:
        assert sent_so_far(net, stream) == [f"reaction fan9,fan8,fan7 {id_}" for id_ in post_ids]


@pytest.mark.parametrize("engine", ["sqlite"])
@pytest.mark.parametrize(("users", "most"), [(60, STREAMS_AT_ONCE), (1, 1)])
def test_streams_that_are_woken_together_take_turns(net, monkeypatch, users, most):
    building, at_once, build = set(), [], Inbox.rows_to_send

    async def counted(inbox, arrivals, count):
        building.add(mine := object())
        at_once.append(len(building))
        try:
            return await build(inbox, arrivals, count)
        finally:
            building.remove(mine)

    monkeypatch.setattr(Inbox, "rows_to_send", counted)
    fans = crowd(net, users)
    with ExitStack() as stack:
        viewers = fans * (60 // users)
        streams = [stack.enter_context(net.WatchNotifications(viewer_id=id_)) for id_ in viewers]
        net.post("a", "p", mentioned_user_ids=fans)
        net.notify()
        net.wake_streams()
        assert {brief(row) for s in streams for row in next(s).notifications} == {"mention a p"}
    assert len(at_once) == 60
    assert max(at_once) <= most
