"""The features of a post that ranking learns affinities for: author, tags and kinds of media.

Each is a checksum, so that a user's stored activity holds no other user's id or words.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self
from zlib import crc32

from circulo.post.v1.post_pb2 import Post
from circulo_core.domain.text import tag_key

_MOST_TAGS = 10


def author_feature(author_id: str) -> int:
    return crc32(f"author {author_id}".encode())


@dataclass(frozen=True, slots=True, eq=False)
class Topic:
    """A post's tags and media. Equal topics mostly share an instance, which is scored once."""

    tags: tuple[int, ...]
    # A post without media has the feature "no media".
    media: tuple[int, ...]


class ContentFeatures(NamedTuple):
    author: int
    topic: Topic

    @classmethod
    def of(cls, post: Post) -> Self:
        kinds = frozenset([media.kind for media in post.media])
        return cls(author_feature(post.author_id), _topic(tuple(post.tags[:_MOST_TAGS]), kinds))


@lru_cache(maxsize=4_096)
def _topic(tags: tuple[str, ...], media_kinds: frozenset[int]) -> Topic:
    media = {f"media {kind}" for kind in media_kinds} or {"no media"}
    return Topic(_checksums({f"tag {tag_key(tag)}" for tag in tags}), _checksums(media))


def _checksums(names: set[str]) -> tuple[int, ...]:
    return tuple(crc32(name.encode()) for name in names)
