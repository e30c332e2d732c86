"""One request's viewer. Every post on its way out of this service passes `Reader._visible`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from circulo.feed.v1.feed_pb2 import DEGRADATION_INTERACTIONS, Degradation, FeedItem
from circulo_core.domain.sources import is_community, source_id
from circulo_core.domain.visibility import ANONYMOUS, Profile, Viewer, as_shown, why_hidden
from circulo_core.errors import NotFound
from feed_svc.changes import CacheInvalidator, Snapshot
from feed_svc.content import Content, FeedPost
from feed_svc.interactions import Interactions, Shown, Signals
from feed_svc.metrics import OPENS, DropReason, Open


@dataclass(frozen=True)
class Readers:
    changes: CacheInvalidator
    content: Content
    interactions: Interactions

    async def open(self, viewer_id: str) -> "Reader":
        OPENS.add(1)
        notes, snapshot = Open(), await self.changes.catch_up()
        return Reader(self, snapshot, await _viewer(self.content, viewer_id), notes)


class Reader:
    def __init__(self, shared: Readers, snapshot: Snapshot, viewer: Viewer, notes: Open) -> None:
        self._changes = shared.changes
        self._content = shared.content
        self._interactions = shared.interactions
        self._facts_position = snapshot.position
        self.snapshot = snapshot
        self.viewer = viewer
        self.open = notes
        self.degradations: set[Degradation.ValueType] = set()
        # Profiles of the authors and communities of the posts whose visibility was checked.
        self._profiles: dict[str, Profile] = {}

    async def profile(self, source: str) -> Profile:
        if profile := (await self._content.profiles.values([source]))[0]:
            return profile
        raise NotFound("community" if is_community(source) else "user", source_id(source))

    async def by_key(self, keys: Sequence[int]) -> list[FeedPost]:
        posts = list(filter(None, await self._content.posts.values(keys)))
        visible = await self._visible(posts)
        self.open.note(DropReason.DELETED, len(keys) - len(posts))
        self.open.note(DropReason.HIDDEN, len(posts) - len(visible))
        return visible

    async def by_id(self, post_ids: Sequence[str]) -> list[FeedPost]:
        return await self._visible(await self._content.posts_by_id(post_ids))

    async def signals(self, posts: Sequence[FeedPost], wait: float) -> Signals:
        refs = [post.ref for post in posts]
        signals = await self._interactions.signals(self.viewer.user_id, refs, wait)
        if signals.is_down:
            self.degradations.add(DEGRADATION_INTERACTIONS)
        return signals

    async def render(
        self, posts: Sequence[FeedPost], items: "RepeatedCompositeFieldContainer[FeedItem]"
    ) -> None:
        """Adds visible posts to a response's items."""
        for item in (await self.serialized_items(posts)).values():
            items.add().MergeFromString(item)

    async def serialized_items(self, posts: Sequence[FeedPost]) -> dict[str, bytes]:
        """The FeedItems of visible posts, by id. A large post that is gone by now is left out."""
        if outlined := [post.key for post in posts if post.whole_bytes]:
            loaded = await self._visible(await self._content.whole_posts(outlined))
            whole = {post.key: post for post in loaded}
            posts = [whole.get(p.key, p) for p in posts if not p.whole_bytes or p.key in whole]
        all_counts, own_kinds = await self._shown(posts)
        items = {}
        for post, counts in zip_longest(posts, all_counts):
            numbers = FeedItem(viewer_reaction=own_kinds.get(post.ref, ""))
            if counts:
                numbers.reaction_count, numbers.comment_count = counts
            items[post.post_id] = self._serialized(post) + numbers.SerializeToString()
        return items

    def most_bytes(self, post: FeedPost) -> int:
        author, source = self._profiles[post.origin.author], self._profiles[post.origin.source]
        profile_bytes = len(author.whole) + (0 if source is author else len(source.whole))
        return (post.whole_bytes or len(post.item)) + profile_bytes

    def _serialized(self, post: FeedPost) -> bytes:
        author, source = post.origin.author, post.origin.source
        item = post.item + as_shown(self.viewer, self._profiles[author])
        return item if source == author else item + as_shown(self.viewer, self._profiles[source])

    async def _shown(self, posts: Sequence[FeedPost]) -> Shown:
        if DEGRADATION_INTERACTIONS not in self.degradations:
            refs = [post.ref for post in posts]
            if found := await self._interactions.shown(self.viewer.user_id, refs):
                return found
            self.degradations.add(DEGRADATION_INTERACTIONS)
        return Shown([], {})

    async def _visible(self, posts: list[FeedPost]) -> list[FeedPost]:
        # Text that was written since we caught up must meet the revocations that came before it.
        if max([post.position for post in posts], default=0) > self._facts_position:
            self._facts_position = (await self._changes.catch_up()).position
            self.viewer = await _viewer(self._content, self.viewer.user_id)
        names = {post.origin.author for post in posts} | {post.origin.source for post in posts}
        viewer, profiles = self.viewer, await self._content.profiles.get(names)
        self._profiles |= {name: profile for name, profile in profiles.items() if profile}
        return [post for post in posts if why_hidden(viewer, post.origin, profiles) is None]


async def _viewer(content: Content, viewer_id: str) -> Viewer:
    if not viewer_id:
        return ANONYMOUS
    if viewer := await content.viewer(viewer_id):
        return viewer
    raise NotFound("viewer", viewer_id)
