import pytest
from sqlalchemy import text

from circulo_core.clients.loaders import LoadedPost
from circulo_core.runtime.clock import DAY
from tests.client import at, refused
from tests.inboxes import brief, crowd, mark_read, react_in_bulk, stored_acts, told


def test_each_person_hears_of_a_comment_once_and_never_of_their_own_acts(net):
    net.post("v", "p", mentioned_user_ids=["v", "a", "a", "nobody"])
    net.react("p", "v")
    net.comment("v", "p", "own")
    net.comment("b", "p", "k", mentioned_user_ids=["v", "c"])
    net.comment("c", "p", "r", "k", mentioned_user_ids=["b"])
    net.comment("b", "p", "r2", "own")
    net.SetReaction(actor_id="a", comment_id="k")
    assert told(net) == ["reply b r2*", "comment c r*", "comment b k*"]
    assert told(net, "a") == ["mention v p*"]
    assert told(net, "b") == ["reaction a k*", "reply c r*"]
    assert told(net, "c") == ["mention b k*"]


def test_requests_last_until_they_are_answered(net):
    net.update("UpdateUser", "user", "v", is_private=True)
    net.community("g", "v", "c", is_closed=True)
    net.SetMemberRole(actor_id="v", community_id="g", user_id="c", role="ROLE_MODERATOR")
    for user_id in "ab":
        net.Follow(actor_id=user_id, user_id="v")
    net.JoinCommunity(actor_id="a", community_id="g")
    assert told(net) == ["request a g*", "request b*", "request a*"]
    mark_read(net)
    net.ApproveFollower(actor_id="v", user_id="a")
    net.RemoveFollower(actor_id="v", user_id="b")
    net.ApproveMember(actor_id="c", community_id="g", user_id="a")
    assert (told(net), told(net, "b")) == ([], [])
    assert told(net, "a") == ["approval c g*", "approval v*"]

    net.Follow(actor_id="b", user_id="v")
    net.JoinCommunity(actor_id="b", community_id="g")
    assert (told(net), told(net, "c")[0]) == (["request b g*", "request b*"], "request b g*")
    net.SetMemberRole(actor_id="v", community_id="g", user_id="c", role="ROLE_MEMBER")
    assert told(net, "c") == ["approval v g*"]


def test_reactions_and_follows_are_grouped_and_a_group_that_grows_is_unread_again(net):
    net.users("d")
    net.posts("v", "p", 2)
    net.react("p0", "a", "b")
    net.react("p1", "a")
    mark_read(net)
    first_id = net.inbox("v")[1].notification_id
    net.react("p0", "c", "d", kind="wow")
    assert told(net, page_size=1) == ["reaction d,c,b p0*", "reaction a p1"]
    row = net.inbox("v")[0]
    assert (row.notification_id, row.actor_count, row.reaction_kind) == (first_id, 4, "wow")
    for user_id in "ab":
        net.follow(user_id, "v")
    assert told(net)[0] == "follow b,a*"


def test_what_is_undone_goes_at_once_and_doing_it_again_is_not_told_again(net):
    net.post("v", "p")
    net.post("a", "q", mentioned_user_ids=["v"])

    def act():
        net.react("p", "a")
        net.follow("a", "v")
        net.update("UpdatePost", "post", "q", "a", mentioned_user_ids=["v"])

    act()
    mark_read(net)
    net.DeleteReaction(actor_id="a", post_id="p")
    net.Unfollow(actor_id="a", user_id="v")
    net.update("UpdatePost", "post", "q", "a", mentioned_user_ids=["b"])
    assert net.inbox("v") == []
    assert told(net, "b") == ["mention a q*"]
    act()
    assert sorted(told(net)) == ["follow a", "mention a q", "reaction a p"]


def test_a_muted_users_act_neither_moves_a_group_nor_makes_it_unread(net):
    net.posts("v", "p", 2)
    net.react("p0", "a")
    net.react("p1", "a")
    mark_read(net)
    net.Mute(actor_id="v", user_id="b")
    net.react("p0", "b")
    assert told(net, page_size=1) == ["reaction a p1", "reaction a p0"]
    assert net.inbox("v")[1].actor_count == 1


