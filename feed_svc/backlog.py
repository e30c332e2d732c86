"""What stored entries can't tell a reader: the posts not yet delivered, and the pulled sources."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from circulo_core.sources import SHARDS, shard_of


class _Waiting(NamedTuple):
    position: int
    key: int


@dataclass
class Backlog:
    """Posts and marks are only ever added, so an open can keep the backlog that it began with."""

    # By shard, the position after which every post is held here.
    start: Mapping[int, int]
    # Fan-out has delivered all up to `start`, and `marks` has all that it marked on the way.
    is_whole: bool = False
    marks: set[str] = field(default_factory=set)
    size: int = 0
    _posts: dict[str, list[_Waiting]] = field(default_factory=dict)

    @classmethod
    def empty(cls, position: int) -> "Backlog":
        return cls(dict.fromkeys(SHARDS, position))

    def add(self, source: str, position: int, key: int) -> None:
        self._posts.setdefault(source, []).append(_Waiting(position, key))
        self.size += 1

    def keys_of(self, sources: Set[str]) -> list[int]:
        return [post.key for source in self._posts.keys() & sources for post in self._posts[source]]

    def reaches(self, delivered: Mapping[int, int], head: int) -> bool:
        """Whether every post past `delivered` is held here."""
        return all(self.start[shard] <= delivered.get(shard, -1) <= head for shard in SHARDS)

    def sources_delivered(self, delivered: Mapping[int, int]) -> Iterable[str]:
        for source, posts in self._posts.items():
            if posts[0].position <= delivered[shard_of(source)]:
                yield source

    def past(self, delivered: Mapping[int, int], marks: set[str]) -> "Backlog":
        later = Backlog(delivered, is_whole=True, marks=marks)
        for source, posts in self._posts.items():
            start = delivered[shard_of(source)]
            for post in posts:
                if post.position > start:
                    later.add(source, *post)
        return later
