"""The posts, viewers and profiles that pages are made of, cached and loaded in batches."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import grpc

from circulo.feed.v1.feed_pb2 import FeedItem
from circulo.internal.post.v1.post_pb2 import LoadPostsRequest, StoredPost
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo.internal.wire.v1.wire_pb2 import SerializedFeedItem
from circulo_core.clients.graph_facts import BATCH_SOURCES, GraphFacts
from circulo_core.clients.loaders import BATCH_POSTS
from circulo_core.domain.content_features import ContentFeatures
from circulo_core.domain.sources import is_community, post_ref
from circulo_core.domain.text import tag_key
from circulo_core.domain.visibility import Origin, Profile, Viewer
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.pacing import Pacer, slices
from feed_svc.cache import Cache

# A short string, and its slot in a set.
_NAME_BYTES = 120
# Up to this many sources are held as one text, in a tenth of the memory that their set takes.
_MOST_PACKED = 400
_BYTES_PARSED_AT_ONCE = 32_000


@dataclass(slots=True)
class FeedPost:
    """A serialized post and the fields that feeds filter and rank by, all of the same version."""

    key: int
    position: int
    create_seconds: float
    post_id: str
    ref: str
    origin: Origin
    folded_tags: tuple[str, ...]
    media_kinds: tuple[int, ...]
    features: ContentFeatures
    # A serialized FeedItem that has only `post`. Joining such parts merges them.
    item: bytes
    # Set if `item` has only an outline: the size of the whole post. Large posts aren't cached
    # whole, so that they can neither fill the caches nor make a scan hold much memory.
    whole_bytes: int

    @classmethod
    def of(cls, stored: StoredPost) -> Self:
        item = FeedItem()
        post = item.post
        post.MergeFromString(stored.body)
        return cls(
            stored.key,
            stored.position,
            post.create_time.seconds + post.create_time.nanos / 1e9,
            post.post_id,
            post_ref(post.post_id),
            Origin.of(post, stored.is_removed),
            tuple(map(tag_key, post.tags)),
            tuple([media.kind for media in post.media]),
            ContentFeatures.of(post),
            item.SerializeToString(),
            stored.whole_bytes,
        )


class _HeldViewer(NamedTuple):
    viewer: Viewer
    # The viewer's sources, one a line, if they were moved out of `viewer` to save memory.
    sources: str = ""

    @classmethod
    def of(cls, viewer: Viewer) -> Self:
        if len(viewer.sources) > _MOST_PACKED:
            return cls(viewer)
        return cls(replace(viewer, sources=frozenset()), "\n".join(viewer.sources))

    def size(self) -> int:
        viewer = self.viewer
        sets = viewer.sources, viewer.blocks, viewer.mutes, viewer.bans, viewer.moderates
        names = sum(_NAME_BYTES * len(names) + sum(map(len, names)) for names in sets)
        return 1_600 + names + len(self.sources.encode())


class Content:
    def __init__(self, facts: GraphFacts, post: grpc.aio.Channel, max_bytes: int) -> None:
        self._facts = facts
        self._post = PostInternalServiceStub(post)
        self._load = Batcher[Sequence[int | str], dict[int, FeedPost]](
            self._load_posts, capacity=BATCH_POSTS, concurrency=4, weigh=len
        )
        self.posts = Cache[int, FeedPost](
            self._load,
            name="posts",
            chunk=BATCH_POSTS,
            size_of=_post_bytes,
            max_bytes=max_bytes // 2,
        )
        self.viewers = Cache[str, _HeldViewer](
            self._load_viewer,
            name="viewers",
            chunk=1,
            size_of=_HeldViewer.size,
            max_bytes=max_bytes * 3 // 8,
        )
        self.profiles = Cache[str, Profile](
            self._load_profiles,
            name="profiles",
            chunk=BATCH_SOURCES,
            size_of=_profile_bytes,
            max_bytes=max_bytes // 8,
        )

    async def viewer(self, viewer_id: str) -> Viewer | None:
        (held,) = await self.viewers.values([viewer_id])
        if held and held.sources:
            return replace(held.viewer, sources=frozenset(held.sources.split("\n")))
        return held.viewer if held else None

    def clear(self) -> None:
        for cache in (self.posts, self.viewers, self.profiles):
            cache.clear()

    async def posts_by_id(self, post_ids: Sequence[str]) -> list[FeedPost]:
        """The posts that exist, in the order given."""
        found = {post.post_id: post for post in (await self._load(post_ids)).values()}
        return [found[post_id] for post_id in post_ids if post_id in found]

    async def whole_posts(self, keys: Sequence[int]) -> list[FeedPost]:
        """The current version of each post that exists, never outlined, in no order."""
        response = await self._post.LoadPosts(LoadPostsRequest(keys=keys))
        return await _parsed(response.posts)

    async def _load_viewer(self, viewer_ids: Sequence[str]) -> dict[str, _HeldViewer]:
        viewer = await self._facts.whole_viewer(viewer_ids[0])
        return {viewer.user_id: _HeldViewer.of(viewer)} if viewer else {}

    async def _load_profiles(self, sources: Collection[str]) -> dict[str, Profile]:
        return {
            source: Profile(
                source, each.is_restricted, _part(source, each.whole), _part(source, each.outline)
            )
            for source, each in (await self._facts.profiles(sources)).items()
            if each
        }

    async def _load_posts(self, batch: list[Sequence[int | str]]) -> list[dict[int, FeedPost]]:
        wanted = {key_or_id for keys_or_ids in batch for key_or_id in keys_or_ids}
        response = await self._post.LoadPosts(
            LoadPostsRequest(
                keys=[key for key in wanted if isinstance(key, int)],
                post_ids=[post_id for post_id in wanted if isinstance(post_id, str)],
                outline_large=True,
            )
        )
        return [{post.key: post for post in await _parsed(response.posts)}] * len(batch)


async def _parsed(stored: Sequence[StoredPost]) -> list[FeedPost]:
    """Paced, because folding a hundred long tags takes milliseconds for each post."""
    posts, pacer = list[FeedPost](), Pacer()
    for some in slices(stored, lambda post: len(post.body), _BYTES_PARSED_AT_ONCE):
        await pacer.rest()
        posts += map(FeedPost.of, some)
    return posts


def _part(source: str, profile: bytes) -> bytes:
    """A serialized FeedItem with only this profile, to be concatenated with `FeedPost.item`."""
    name = "community" if is_community(source) else "author"
    return SerializedFeedItem(**{name: profile}).SerializeToString()


def _post_bytes(post: FeedPost) -> int:
    return len(post.item) + 7 * _NAME_BYTES + sum(_NAME_BYTES + len(t) for t in post.folded_tags)


def _profile_bytes(profile: Profile) -> int:
    return len(profile.whole) + len(profile.outline) + 2 * _NAME_BYTES
