import re
from contextlib import nullcontext

import pytest

from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.runtime.clock import DAY
from tests import engines
from tests.client import refused
from tests.server import ERASURE_JOBS

# The user's id, and a word that is in all their text and names.
ID, WORD = "gone-id", "private"
MAY_HOLD_THE_ID = "users|.*tombstones|moderation_(audit|reports|removals)|.*_log|feed_.*"


@pytest.fixture(params=engines.ENGINES)
def engine(request):
    return request.param


def holding(net, word):
    return {t for t, rows in net.every_row().items() if any(word.encode() in row for row in rows)}


def live_a_full_life(net):
    net.users(ID, display_name=WORD, avatar_url=WORD, custom={WORD: WORD}, service_custom={WORD: 1})
    net.users("d", "e", is_private=True)
    net.community("own", ID, "b")
    net.community("g", "a", ID)
    net.community("closed", "a", is_closed=True)
    net.JoinCommunity(actor_id=ID, community_id="closed")
    net.community("hidden", "a", is_closed=True, is_hidden=True, posting_role="ROLE_OWNER")
    net.InviteMember(actor_id="a", community_id="hidden", user_id=ID)
    net.InviteMember(actor_id=ID, community_id="own", user_id="d")
    net.follow(ID, "a", "c")
    net.follow("v", ID)
    for rpc, actor_id, user_id in (
        ("Follow", ID, "d"),
        ("Unfollow", ID, "c"),
        ("Mute", "b", ID),
        ("Block", ID, "e"),
    ):
        getattr(net, rpc)(actor_id=actor_id, user_id=user_id)
    net.home(ID), net.home("v")

    media = [{"kind": 1, "url": WORD, "alt_text": WORD}]
    theirs = {"text": WORD, "tags": [WORD], "media": media, "custom": {WORD: 1}}
    net.posts(ID, "mine", 4, mentioned_user_ids=["v"], **theirs)
    net.posts(ID, "in g", 3, community_id="g", **theirs)
    net.DeletePost(actor_id=ID, post_id="mine3")
    net.post("a", "p", community_id="g", mentioned_user_ids=[ID, "b"])
    net.post("a", "deleted")
    for post_id in ("p", "mine0", "deleted"):
        net.react(post_id, ID, kind=WORD)
        net.react(post_id, "b")
        net.comment(ID, post_id, f"{post_id}/1", text=WORD)
        net.comment(ID, post_id, f"{post_id}/2", text=WORD)
        net.comment("b", post_id, f"{post_id}/3", f"{post_id}/1", mentioned_user_ids=[ID])
        net.SetReaction(actor_id=ID, comment_id=f"{post_id}/3", kind=WORD)
        net.SetReaction(actor_id="b", comment_id=f"{post_id}/1")
    net.DeletePost(actor_id="a", post_id="deleted")

    net.CreateReport(actor_id=ID, post_id="p", reason=WORD)
    net.CreateReport(actor_id="b", user_id=ID, reason=f"they are called {WORD}")
    net.RemovePost(actor_id="a", post_id="in g0", reason=f"it says {WORD}")
    net.RemoveComment(actor_id="a", comment_id="p/2", reason=f"it says {WORD}")
    net.CreateAppeal(actor_id=ID, post_id="in g0", reason=WORD)
    net.notify()
    net.MarkRead(actor_id=ID, read_token=net.ListNotifications(viewer_id=ID).read_token)
    net.MarkSeen(actor_id=ID, post_ids=["p"])
    net.react("mine1", "c")
    net.index()
    net.settle()


@pytest.mark.parametrize("misses_the_logs", [False, True])
def test_nothing_of_an_erased_user_is_left_in_any_table(net, monkeypatch, misses_the_logs):
    monkeypatch.setattr("circulo_core.events.erasure.CHUNK", 2)
    monkeypatch.setattr("graph_svc.deletion.CHUNK", 2)
    live_a_full_life(net)
    assert {"users", "comments", "reactions", "moderation_reasons"} <= holding(net, WORD)
    net.DeleteUser(user_id=ID)
    for job in ERASURE_JOBS:
        net.step(job)
    net.restart()
    if misses_the_logs:
        net.finish("post erasure")
        net.clock_offset += 8 * DAY
        net.finish("post log trim"), net.finish("graph log trim")
    net.erase()
    net.notify()

    assert holding(net, WORD) == set()
    assert [t for t in holding(net, ID) if not re.fullmatch(MAY_HOLD_THE_ID, t)] == []
    rows = net.every_row()
    assert (len(rows["search_posts"]), len(rows["reactions"]), holding(net, "mine0/3 mine0")) == (
        1,
        1,
        set(),
    )
    item = net.item("v", "p")
    assert (item.reaction_count, item.comment_count, item.post.mentioned_user_ids) == (1, 1, ["b"])
    assert (item.community.member_count, item.author.follower_count) == (1, 0)
    assert [item.is_placeholder for item in net.thread("v", "p")] == [True]
    assert net.thread("v", "p", "p/1")[0].reaction_count == 0
    assert len(net.ListAuditEntries(viewer_id="a", community_id="g").entries) == 2
    for create in (
        lambda: net.users(ID),
        lambda: net.post("a", "mine0"),
        lambda: net.comment("a", "p", "p/2"),
    ):
        with refused("ALREADY_EXISTS", "ID_DELETED"):
            create()


@pytest.mark.parametrize("engine", engines.SQL_ENGINES)
def test_a_deleted_communitys_posts_and_all_under_them_are_erased(net):
    net.community("g", "a", "b", display_name=WORD, description=WORD, is_closed=True)
    net.JoinCommunity(actor_id="v", community_id="g")
    net.post("b", "p", community_id="g", text=WORD)
    net.post("b", "kept")
    net.comment("a", "p", "k", text=WORD)
    net.SetReaction(actor_id="b", comment_id="k", kind=WORD)
    net.notify()
    net.DeleteCommunity(actor_id="a", community_id="g")
    net.erase()
    rows = net.every_row()
    assert (holding(net, WORD), rows["edges"], rows["interaction_counts"]) == (set(), [], [])
    assert "notification_acts" not in holding(net, "c:g")
    assert net.walk("GetProfileFeed", viewer_id="b", user_id="b") == ["kept"]


@pytest.mark.parametrize("engine", engines.SQL_ENGINES)
def test_a_write_that_was_allowed_before_the_deletion_cannot_land_after_the_erasure(
    net, monkeypatch
):
    actors, remembered = GraphFacts.actors, {}

    async def as_it_was(facts, asked):
        ((actor_id, sources),) = asked
        key = actor_id, *sorted(sources)
        remembered[key] = remembered.get(key) or await actors(facts, asked)
        return remembered[key]

    def write(name):
        net.react("p", ID, kind=WORD)
        net.post("a", f"mention {name}", mentioned_user_ids=[ID])
        for create in (
            net.post,
            lambda author, id_, text: net.comment(author, "p", id_, text=text),
        ):
            with refused("ALREADY_EXISTS") if name == "late" else nullcontext():
                create(ID, name, text=WORD)

    monkeypatch.setattr(GraphFacts, "actors", as_it_was)
    net.restart()
    net.users(ID)
    net.post("a", "p")
    write("early")
    net.DeleteUser(user_id=ID)
    net.erase()
    write("late")
    net.notify()
    assert holding(net, WORD) == set()
    assert [t for t in holding(net, ID) if not re.fullmatch(MAY_HOLD_THE_ID, t)] == []