def test_marking_as_read_leaves_later_arrivals_unread_and_out_of_the_walk(net):
    net.posts("v", "p", 2)
    net.react("p0", "a")
    net.react("p1", "a")
    net.notify()
    first = net.ListNotifications(viewer_id="v", page_size=1)
    net.react("p0", "b")
    net.notify()
    second = net.ListNotifications(viewer_id="v", page_token=first.next_page_token)
    assert ([*map(brief, second.notifications)], second.read_token) == (
        ["reaction a p0"],
        first.read_token,
    )
    net.MarkRead(actor_id="v", read_token=first.read_token)
    assert told(net) == ["reaction b,a p0*", "reaction a p1"]
    mark_read(net)
    net.MarkRead(actor_id="v", read_token=first.read_token)
    assert net.GetUnreadCount(viewer_id="v").count == 0
    with refused("INVALID_ARGUMENT", "INVALID_TOKEN", "read_token"):
        net.MarkRead(actor_id="a", read_token=first.read_token)


def test_imports_and_history_notify_nobody(net):
    for time in (at(1e9), at(net.now() + 60)):
        mention = {"author_id": "a", "text": "x", "mentioned_user_ids": ["v"], "create_time": time}
        name = str(time.year)
        net.post("v", f"own{name}")
        assert net.load("ImportPosts", [{"post_id": name, **mention}])
        assert net.load("ImportComments", [{"comment_id": name, "post_id": name, **mention}])
        assert net.load("ImportReactions", [{"user_id": "a", "post_id": f"own{name}"}])
    assert net.load("ImportFollows", [{"follower_id": "a", "followee_id": "v"}])
    net.post("a", "past", mentioned_user_ids=["v"], create_time=at(1e9))
    net.comment("a", "past", "past", mentioned_user_ids=["v"], create_time=at(1e9))
    assert told(net) == []


def test_a_block_hides_notifications_from_a_moderator_too(net):
    net.community("g", "v", "a", "b")
    net.post("a", "p", community_id="g", mentioned_user_ids=["v"])
    net.comment("b", "p", "k", mentioned_user_ids=["v"])
    assert told(net)[:2] == ["mention b k*", "mention a p*"]
    net.Block(actor_id="a", user_id="v")
    assert net.GetPost(viewer_id="v", post_id="p").post.post_id == "p"
    assert told(net) == []


def test_a_suspended_user_reads_their_inbox_and_marks_it_read(net):
    net.follow("a", "v")
    net.SuspendUser(user_id="v")
    assert told(net) == ["follow a*"]
    mark_read(net)
    assert told(net) == ["follow a"]


def test_counting_loads_large_posts_as_outlines(net, monkeypatch):
    for post_id in net.posts("v", "p", 5, text="x" * 65_536):
        net.react(post_id, "a")
    net.notify()
    sizes, load = [], LoadedPost.of
    monkeypatch.setattr(LoadedPost, "of", lambda post: sizes.append(len(post.body)) or load(post))
    assert net.GetUnreadCount(viewer_id="v").count == len(sizes) == 5
    assert max(sizes) < 1_000
    assert {len(row.post.text) for row in net.inbox("v")} == {65_536}


def test_events_that_are_replayed_after_a_replaced_log_change_nothing(net, monkeypatch):
    net.community("g", "v", is_closed=True)
    net.post("v", "p")
    net.post("a", "q", mentioned_user_ids=["v"])
    net.comment("b", "p", "k")
    for days in (0, 0, 2):
        net.clock_offset += days * DAY
        net.LeaveCommunity(actor_id="a", community_id="g")
        net.JoinCommunity(actor_id="a", community_id="g")
        net.DeleteReaction(actor_id="a", post_id="p")
        net.react("p", "a", "b")
        net.notify()
    mark_read(net)
    net.DeleteReaction(actor_id="b", post_id="p")
    net.react("p", "c")
    net.notify()
    before = net.inbox("v")
    assert [row.is_unread for row in before] == [True, False, False, False]

    # The logs' events now seem to be others than those that were read, so all are read again.
    forget = text("UPDATE notification_places SET event_id = 1")
    net.sql("notification", lambda connection: connection.execute(forget))
    monkeypatch.setattr("circulo_core.events.consumer.STEP_EVENTS", 1)
    net.restart()
    with net.statements() as statements:
        net.notify()
    assert sum("INSERT INTO notification_acts" in statement for statement in statements) > 10
    assert net.inbox("v") == before


