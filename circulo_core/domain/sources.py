"""Prefixed names for users, communities, posts and comments, whose bare ids may coincide."""

from zlib import crc32

# Part of the stored format: `delivered` is kept by shard.
COMMUNITY_SHARDS = range(8)
USER_SHARDS = range(8, 16)
SHARDS = range(16)


def user_source(user_id: str) -> str:
    return "u:" + user_id


def community_source(community_id: str) -> str:
    return "c:" + community_id


def post_source(author_id: str, community_id: str) -> str:
    return community_source(community_id) if community_id else user_source(author_id)


def community_posts_of(author_id: str) -> str:
    """The timeline that, with the author's own source, makes up their profile feed."""
    return "a:" + author_id


def post_ref(post_id: str) -> str:
    return "p:" + post_id


def comment_ref(comment_id: str) -> str:
    return "k:" + comment_id


def item_ref(post_id: str, comment_id: str) -> str:
    return comment_ref(comment_id) if comment_id else post_ref(post_id)


def is_user(name: str) -> bool:
    return name.startswith("u:")


def is_post(name: str) -> bool:
    return name.startswith("p:")


def is_comment(name: str) -> bool:
    return name.startswith("k:")


def is_community(source: str) -> bool:
    return source.startswith("c:")


def source_id(source: str) -> str:
    return source[2:]


def shard_of(source: str) -> int:
    shards = COMMUNITY_SHARDS if is_community(source) else USER_SHARDS
    return shards[crc32(source.encode()) % len(shards)]
