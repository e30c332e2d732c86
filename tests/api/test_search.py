import pytest
from sqlalchemy import text

from circulo_core.runtime.clock import DAY
from tests.client import refused


def users(net, query, viewer="v", **fields):
    rows = net.rows("SearchUsers", "users", viewer_id=viewer, query=query, **fields)
    return [user.user_id for user in rows]


def communities(net, query, viewer="v"):
    rows = net.rows("SearchCommunities", "communities", viewer_id=viewer, query=query)
    return [community.community_id for community in rows]


def test_posts_are_found_by_all_their_words_newest_first(net):
    net.post("a", "text", text="The Red fox")
    net.post("a", "tag", text="A fox", tags=["red"])
    net.post("a", "alt", media=[{"kind": 1, "url": "u", "alt_text": "red fox"}])
    net.post("a", "other", text="Red foxes")
    net.react("alt", "v")
    net.index()
    assert net.search("v", "fox RED", page_size=1) == ["alt", "tag", "text"]
    (item,) = net.SearchPosts(viewer_id="v", query="fox", page_size=1).items
    assert item == net.item("v", "alt")
    assert len(net.SearchPosts(anonymous=True, query="red").items) == 4


@pytest.mark.parametrize(
    "query", ['"cat', "cat*", "-cat", "cat:* & (", "^cat", "'; cat --", "{cat}: \\", "cat OR NOT"]
)
def test_query_syntax_is_plain_text(net, query):
    net.post("a", "p", text="cat or not")
    net.post("a", "q", text="cats or not")
    net.index()
    assert net.search("v", query) == ["p"]


def test_a_query_without_words_finds_nothing_and_an_empty_one_is_refused(net):
    net.post("a", "p", text="*** ...")
    net.index()
    assert net.search("v", "***") == users(net, " ") == []
    with refused("INVALID_ARGUMENT", naming="query is required"):
        net.search("v", "")
    with refused("NOT_FOUND", "VIEWER_NOT_FOUND"):
        net.search("nobody", "***")


def test_the_largest_post_is_indexed_to_its_last_word(net):
    characters = "".join(chr(0x4E00 + n * 7919 % 20_000) for n in range(21_000))
    media = [{"kind": 1, "url": "u", "alt_text": characters[n::15][:1365]} for n in range(20)]
    net.post("a", "p", text=characters + " " + "x" * 1000 + " last", media=media)
    net.index()
    assert net.search("v", "last") == net.search("v", "x" * 1000) == ["p"]
    assert net.search("v", characters[-300:]) == ["p"]


def test_an_edit_hides_the_old_words_at_once_and_the_index_follows(net):
    net.post("a", "p", text="before")
    net.update("UpdateUser", "user", "a", display_name="Before")
    net.index()
    net.update("UpdatePost", "post", "p", "a", text="after")
    net.update("UpdateUser", "user", "a", display_name="After")
    assert net.search("v", "before") == users(net, "before") == []
    net.index()
    assert (net.search("v", "after"), users(net, "after")) == (["p"], ["a"])
    net.DeletePost(actor_id="a", post_id="p")
    net.index()
    assert net.sql("search", lambda c: c.scalar(text("SELECT count(*) FROM search_posts"))) == 0


def test_what_is_brought_back_is_found_again(net):
    net.post("a", "p", text="word")
    removal = {"actor_id": "staff", "post_id": "p", "as_admin": True}
    net.RemovePost(**removal)
    net.SuspendUser(user_id="a")
    net.RebuildIndex()
    net.index()
    assert users(net, "a") == []
    net.RestorePost(**removal)
    net.UnsuspendUser(user_id="a")
    assert (net.search("v", "word"), users(net, "a")) == (["p"], ["a"])


def test_names_match_by_prefix_shortest_first(net):
    names = {"1": "Annabelle Strand", "2": "Ánn", "3": "Joanna", "4": "山田太郎", "ann.k": ""}
    names["5"] = "Wolfeschlegelsteinhausen"
    for user_id, name in names.items():
        net.users(user_id, display_name=name, is_private=True, custom={"secret": 1})
    net.index()
    assert users(net, "ANN", page_size=1) == ["2", "ann.k", "1"]
    assert (users(net, "str ann"), users(net, "太郎")) == (["1"], ["4"])
    assert (users(net, "wolfeschlegelstein"), users(net, "wolfeschlegelx")) == (["5"], [])
    assert not net.SearchUsers(viewer_id="v", query="joanna").users[0].HasField("custom")
    net.Block(actor_id="2", user_id="v")
    net.DeleteUser(user_id="1")
    assert users(net, "ann") == ["ann.k"]