def test_a_clock_that_jumped_ahead_spoils_neither_order_nor_marks_nor_retention(net):
    net.post("v", "p")
    net.comment("a", "p", "old")
    mark_read(net)
    net.clock_offset = 70 * DAY
    net.finish("inbox trim")
    net.clock_offset = 100 * DAY
    net.comment("a", "p", "during")
    net.notify()
    net.finish("inbox trim")
    net.clock_offset = 70 * DAY + 1
    mark_read(net)
    net.comment("a", "p", "after")
    assert told(net) == ["comment a after*", "comment a during", "comment a old"]
    assert max(row.create_time.seconds for row in net.inbox("v")) <= net.now()
    mark_read(net)
    assert told(net)[0] == "comment a after"
    net.clock_offset += 91 * DAY
    assert told(net) == ["comment a during"]


def test_retention_and_erasure_work_in_steps_and_leave_the_rest_of_a_group(net):
    net.post("v", "p")
    react_in_bulk(net, ["p"], crowd(net, 1_200))
    net.clock_offset = 60 * DAY
    net.react("p", "a", "b")
    net.notify()
    net.DeleteUser(user_id="b")
    net.finish("notification erasure")
    net.clock_offset = 91 * DAY
    net.finish("inbox trim")
    assert net.step("inbox trim")
    assert 700 < stored_acts(net) < 1_201
    net.finish("inbox trim")
    assert (told(net), stored_acts(net)) == (["reaction a p*"], 1)

    net.post("v", "q")
    react_in_bulk(net, ["q"], [f"fan{n}" for n in range(1_200)])
    net.DeleteUser(user_id="v")
    net.step("notification erasure")
    assert 700 < stored_acts(net) < 1_201
    net.finish("notification erasure")
    assert stored_acts(net) == 0


def test_an_inbox_keeps_ninety_days(net):
    net.post("v", "p")
    net.comment("a", "p", "k")
    net.react("p", "a", "b")
    assert told(net) == ["reaction b,a p*", "comment a k*"]
    net.clock_offset += 89 * DAY
    net.finish("inbox trim")
    assert len(told(net)) == 2
    net.clock_offset += DAY + 1
    assert told(net) == []
    net.finish("inbox trim")
    net.clock_offset = 0
    assert told(net) == []


def test_past_the_scan_budget_a_list_goes_on_and_a_count_says_so(net, monkeypatch):
    monkeypatch.setattr("circulo_core.api.paging.SCAN_BUDGET", 4)
    monkeypatch.setattr("circulo_core.api.paging.MOST_ROWS_A_ROUND", 2)
    monkeypatch.setattr("notification_svc.inbox.ROUND_GROUPS", 2)
    net.post("v", "p")
    net.Mute(actor_id="v", user_id="b")
    for number, author in enumerate("abbbbbbbc"):
        net.comment(author, "p", f"k{number}")
    net.notify()
    assert [*map(brief, net.inbox("v", page_size=1))] == ["comment c k8", "comment a k0"]
    unread = net.GetUnreadCount(viewer_id="v")
    assert (unread.count, unread.is_lower_bound) == (1, True)


def test_a_large_group_takes_little_of_the_counts_budget(net, monkeypatch):
    monkeypatch.setattr("circulo_core.api.paging.SCAN_BUDGET", 4)
    for post_id in net.posts("v", "p", 3):
        net.react(post_id, "a", "b", "c")
    assert len(told(net)) == 3


def test_nothing_is_lost_while_the_service_is_down_for_weeks(net):
    def trim():
        for log in ("graph", "post", "interaction"):
            net.finish(f"{log} log trim")

    net.post("v", "p")
    net.notify()
    trim()
    net.restart()
    net.follow("a", "v")
    net.post("b", "q", mentioned_user_ids=["v"])
    net.comment("c", "p", "k")
    net.clock_offset += 80 * DAY
    trim()
    assert sorted(told(net)) == ["comment c k*", "follow a*", "mention b q*"]

    net.notify()
    trim()
    assert net.every_row()["interaction_log"] == []


def test_a_service_that_is_deployed_late_begins_with_what_the_logs_still_have(net):
    net.post("v", "p")
    net.comment("a", "p", "lost")
    net.clock_offset += 8 * DAY
    net.comment("a", "p", "kept")
    net.finish("interaction log trim")
    assert told(net) == ["comment a kept*"]


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_replica_that_is_behind_tells_nothing_twice(net, serve):
    other = serve()
    other.notify()
    net.update("UpdateUser", "user", "v", is_private=True)
    net.Follow(actor_id="a", user_id="v")
    mark_read(net)
    other.notify()
    net.restart()
    assert told(net) == ["request a"]
