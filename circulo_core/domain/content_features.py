"""The features of a post that ranking learns affinities for: author, tags and kinds of media.

Each is a checksum, so that logs and a user's stored activity hold no other user's id or words.
"""

import struct
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from zlib import crc32

from circulo.post.v1.post_pb2 import Post
from circulo_core.domain.text import tag_key

_MOST_TAGS = 10
_NO_MEDIA = crc32(b"no media")


def author_feature(author_id: str) -> int:
    return crc32(f"author {author_id}".encode())


def tag_feature(folded_tag: str) -> int:
    return crc32(f"tag {folded_tag}".encode())


def media_feature(kind: int) -> int:
    return crc32(f"media {kind}".encode())


def tag_features(post: Post) -> list[int]:
    """The features of the post's first ten tags, in order and each once."""
    return _distinct([tag_feature(tag_key(tag)) for tag in post.tags[:_MOST_TAGS]])


def media_features(post: Post) -> list[int]:
    """The features of the post's kinds of media. Having no media is a kind too."""
    return _distinct([media_feature(media.kind) for media in post.media]) or [_NO_MEDIA]


def taught_features(actor_id: str, author_id: str, post: Post | None = None) -> bytes:
    """Packs the content features that an act teaches. An act on one's own content teaches none."""
    if actor_id == author_id:
        return b""
    topic = tag_features(post) + media_features(post) if post else []
    return struct.pack(f"<{1 + len(topic)}I", author_feature(author_id), *topic)


@lru_cache(maxsize=1_024)
def reaction_kind_checksum(kind: str) -> int:
    """Stands for a reaction's kind in the log. It is wide enough that no two kinds share one."""
    return int.from_bytes(blake2b(kind.encode(), digest_size=8).digest())


def _distinct(features: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(features))