def test_symbols_and_apostrophes_keep_their_meaning(net):
    texts = ["vitamin C", "I like C#", "and C++", "Vai 🇧🇷", "🇷🇺🇧🇪", "I don’t know", "سال ۱۴۰۳"]
    for text_ in texts:
        net.post("a", f"p{texts.index(text_)}", text=text_)
    net.index()
    found = [net.search("v", query) for query in ("C", "C#", "c++", "🇧🇷", "dont", "don't", "1403")]
    assert found == [["p0"], ["p1"], ["p2"], ["p3"], ["p5"], ["p5"], ["p6"]]


def test_a_tag_is_the_same_in_any_spelling(net):
    tags = {"cafe": "café", "knit": "#knit", "sharp": "c#", "plus": "C++"}
    for post_id, tag in tags.items():
        net.post("a", post_id, tags=[tag])
    spellings = {"cafe\u0301": "cafe", "#CAFE": "cafe", "knit": "knit", "＃Ｃ＃": "sharp"}
    for tag, post_id in spellings.items():
        assert net.home("a", filter={"tags": [tag]}) == [post_id]
    assert net.home("a", filter={"tags": ["c", "#"]}) == []


@pytest.mark.parametrize("page_size", [1, 2, 100])
def test_an_exact_id_or_name_comes_first_and_once(net, page_size):
    net.users("dan", display_name="Daniel Alexander Montgomery the Third")
    net.users("DAN", display_name="Somebody Else Entirely")
    net.users("named", display_name=" Dán ")
    net.users("-_-", display_name="Sleepy")
    danas = [f"u{n}" for n in range(30)]
    net.users(*danas, display_name="Dana")
    net.index()
    for query in ("dan", "@dan"):
        found = users(net, query, page_size=page_size)
        assert (found[:3], sorted(found[3:])) == (["dan", "DAN", "named"], sorted(danas))
    assert users(net, "-_-") == ["-_-"]
    net.Block(actor_id="dan", user_id="v")
    net.update("UpdateUser", "user", "named", display_name="Renamed")
    assert users(net, "dan", page_size=page_size)[:2] == ["DAN", found[3]]


def test_an_exact_community_comes_first(net):
    net.community("short", "a", display_name="Knits", description="A club")
    net.community("knit", "a", display_name="All who love their needles")
    net.community("g", "a", display_name="Knit Club")
    net.index()
    assert communities(net, "knit") == ["knit", "short", "g"]
    assert communities(net, "knit club") == ["g", "short"]


def test_a_moderator_finds_their_communitys_posts_across_a_block(net):
    net.community("g", "a", "b", "c")
    net.post("b", "inside", text="word", community_id="g")
    net.post("b", "outside", text="word")
    net.Block(actor_id="b", user_id="a")
    net.Block(actor_id="b", user_id="c")
    net.index()
    assert (net.search("a", "word"), net.search("c", "word")) == (["inside"], [])


def test_a_closed_communitys_description_is_searched_only_for_its_members(net):
    net.community("g", "a", display_name="Choir", description="We sing madrigals")
    net.index()
    assert communities(net, "madrig") == ["g"]
    net.update("UpdateCommunity", "community", "g", "a", is_closed=True)
    assert (communities(net, "cho"), communities(net, "madrig")) == (["g"], [])
    assert (communities(net, "madrig", "a"), users(net, "choir")) == (["g"], [])


def test_common_and_rare_words_of_a_large_import_are_all_found(net, monkeypatch):
    monkeypatch.setattr("search_svc.store.RECENT_ROWS", 50)
    net.index()
    rare = net.history("a", "rare", 2, start=1e8, text="old rare")
    common = net.history("a", "p", 700)
    net.index()
    assert (net.search("v", "old", page_size=30), net.search("v", "rare")) == (common + rare, rare)


def test_the_index_is_rebuilt_while_it_serves(net):
    expected = net.history("a", "p", 600)
    net.community("g", "a")
    net.index()
    net.sql("search", lambda c: c.execute(text("DELETE FROM search_users")))
    net.RebuildIndex()
    while net.GetIndexStatus().is_rebuilding:
        assert net.search("v", "old", page_size=100) == expected
        net.DeletePost(actor_id="a", post_id=expected.pop())
        expected.insert(0, net.post("a", f"new{len(expected)}{expected[-1]}", text="old").post_id)
        net.step("indexing posts")
        net.step("indexing names")
    assert (users(net, "a"), communities(net, "g")) == (["a"], ["g"])


def test_behind_the_end_of_the_logs_it_starts_again_from_the_tables(net):
    net.post("a", "gone", text="word")
    net.index()
    net.DeletePost(actor_id="a", post_id="gone")
    net.post("a", "p", text="word")
    net.users("new")
    net.DeleteUser(user_id="b")
    net.clock_offset += 8 * DAY
    for job in ("post log trim", "graph log trim"):
        net.finish(job)
    net.index()
    assert (net.search("v", "word"), users(net, "new")) == (["p"], ["new"])
    left = text("SELECT source FROM search_names ORDER BY source")
    assert net.sql("search", lambda c: c.scalars(left).all()) == ["u:a", "u:c", "u:new", "u:v"]
