"""Feeds of data that others made, against answers that others computed."""

import csv
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.client import CHRONOLOGICAL, RANKED
from tests.model.definition import ACTIVE, COMMUNITY, MEMBER, PUBLIC, Definition, Post
from tests.processes import circulo

CUT_OFF = datetime(2010, 10, 16, tzinfo=UTC).timestamp()
on_postgresql_in_long_runs = pytest.mark.parametrize(
    "engine", ["sqlite", pytest.param("postgresql", marks=pytest.mark.long)]
)


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def import_all(net, folder, *kinds):
    for kind in kinds:
        result = circulo("import", kind, folder / f"{kind}.csv", "--target", net.address)
        assert result.returncode == 0, result.stderr


def friends_feeds(net, folder):
    def first_20(viewer):
        found = []
        for page in net.pages("GetHomeFeed", viewer_id=viewer, order=CHRONOLOGICAL, page_size=100):
            found += (
                item.post.post_id
                for item in page.items
                if item.post.author_id != viewer
                and item.post.create_time.ToMilliseconds() <= CUT_OFF * 1000
            )
            if len(found) >= 20:
                break
        return found[:20]

    return {row["user_id"]: first_20(row["user_id"]) for row in rows(folder / "users.csv")}


def expected_feeds(folder):
    feeds = {row["user_id"]: [] for row in rows(folder / "users.csv")}
    for row in sorted(rows(folder / "expected.csv"), key=lambda row: int(row["rank"])):
        feeds[row["viewer_id"]].append(row["post_id"])
    assert len(feeds) == 222
    return feeds


def test_imported_friends_feeds_match_cold_and_warm(net, shared_data):
    folder = shared_data / "ldbc-friends"
    import_all(net, folder, "users", "follows", "posts")
    net.settle()
    for _ in ("cold", "warm"):
        assert friends_feeds(net, folder) == expected_feeds(folder)


@on_postgresql_in_long_runs
@pytest.mark.parametrize("delivery", ["pushed", "pulled"])
@pytest.mark.long
def test_friends_feeds_match_when_posts_arrive_after_every_feed_was_opened(
    net, shared_data, delivery
):
    folder = shared_data / "ldbc-friends"
    import_all(net, folder, "users", "follows")
    net.policy(push_threshold=15_000 if delivery == "pushed" else 0)
    assert not any(friends_feeds(net, folder).values())

    def publish(row):
        media = [{"kind": "MEDIA_KIND_IMAGE", "url": row["media_url"]}] * bool(row["media_url"])
        time = datetime.fromisoformat(row["create_time"])
        net.post(row["author_id"], row["post_id"], text=row["text"], media=media, create_time=time)

    posts = rows(folder / "posts.csv")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(publish, posts))
    net.settle()

    audience = defaultdict(lambda: 1)
    for follow in rows(folder / "follows.csv"):
        audience[follow["followee_id"]] += 1
    authors = [post["author_id"] for post in posts]
    stored = (
        (sum(audience[a] for a in authors), 0) if delivery == "pushed" else (0, len({*authors}))
    )
    assert (net.stored("entries"), net.stored("marks")) == stored
    with net.statements() as statements:
        assert friends_feeds(net, folder) == expected_feeds(folder)
    assert not any("INSERT" in statement for statement in statements), "a feed was rebuilt"


@on_postgresql_in_long_runs
@pytest.mark.long
def test_forum_feeds_follow_the_definition(net, shared_data):
    folder = shared_data / "ldbc-forums"
    import_all(net, folder, "follows", "communities", "members", "posts", "users")
    model = Definition(users={row["user_id"]: False for row in rows(folder / "users.csv")})
    for row in rows(folder / "follows.csv"):
        model.follows[row["follower_id"], row["followee_id"]] = ACTIVE
    for row in rows(folder / "communities.csv"):
        model.CreateCommunity(row["owner_id"], row["community_id"], row["is_closed"] == "true")
    for row in rows(folder / "members.csv"):
        model.members.setdefault((row["community_id"], row["user_id"]), (ACTIVE, MEMBER))
    for row in sorted(rows(folder / "posts.csv"), key=lambda row: row["create_time"]):
        visibility = COMMUNITY if model.communities.get(row["community_id"]) else PUBLIC
        model.posts[row["post_id"]] = Post(
            row["post_id"], row["author_id"], row["community_id"], visibility
        )

    def post_ids(posts):
        return [post.post_id for post in posts]

    users, communities = list(model.users), list(model.communities)
    for index, viewer in enumerate(users):
        expected = post_ids(model.home(viewer))
        assert net.home(viewer) == expected
        assert sorted(net.home(viewer, RANKED)) == sorted(expected)
        request = {"viewer_id": viewer, "page_size": 100}
        assert net.walk("GetProfileFeed", user_id=users[index - 1], **request) == post_ids(
            model.profile_feed(viewer, users[index - 1])
        )
        for community in communities[index :: len(users)]:
            assert net.walk("GetCommunityFeed", community_id=community, **request) == post_ids(
                model.community_feed(viewer, community)
            )


@pytest.mark.long
def test_every_count_of_the_forums_equals_the_files(net, shared_data):
    folder = shared_data / "ldbc-forums"
    kinds = ("users", "follows", "communities", "members", "posts", "comments", "reactions")
    import_all(net, folder, *kinds, "comments", "reactions")
    users, follows, communities, members, posts, comments, reactions = (
        rows(folder / f"{kind}.csv") for kind in kinds
    )

    def tally(file_rows, column):
        return Counter(row[column] for row in file_rows)

    followers, following = tally(follows, "followee_id"), tally(follows, "follower_id")
    for user_id in tally(users, "user_id"):
        user = net.GetUser(anonymous=True, user_id=user_id).user
        assert (user.follower_count, user.following_count) == (
            followers[user_id],
            following[user_id],
        )
    pairs = {(row["community_id"], row["user_id"]) for row in members}
    pairs |= {(row["community_id"], row["owner_id"]) for row in communities}
    for community_id, size in Counter(community_id for community_id, _ in pairs).items():
        assert (
            net.GetCommunity(anonymous=True, community_id=community_id).community.member_count
            == size
        )

    by_author, items = defaultdict(list), []
    for row in posts:
        by_author[row["author_id"]].append(row["post_id"])
    for author, post_ids in by_author.items():
        for start in range(0, len(post_ids), 200):
            items += net.BatchGetFeedItems(
                viewer_id=author, post_ids=post_ids[start : start + 200]
            ).items
    assert len(items) == len(posts) == 5_924
    assert Counter({i.post.post_id: i.reaction_count for i in items}) == tally(reactions, "post_id")
    assert Counter({i.post.post_id: i.comment_count for i in items}) == tally(comments, "post_id")

    replies, listed = tally(comments, "parent_comment_id"), 0
    levels = [(item.post, "") for item in items if item.comment_count]
    for post, parent_id in levels:
        for item in net.thread(post.author_id, post.post_id, parent_id):
            assert item.reply_count == replies[item.comment.comment_id]
            levels += [(post, item.comment.comment_id)] * bool(item.reply_count)
            listed += 1
    assert (listed, len(reactions)) == (2_218, 759)
    net.notify()
    assert not any(net.inbox(row["user_id"]) for row in users)
