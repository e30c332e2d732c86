import pytest
from sqlalchemy import text

from circulo.internal.notification.v1.notification_pb2 import Notice
from circulo.notification.v1.notification_pb2 import NOTIFICATION_KIND_REACTION, NotificationKind
from circulo_core.clock import DAY
from circulo_core.loaders import LoadedPost
from circulo_core.sources import post_ref
from notification_svc import checks, store
from tests.client import at, refused


def brief(row):
    kind = NotificationKind.Name(row.kind).removeprefix("NOTIFICATION_KIND_").lower()
    about = row.comment.comment_id or row.post.post_id or row.community.community_id
    return f"{kind} {','.join(user.user_id for user in row.actors)} {about}".strip()


def told(net, viewer="v", **fields):
    """The inbox in brief. Its unread rows must be as many as the count says."""
    net.notify()
    rows = net.inbox(viewer, **fields)
    assert net.GetUnreadCount(viewer_id=viewer).count == sum(row.is_unread for row in rows)
    return [brief(row) + "*" * row.is_unread for row in rows]


def mark_read(net, viewer="v"):
    net.notify()
    net.MarkRead(actor_id=viewer, read_token=net.ListNotifications(viewer_id=viewer).read_token)


def crowd(net, count):
    fans = [f"fan{n}" for n in range(count)]
    net.load("ImportUsers", [{"user_id": fan} for fan in fans])
    return fans


def react_in_bulk(net, post_ids, fans):
    """Leaves what calls to SetReaction on v's posts would, in a hundredth of their time."""
    pairs = [(fan, post_id) for fan in fans for post_id in post_ids]
    net.load("ImportReactions", [{"user_id": fan, "post_id": post_id} for fan, post_id in pairs])
    common = {"kind": NOTIFICATION_KIND_REACTION, "user_id": "v", "millis": int(net.now() * 1000)}
    notices = [Notice(actor_id=fan, ref=post_ref(post_id), **common) for fan, post_id in pairs]
    net.sql("notification", lambda connection: store.add(connection, net.now(), notices))


def counts(net):
    net.notify()
    return [(row.actor_count, row.new_actor_count) for row in net.inbox("v")]


def stored_acts(net):
    return len(net.every_row()["notification_acts"])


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


@pytest.mark.parametrize("size", [5, 30])
def test_a_group_counts_who_is_new_since_it_was_read_and_not_who_has_left(net, size):
    fans = crowd(net, size)
    net.post("v", "p")

    def act(*user_ids):
        for user_id in user_ids:
            net.follow(user_id, "v")
            net.react("p", user_id)

    act(*fans)
    assert counts(net) == [(size, size)] * 2
    mark_read(net)
    assert counts(net) == [(size, 0)] * 2
    act("a")
    assert counts(net) == [(size + 1, 1)] * 2
    net.Unfollow(actor_id="fan0", user_id="v")
    net.DeleteReaction(actor_id="fan0", post_id="p")
    assert counts(net) == [(size, 1)] * 2
    act("fan0")
    assert counts(net) == [(size + 1, 1)] * 2


def test_a_popular_authors_pages_are_full_and_check_few_of_their_reactions(net, monkeypatch):
    post_ids = net.posts("v", "p", 60)
    react_in_bulk(net, post_ids[::-1], crowd(net, 100))
    checked, query = [], checks.TallyQuery
    monkeypatch.setattr(checks, "TallyQuery", lambda **q: checked.append(q) or query(**q))

    pages = list(net.pages("ListNotifications", viewer_id="v"))
    assert [len(page.notifications) for page in pages] == [20, 20, 20]
    assert [(brief(row), row.actor_count) for page in pages for row in page.notifications] == [
        (f"reaction fan99,fan98,fan97 {post_id}", 100) for post_id in post_ids
    ]
    assert len(checked) <= 3 * 21 * len(pages)
    checked.clear()
    unread = net.GetUnreadCount(viewer_id="v")
    assert (unread.count, unread.is_lower_bound, len(checked)) == (60, False, 60)


@pytest.mark.parametrize("engine", ["sqlite"])
def test_the_database_does_no_more_for_a_group_of_thousands(net):
    def work():
        with net.rows_examined() as examined:
            assert len(told(net)) == 1
            return examined()

    fans = crowd(net, 4_000)
    net.post("v", "p")
    react_in_bulk(net, ["p"], fans[:1_100])
    told(net)
    before = work()
    react_in_bulk(net, ["p"], fans[1_100:])
    told(net)
    assert work() < 1.1 * before
    assert counts(net) == [(1_000, 1_000)]


def test_a_crowd_of_hidden_people_neither_hides_nor_moves_a_visible_one(net, monkeypatch):
    monkeypatch.setattr("circulo_core.paging.SCAN_BUDGET", 50)
    fans = crowd(net, 150)
    net.posts("v", "p", 2)
    net.react("p0", "a")
    net.react("p1", "b")
    net.comment("c", "p0", "k")
    net.notify()
    react_in_bulk(net, ["p0"], fans)
    for fan in fans:
        net.Mute(actor_id="v", user_id=fan)
    for size in (1, 20):
        rows = net.inbox("v", page_size=size)
        assert [*map(brief, rows)] == ["comment c k", "reaction b p1", "reaction a p0"]
    unread = net.GetUnreadCount(viewer_id="v")
    assert unread.count == 3 or (unread.count and unread.is_lower_bound)


def test_a_list_passes_a_long_run_of_hidden_rows_in_few_steps(net):
    net.follow("a", "v")
    net.notify()
    post_ids = net.history("v", "p", 1_000)
    react_in_bulk(net, post_ids, ["b"])
    net.Block(actor_id="v", user_id="b")
    with net.statements() as statements:
        page = net.ListNotifications(viewer_id="v")
    assert ([*map(brief, page.notifications)], page.next_page_token) == (["follow a"], "")
    assert len(statements) < 200


def test_a_large_group_never_names_a_hidden_person(net):
    net.post("v", "p")
    react_in_bulk(net, ["p"], crowd(net, 20))
    net.Block(actor_id="fan19", user_id="v")
    net.Mute(actor_id="v", user_id="fan17")
    net.SuspendUser(user_id="fan16")
    net.DeleteUser(user_id="fan14")
    assert told(net) == ["reaction fan18,fan15,fan13 p*"]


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
    monkeypatch.setattr("circulo_core.follower.STEP_EVENTS", 1)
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
    monkeypatch.setattr("circulo_core.paging.SCAN_BUDGET", 4)
    monkeypatch.setattr("circulo_core.paging.MOST_ROWS_A_ROUND", 2)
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
    monkeypatch.setattr("circulo_core.paging.SCAN_BUDGET", 4)
    for post_id in net.posts("v", "p", 3):
        net.react(post_id, "a", "b", "c")
    assert len(told(net)) == 3


def test_behind_the_end_of_a_log_it_goes_on_with_what_is_left(net):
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
