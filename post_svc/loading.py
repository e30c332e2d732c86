"""Loads posts by key or id. Large posts are read a few at a time, and can be cut to outlines."""

from collections.abc import Collection

from circulo.internal.post.v1.post_pb2 import LoadPostsResponse, StoredPost
from circulo.post.v1.post_pb2 import Media, Post
from circulo_core.runtime.pacing import Pacer, slices
from circulo_core.storage.database import Database
from post_svc import store

_BYTES_A_READ = 1_000_000


async def load_posts(
    database: Database, keys: Collection[int], post_ids: Collection[str], outline_large: bool
) -> LoadPostsResponse:
    response, large_sizes = await database.read(store.load_small, keys, post_ids)
    pacer = Pacer()
    for some in slices(large_sizes, large_sizes.__getitem__, _BYTES_A_READ):
        posts = await database.read(store.load_whole, some)
        response.posts.extend(map(_outline, posts) if outline_large else posts)
        await pacer.rest()
    return response


def _outline(stored: StoredPost) -> StoredPost:
    """Strips the content, and keeps what visibility, filters, ranking and notifications need."""
    post = Post.FromString(stored.body)
    kinds = [Media(kind=media.kind) for media in post.media]
    for name in ("text", "custom", "media"):
        post.ClearField(name)
    post.media.extend(kinds)
    stored.whole_bytes, stored.body = len(stored.body), post.SerializeToString()
    return stored
