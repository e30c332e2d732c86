"""Which of the posts that a viewer may see belong in a feed."""

from dataclasses import dataclass
from typing import NamedTuple

from circulo.feed.v1.feed_pb2 import FeedFilter
from circulo_core.domain.text import tag_key
from circulo_core.domain.visibility import Viewer
from feed_svc.content import FeedPost
from feed_svc.metrics import DropReason, Open


@dataclass(frozen=True)
class Filter:
    folded_tags: frozenset[str]
    media_kinds: frozenset[int]

    @classmethod
    def of(cls, given: FeedFilter) -> "Filter":
        if not given.ByteSize():
            return EVERYTHING
        return cls(frozenset(map(tag_key, given.tags)), frozenset(given.media_kinds))

    def keeps(self, post: FeedPost) -> bool:
        if self.folded_tags and self.folded_tags.isdisjoint(post.folded_tags):
            return False
        return not (self.media_kinds and self.media_kinds.isdisjoint(post.media_kinds))

    def __repr__(self) -> str:
        """The same in every process, because page tokens are bound to it."""
        return repr((sorted(self.folded_tags), sorted(self.media_kinds)))


EVERYTHING = Filter(frozenset(), frozenset())


class Wanted(NamedTuple):
    """A home feed, unless it names a community or an author."""

    narrowed: Filter
    community: str = ""
    author: str = ""

    def among(self, posts: list[FeedPost], viewer: Viewer, notes: Open) -> list[FeedPost]:
        if viewer.moderates and viewer.blocks and not self.community:
            # A moderator sees across a block in their community, and not in other feeds.
            unblocked = [post for post in posts if post.origin.author not in viewer.blocks]
            notes.note(DropReason.HIDDEN, len(posts) - len(unblocked))
            posts = unblocked
        if self.author:
            # Someone who opens a profile wants to see it, muted or not.
            own = unmuted = [post for post in posts if post.origin.author == self.author]
        else:
            # Stored keys outlast an unfollow, so the source is checked here.
            sources, mutes = {self.community} if self.community else viewer.sources, viewer.mutes
            own = [post for post in posts if post.origin.source in sources]
            unmuted = [post for post in own if post.origin.author not in mutes] if mutes else own
        narrowed = self.narrowed
        kept = unmuted if narrowed is EVERYTHING else list(filter(narrowed.keeps, unmuted))
        notes.note(DropReason.OTHER_SOURCE, len(posts) - len(own))
        notes.note(DropReason.MUTED, len(own) - len(unmuted))
        notes.note(DropReason.FILTER, len(unmuted) - len(kept))
        notes.note(DropReason.KEPT, len(kept))
        return kept
