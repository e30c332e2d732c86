"""What stored entries can't tell a reader: the posts not yet delivered, and the pulled sources."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from circulo_core.domain.sources import SHARDS, shard_of
from circulo_core.storage.feedstore import Delivered


class _Waiting(NamedTuple):
    position: int
    key: int


@dataclass
class Backlog:
    """Posts and pull markers are only added, so a request can keep the backlog it began with."""

    # By shard, the position after which every post is held here.
    start: Mapping[int, int]
    # The id of each of the log's events from the lowest of `start` on, by position.
    event_ids: dict[int, int]
    # Whether fan-out has delivered everything up to `start`, and all its pull markers are here.
    is_whole: bool = False
    marks: set[str] = field(default_factory=set)
    _posts: dict[str, list[_Waiting]] = field(default_factory=dict)

    @classmethod
    def empty(cls, position: int, event_id: int) -> "Backlog":
        return cls(dict.fromkeys(SHARDS, position), {position: event_id})

    def add(self, source: str, position: int, key: int) -> None:
        self._posts.setdefault(source, []).append(_Waiting(position, key))

    def keys_of(self, sources: Set[str]) -> list[int]:
        return [post.key for source in self._posts.keys() & sources for post in self._posts[source]]

    def reaches(self, delivered: Delivered, head: int) -> bool:
        """Whether `delivered` is of this log, and every post past it is held here."""
        return all(
            self.start[shard] <= delivered.positions.get(shard, -1) <= head
            and not delivered.is_from_another_log(shard, self.event_ids)
            for shard in SHARDS
        )

    def sources_delivered(self, delivered: Mapping[int, int]) -> Iterable[str]:
        for source, posts in self._posts.items():
            if posts[0].position <= delivered[shard_of(source)]:
                yield source

    def past(self, delivered: Mapping[int, int], marks: set[str]) -> "Backlog":
        lowest = min(delivered.values())
        event_ids = {at: id_ for at, id_ in self.event_ids.items() if at >= lowest}
        later = Backlog(delivered, event_ids, is_whole=True, marks=marks)
        for source, posts in self._posts.items():
            start = delivered[shard_of(source)]
            for post in posts:
                if post.position > start:
                    later.add(source, *post)
        return later
