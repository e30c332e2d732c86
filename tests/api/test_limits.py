"""Each limit of `docs/reference/limits.md`, at it and just past it."""

import grpc
import pytest

from circulo_core.api import limits
from circulo_core.domain.keys import last_key
from post_svc import store
from tests.client import at, refused, request_type
from tests.fields import each_field, is_id, is_string, nested, with_value

YEAR_2200 = 7_258_118_400


def complaint(net, name, fields):
    try:
        getattr(net, name)(**fields)
    except grpc.RpcError as error:
        if error.code().name not in ("INVALID_ARGUMENT", "NOT_FOUND"):
            raise
        return error.details()
    return ""


def test_every_string_of_every_request_is_refused_from_one_byte_past_its_limit(net):
    for name, path, spelled in each_field(is_string):
        limit = 128 if is_id(path[-1]) else limits.field_rules(path[-1]).max_bytes
        fitting = "é" * (limit // 2)
        assert "limit" not in complaint(net, name, with_value(path, fitting))
        said = complaint(net, name, with_value(path, fitting + "x"))
        assert said == f"{spelled} is {limit + 1:,} bytes; the limit is {limit:,}"


def test_every_list_of_every_request_is_refused_from_one_item_past_its_limit(net):
    for name, path, spelled in each_field(lambda field: field.is_repeated):
        *parents, field = path
        limit = limits.field_rules(field).max_items
        item = {} if field.message_type else "x" if is_string(field) else 1
        fitting, over = (with_value(parents, {field.name: [item] * n}) for n in (limit, limit + 1))
        assert "limit" not in complaint(net, name, fitting)
        said = f"{spelled.removesuffix('[0]')} has {limit + 1:,} items; the limit is {limit:,}"
        assert complaint(net, name, over) == said


def test_a_map_its_keys_and_its_values_have_limits(net):
    for features, said in (
        ({f"f{n}": {} for n in range(101)}, "features has 101 items; the limit is 100"),
        ({"f" * 129: {}}, "features has a key that is 129 bytes; the limit is 128"),
        ({key: {} for key in [*"abc", ""]}, "features has a key that must not be empty"),
        ({"f": {"values": [0] * 201}}, "features[f].values has 201 items; the limit is 200"),
    ):
        assert complaint(net, "Rank", {"viewers": [{"features": features}]}) == f"viewers[0].{said}"


def test_of_several_faults_in_a_map_the_first_by_key_is_named(net):
    model = {"name": "mine", "weights": dict.fromkeys("zyxwvutsrqpa", 1)}
    assert "weights has 'a'," in complaint(net, "Rank", {"viewers": [{"model": model}]})
    custom = dict.fromkeys("zyxwvutsrqp", "\0") | {"a": 2**53}
    assert "2^53" in complaint(net, "CreatePost", {"actor_id": "a", "post": {"custom": custom}})


@pytest.mark.parametrize(
    ("field", "make", "limit"),
    [
        ("text", lambda n: "x" * n, 65_536),
        ("post_id", lambda n: "x" * n, 128),
        ("tags", lambda n: ["t"] * n, 100),
        ("tags", lambda n: ["t" * n], 256),
        ("mentioned_user_ids", lambda n: ["v"] * n, 100),
        ("media", lambda n: [{"kind": 1, "url": "u"}] * n, 20),
        ("media", lambda n: [{"kind": 1, "url": "u" * n}], 4_096),
        ("custom", lambda n: {"k": "x" * (n - len('{"k":""}'))}, 16_384),
        ("custom", lambda n: {"k": [0] * n}, 8_188),
        ("custom", nested, 24),
    ],
)
def test_a_post_is_taken_up_to_each_limit(net, field, make, limit):
    net.CreatePost(actor_id="a", post={"text": "x", field: make(limit)})
    with refused("INVALID_ARGUMENT", naming=f"post.{field}"):
        net.CreatePost(actor_id="a", post={"text": "x", field: make(limit + 1)})
    assert len(net.home("a")) == 1


def test_the_largest_of_everything_else_is_stored_and_read_back(net):
    id_, name, url, words = "é" * 64, "n" * 512, "u" * 4_096, "w" * 4_096
    net.users(id_, display_name=name, avatar_url=url)
    net.community(id_, id_, "a", display_name=name, description="d" * 16_384)
    net.post(id_, id_, community_id=id_)
    net.comment(id_, id_, id_, text="t" * 65_536)
    net.react(id_, "a", kind="k" * 64)
    net.CreateReport(actor_id="a", comment_id=id_, reason=words)
    net.index()

    item = net.item("a", id_)
    assert (item.author.display_name, item.author.avatar_url) == (name, url)
    assert (len(item.community.description), len(item.viewer_reaction)) == (16_384, 64)
    (report,) = net.ListReports(viewer_id=id_, community_id=id_).reports
    assert (report.reason, len(report.comment.text)) == (words, 65_536)
    assert net.search("a", "text".ljust(1_024)) == [id_]


def test_a_batch_and_an_import_are_taken_whole(net):
    user_ids = [f"u{n}" for n in range(5_000)]
    assert net.ImportUsers(rows=[{"user_id": id_} for id_ in user_ids]).report.added == 5_000
    assert len(net.BatchGetUsers(viewer_id="v", user_ids=user_ids[:200]).users) == 200


def test_pages_are_clamped_and_new_posts_are_counted_to_100(net):
    net.post("a", "first")
    since = net.GetHomeFeed(viewer_id="a").since_token
    net.posts("a", "p", 99)
    counted = net.CountNewPosts(viewer_id="a", since_token=since)
    assert (counted.count, counted.is_lower_bound) == (99, False)
    net.posts("a", "q", 2)
    counted = net.CountNewPosts(viewer_id="a", since_token=since)
    assert (counted.count, counted.is_lower_bound) == (100, True)
    pages = (net.GetHomeFeed(viewer_id="a", page_size=size) for size in (0, 1, 99, 100, 101))
    assert [len(page.items) for page in pages] == [20, 1, 99, 100, 100]


def test_a_page_stops_short_of_3_mb(net):
    net.history("a", "p", 47, text="x" * 65_536)
    first, rest = net.pages("GetProfileFeed", viewer_id="v", user_id="a", page_size=100)
    assert 3_000_000 - 66_000 < first.ByteSize() <= 3_000_000
    assert len(first.items) + len(rest.items) == 47


def test_times_run_from_1970_to_2199_and_to_five_minutes_ahead(net):
    net.post("a", "oldest", create_time={"seconds": 0})
    net.post("a", "ahead", create_time=at(net.now() + 299))
    for time in ({"seconds": -1}, at(net.now() + 330)):
        with refused("INVALID_ARGUMENT", naming="post.create_time"):
            net.post("a", "refused", create_time=time)
    row = {"follower_id": "v", "followee_id": "a"}
    with refused("INVALID_ARGUMENT", naming="2199"):
        net.load("ImportFollows", [{**row, "create_time": {"seconds": YEAR_2200}}])
    assert net.load("ImportFollows", [{**row, "create_time": {"seconds": YEAR_2200 - 1}}]) == 1
    assert net.home("v") == ["ahead", "oldest"]


def test_numbers_in_custom_stop_below_2_to_the_53(net):
    assert net.post("a", "p", custom={"n": 2**53 - 1}).custom["n"] == 2**53 - 1
    with refused("INVALID_ARGUMENT", naming="2^53"):
        net.post("a", "q", custom={"n": 2**53})


def test_replies_go_1000_levels_deep(net):
    net.post("a", "p")
    common = {"post_id": "p", "author_id": "b", "text": "x", "create_time": at(1e9)}
    rows = [
        {"comment_id": f"c{n}", "parent_comment_id": f"c{n - 1}" * bool(n), **common}
        for n in range(1_000)
    ]
    assert net.load("ImportComments", rows) == 1_000
    net.comment("a", "p", "deepest", parent="c999")
    with refused("INVALID_ARGUMENT", naming="1,000"):
        net.comment("a", "p", "too deep", parent="deepest")


def test_a_millisecond_holds_1048575_posts(net):
    net.sql("post", lambda connection: store.retire(connection, [(last_key(5_000) - 1, "others")]))
    net.post("a", "last", create_time=at(5))
    with refused("INVALID_ARGUMENT", naming="1,048,575"):
        net.post("a", "too many", create_time=at(5))


def test_feeds_are_verified_to_a_depth_of_10000(net):
    assert not net.VerifyFeeds(user_ids=["v"], depth=10_000).differences
    with refused("INVALID_ARGUMENT", naming="10,000"):
        net.VerifyFeeds(user_ids=["v"], depth=10_001)


@pytest.mark.parametrize(
    ("name", "fields", "limit", "code"),
    [
        ("GetUser", {"viewer_id": "v", "user_id": "a"}, 2**20, "INVALID_ARGUMENT"),
        ("Rank", {"viewers": [{"viewer_id": "v"}]}, 2**23, "INVALID_ARGUMENT"),
        ("ImportUsers", {"rows": [{"user_id": "x"}]}, 2**25, "RESOURCE_EXHAUSTED"),
    ],
)
def test_a_request_may_have_1_mib_unless_it_ranks_or_imports(net, name, fields, limit, code):
    def of_size(size):
        request = request_type(name)(**fields).SerializeToString()
        # Field 15 is unknown, and its length takes four bytes.
        padding = size - len(request) - 5
        length = [padding >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21)]
        return request + bytes([15 << 3 | 2, *length]) + bytes(padding)

    assert net.send(name, of_size(limit)).ListFields()
    # Past the largest limit, gRPC itself refuses, in its own words.
    with refused(code, naming=f"{limit:,}" if code == "INVALID_ARGUMENT" else str(limit)):
        net.send(name, of_size(limit + 1))


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_page_of_a_feed_examines_10000_posts(net):
    def first_page():
        return net.GetProfileFeed(viewer_id="v", user_id="a", filter={"tags": ["rare"]})

    net.history("a", "wanted", 1, start=1e8, tags=["rare"])
    net.history("a", "p", 9_999)
    assert len(first_page().items) == 1
    net.history("a", "more", 500, start=1.1e9)
    assert (len(first_page().items), bool(first_page().next_page_token)) == (0, True)


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_page_of_another_list_examines_5000_rows(net):
    def comments(author_id, prefix, count, second):
        common = {"post_id": "p", "author_id": author_id, "text": "x", "create_time": at(second)}
        net.load("ImportComments", [{"comment_id": f"{prefix}{n}", **common} for n in range(count)])
        return net.ListComments(viewer_id="v", post_id="p")

    net.post("a", "p")
    net.Block(actor_id="v", user_id="b")
    comments("b", "hidden", 4_999, 1e9)
    assert len(comments("a", "wanted", 1, 1.1e9).items) == 1
    page = comments("b", "more", 200, 1e9)
    assert (len(page.items), bool(page.next_page_token)) == (0, True)
