"""Rows that stand for many acts: their counts, their actors, and what they cost."""

import pytest

from notification_svc import checks
from tests.inboxes import brief, counts, crowd, mark_read, react_in_bulk, told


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
    monkeypatch.setattr("circulo_core.api.paging.SCAN_BUDGET", 50)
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
