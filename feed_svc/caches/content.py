"""The posts, viewers and profiles that pages are made of, cached and loaded in batches."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import grpc

from circulo.internal.post.v1.post_pb2 import LoadPostsRequest, StoredPost
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo.internal.wire.v1.wire_pb2 import SerializedFeedItem
from circulo.post.v1.post_pb2 import Post
from circulo_core.clients.graph_facts import BATCH_SOURCES, GraphFacts
from circulo_core.clients.loaders import BATCH_POSTS
from circulo_core.domain.sources import is_community, post_ref, source_id
from circulo_core.domain.text import tag_key
from circulo_core.domain.visibility import Origin, Profile, Viewer, may_know_of
from circulo_core.errors import NotFound
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.pacing import Pacer, slices
from feed_svc.caches.cache import Cache
from feed_svc.caches.viewers import NAME_BYTES, NOBODY, CachedViewer

_BYTES_PARSED_AT_ONCE = 32_000


@dataclass(slots=True)
class FeedPost:
    """A serialized post and the fields that decide whether it is shown, all of the same version."""

    key: int
    position: int
    ref: str
    origin: Origin
    # The post's source if that is a community, and otherwise empty.
    community: str
    folded_tags: tuple[str, ...]
    media_kinds: tuple[int, ...]
    # A serialized FeedItem that has only `post`. Joining such parts merges them.
    item: bytes
    # Set if `item` has only an outline: the size of the whole post. Large posts aren't cached
    # whole, so that they can neither fill the caches nor make a scan hold much memory.
    whole_bytes: int
    # The bytes that the whole post takes in a page.
    size: int

    @classmethod
    def of(cls, stored: StoredPost) -> Self:
        post = Post.FromString(body := stored.body)
        tags, media = post.tags, post.media
        origin, whole_bytes = Origin.of(post, stored.is_removed), stored.whole_bytes
        item = SerializedFeedItem(post=body).SerializeToString()
        return cls(
            stored.key,
            stored.position,
            post_ref(post.post_id),
            origin,
            "" if origin.source == origin.author else origin.source,
            tuple(map(tag_key, tags[:])) if tags else (),
            tuple([each.kind for each in media[:]]) if media else (),
            item,
            whole_bytes,
            whole_bytes or len(item),
        )

    @property
    def post_id(self) -> str:
        return source_id(self.ref)


class Content:
    def __init__(self, facts: GraphFacts, post: grpc.aio.Channel, room: Mapping[str, int]) -> None:
        """`room` has the bytes for "posts", "viewers" and "profiles"."""
        self._facts = facts
        self._post = PostInternalServiceStub(post)
        self._load_by_id = Batcher[Sequence[str], dict[str, FeedPost]](
            self._load_posts_by_id, capacity=BATCH_POSTS, concurrency=4, weigh=len
        )
        self.posts = Cache[int, FeedPost](
            self._load_posts,
            name="posts",
            chunk=BATCH_POSTS,
            size_of=_post_bytes,
            max_bytes=room["posts"],
        )
        # Each viewer has a fill of their own, so that nobody waits for one with many relations.
        self.viewers = Cache[str, CachedViewer](
            self._load_viewer,
            name="viewers",
            chunk=1,
            size_of=CachedViewer.size,
            max_bytes=room["viewers"],
            concurrency=10_000,
        )
        self.profiles = Cache[str, Profile](
            self._load_profiles,
            name="profiles",
            chunk=BATCH_SOURCES,
            size_of=_profile_bytes,
            max_bytes=room["profiles"],
        )

    async def viewer(self, viewer_id: str) -> CachedViewer:
        if viewer := await self.viewers.one(viewer_id) if viewer_id else NOBODY:
            return viewer
        raise NotFound("viewer", viewer_id)

    async def profile(self, viewer: Viewer, source: str) -> Profile:
        if (profile := await self.profiles.one(source)) and may_know_of(viewer, profile):
            return profile
        raise NotFound("community" if is_community(source) else "user", source_id(source))

    async def posts_by_id(self, post_ids: Sequence[str]) -> list[FeedPost]:
        """The posts that exist, in the order given."""
        found = await self._load_by_id(post_ids)
        return [found[post_id] for post_id in post_ids if post_id in found]

    async def whole_posts(self, keys: Sequence[int]) -> list[FeedPost]:
        """The current version of each post that exists, never outlined, in no order."""
        return await self._parsed(LoadPostsRequest(keys=keys))

    async def _load_viewer(self, viewer_ids: Sequence[str]) -> dict[str, CachedViewer]:
        viewer = await self._facts.whole_viewer(viewer_ids[0])
        return {viewer.user_id: CachedViewer.of(viewer)} if viewer else {}

    async def _load_profiles(self, sources: Collection[str]) -> dict[str, Profile]:
        return {
            source: _as_item_parts(profile)
            for source, profile in (await self._facts.profiles(sources)).items()
            if profile
        }

    async def _load_posts(self, keys: list[int]) -> dict[int, FeedPost]:
        posts = await self._parsed(LoadPostsRequest(keys=keys, outline_large=True))
        return {post.key: post for post in posts}

    async def _load_posts_by_id(self, batch: list[Sequence[str]]) -> list[dict[str, FeedPost]]:
        request = LoadPostsRequest(post_ids=set[str]().union(*batch), outline_large=True)
        return [{post.post_id: post for post in await self._parsed(request)}] * len(batch)

    async def _parsed(self, request: LoadPostsRequest) -> list[FeedPost]:
        """Paced, because folding a hundred long tags takes milliseconds for each post."""
        stored = (await self._post.LoadPosts(request)).posts[:]
        posts, pacer = list[FeedPost](), Pacer()
        for some in slices(stored, StoredPost.ByteSize, _BYTES_PARSED_AT_ONCE):
            if posts:
                await pacer.rest()
            posts += map(FeedPost.of, some)
        return posts


def _as_item_parts(profile: Profile) -> Profile:
    """Wraps each form in a serialized FeedItem, to be joined with `FeedPost.item`."""
    name = "community" if is_community(profile.source) else "author"
    whole = outline = SerializedFeedItem(**{name: profile.whole}).SerializeToString()
    if profile.outline != profile.whole:
        outline = SerializedFeedItem(**{name: profile.outline}).SerializeToString()
    return Profile(profile.source, profile.is_restricted, whole, outline, profile.is_hidden)


def _post_bytes(post: FeedPost) -> int:
    tags = NAME_BYTES * len(post.folded_tags) + sum(map(len, post.folded_tags))
    return len(post.item) + 5 * NAME_BYTES + tags


def _profile_bytes(profile: Profile) -> int:
    outline = 0 if profile.outline is profile.whole else len(profile.outline)
    return len(profile.whole) + outline + NAME_BYTES
