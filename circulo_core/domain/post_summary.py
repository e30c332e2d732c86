"""A post's summary: the few numbers that feeds filter and rank by, packed into one fixed record.

The post service packs and stores summaries, and the feed service holds them as NumPy columns.
A stored summary of another size is packed again from its post, so a new field needs no migration.
"""

import struct
from collections.abc import Iterable
from zlib import crc32

from circulo.post.v1.post_pb2 import Post
from circulo_core.domain.content_features import author_feature, media_features, tag_features
from circulo_core.domain.sources import post_ref, post_source
from circulo_core.domain.text import FOLDING_VERSION

TAGS, MEDIA_KINDS = 4, 2
# The positions of the author's, the tags' and the media's features within the field `features`.
AUTHOR_COLUMN, TAG_COLUMNS, MEDIA_COLUMNS = 0, slice(1, 1 + TAGS), slice(1 + TAGS, None)
# Values of the field `state`. A hidden post is removed or deleted. No summary has the state 0.
SHOWN, HIDDEN = 1, 2
# The field `folding` has this value if `features` holds all of the post's tags and kinds of media,
# and the tags were folded as this process folds them. Only then can a filter rule the post out.
FOLDING = crc32(FOLDING_VERSION.encode()) % 0xFFFF + 1

# Each field's name and NumPy type. Unused features are 0.
FIELDS = [
    ("create_seconds", "<f8"),
    ("post", "<u4"),
    ("source", "<u4"),
    ("features", f"({1 + TAGS + MEDIA_KINDS},)<u4"),
    ("folding", "<u2"),
    ("state", "<u2"),
]
_RECORD = struct.Struct(f"<dII{1 + TAGS + MEDIA_KINDS}IHH")
SUMMARY_BYTES = _RECORD.size


def source_code(source: str) -> int:
    """Different sources may share a code, so a code can rule a post out and never in."""
    return crc32(source.encode())


def post_codes(refs: Iterable[str]) -> list[int]:
    """Codes for the field `post`. Posts may share a code, so a code only ever reorders posts."""
    return list(map(crc32, map(str.encode, refs)))


def summary_of(post: Post, is_hidden: bool = False) -> bytes:
    tags, media, time = tag_features(post), media_features(post), post.create_time
    is_whole = len(post.tags) <= TAGS and len(media) <= MEDIA_KINDS
    return _RECORD.pack(
        time.seconds + time.nanos / 1e9,
        *post_codes([post_ref(post.post_id)]),
        source_code(post_source(post.author_id, post.community_id)),
        author_feature(post.author_id),
        *(tags + [0] * TAGS)[:TAGS],
        *(media + [0] * MEDIA_KINDS)[:MEDIA_KINDS],
        FOLDING if is_whole else 0,
        HIDDEN if is_hidden else SHOWN,
    )
