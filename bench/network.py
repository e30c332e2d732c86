"""A seeded social network, skewed as real ones are.

Users and communities are numbered in one space of sources, users first. Posts are numbered in the
order of their times.
"""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from circulo.graph.v1.community_pb2 import Community
from circulo.graph.v1.user_pb2 import User
from circulo.post.v1 import post_pb2
from circulo.post.v1.post_pb2 import Post
from circulo_core.domain.engagement import Counts
from circulo_core.runtime.clock import DAY

FOLLOWS, MEMBERSHIPS, HEAVY_SOURCES = 84, 11, 1_000
POSTS_A_USER_DAY = 0.37
_IN_COMMUNITIES, _IN_THE_LARGEST, _WITH_IMAGE = 0.4, 0.1, 0.3
_TEXT = "Went up the north ridge before dawn and had the whole summit to ourselves. " * 5


class Written(NamedTuple):
    number: int
    millis: int
    author: int
    source: int
    # 0 for none.
    tag: int
    has_image: bool


class Reaction(NamedTuple):
    user: int
    post: Written
    millis: int


class Skewed:
    """Draws each of some numbers as often as its lognormal weight says."""

    def __init__(self, chance: random.Random, numbers: Sequence[int], sigma: float) -> None:
        self.numbers = numbers
        weights = [chance.lognormvariate(0, sigma) for _ in numbers]
        self.likeliest_first = [n for _, n in sorted(zip(weights, numbers, strict=True))][::-1]
        self._sums = list(accumulate(weights))

    def draw(self, chance: random.Random, count: int = 1) -> list[int]:
        return chance.choices(self.numbers, cum_weights=self._sums, k=count)


class Network:
    def __init__(self, users: int = 20_000, posts: int = 1_000_000) -> None:
        chance = random.Random(1)
        self.users, self.posts = range(users), range(posts)
        self.communities = range(users, users + max(users // 45, 20))
        self.heavy = self.users[-users // 100 :]
        self.dormant = self.users[users * 3 // 4 : self.heavy.start]
        self.readers = Skewed(chance, self.users[: self.dormant.start], 1)
        self.authors = Skewed(chance, self.users, 1)
        # Four in five follow each of these, which puts them above the threshold.
        famous = [*self.users[:3], *self.communities[:1]]
        people, groups = Skewed(chance, self.users, 1), Skewed(chance, self.communities, 0.8)
        self.sources: list[list[int]] = []
        for user in self.users:
            share = chance.lognormvariate(-0.125, 0.5)
            chosen = {source for source in famous if chance.random() < 0.8}
            chosen.update(groups.draw(chance, round((MEMBERSHIPS - 1) * share) or 1))
            chosen.update(people.draw(chance, round((FOLLOWS - 2) * share)))
            while user in self.heavy and len(chosen) < min(HEAVY_SOURCES, users // 2):
                chosen.update(people.draw(chance))
            self.sources.append(sorted(chosen - {user}))
        self.joined = [[s for s in sources if s >= users] for sources in self.sources]
        self.audiences = Counter(source for sources in self.sources for source in sources)
        self.restricted = {s for s in range(self.communities.stop) if chance.random() < 0.1}
        self.restricted.difference_update(famous)
        self.mutes = {(u, s) for u in self.users[::5] for s in self._some_followed(chance, u)}
        pairs = ((u, other) for u in self.users[::7] for other in self.authors.draw(chance, 3))
        self.blocks = {
            (a, b) for a, b in pairs if not (a == b or a in self.sources[b] or b in self.sources[a])
        }
        self._now = int(time.time() * 1000)
        self._step = int(DAY * 1000 / POSTS_A_USER_DAY / users)

    def id_of(self, source: int) -> str:
        return f"u{source}" if source in self.users else f"c{source}"

    def profile(self, source: int) -> User | Community:
        id_, is_restricted = self.id_of(source), source in self.restricted
        name, avatar = f"The one called {id_}", f"https://media.example/avatars/{id_}.png"
        if source in self.communities:
            return Community(
                community_id=id_,
                display_name=name,
                avatar_url=avatar,
                description=_TEXT[:80],
                is_closed=is_restricted,
                member_count=self.audiences[source],
            )
        return User(
            user_id=id_,
            display_name=name,
            avatar_url=avatar,
            is_private=is_restricted,
            follower_count=self.audiences[source],
            following_count=len(self.sources[source]) - len(self.joined[source]),
        )

    def write(self, chance: random.Random, number: int = 0, millis: int = 0) -> Written:
        (author,) = self.authors.draw(chance)
        source = chance.choice(self.joined[author]) if chance.random() < _IN_COMMUNITIES else author
        # In proportion to its members, it would be most of most people's feeds.
        if source == self.communities[0] and chance.random() > _IN_THE_LARGEST:
            source = author
        tag = int(chance.paretovariate(0.7)) % 200 if chance.random() < 0.5 else 0
        return Written(number, millis, author, source, tag, chance.random() < _WITH_IMAGE)

    def history(self, numbers: range) -> Iterator[Written]:
        """Those posts, the same however they are asked for in thousands."""
        for number in numbers:
            if number % 1_000 == 0:
                chance = random.Random(number)
            yield self.write(chance, number, self._now - (self.posts.stop - number) * self._step)

    def message(self, written: Written) -> Post:
        """One with no time is yet to be posted, and gets its id from the server."""
        number, millis, author, source, tag, has_image = written
        post = Post(author_id=f"u{author}", text=_TEXT[: 40 + (number + author) % 240])
        post.visibility = post_pb2.VISIBILITY_PUBLIC
        if source != author:
            post.community_id = f"c{source}"
        if source in self.restricted:
            inside = post_pb2.VISIBILITY_COMMUNITY
            post.visibility = inside if source != author else post_pb2.VISIBILITY_FOLLOWERS
        if tag:
            post.tags.append(f"topic{tag}")
        if has_image:
            url = f"https://media.example/images/{number:012}.jpg"
            post.media.add(kind=post_pb2.MEDIA_KIND_IMAGE, url=url)
        if millis:
            post.post_id = f"p{number}"
            for moment in (post.create_time, post.update_time):
                moment.seconds, moment.nanos = millis // 1000, millis % 1000 * 10**6
        return post

    def reactions(self) -> list[Reaction]:
        """About 12 for each user, by readers, to their sources' posts of about five days."""
        chance, recent = random.Random(2), dict[int, list[Written]]()
        for post in self.history(self.latest(2 * len(self.users))):
            recent.setdefault(post.source, []).append(post)
        found = {}
        for user in self.readers.draw(chance, 25 * len(self.users)):
            if posts := recent.get(chance.choice(self.sources[user])):
                post = chance.choice(posts)
                found[user, post] = Reaction(user, post, chance.randint(post.millis, self._now))
        return list(found.values())

    def latest(self, count: int) -> range:
        return self.posts[max(len(self.posts) - count, 0) // 1_000 * 1_000 :]

    def _some_followed(self, chance: random.Random, user: int) -> set[int]:
        return {s for s in chance.choices(self.sources[user], k=3) if s in self.users}


def counts_of(reactions: Sequence[Reaction]) -> dict[int, Counts]:
    """By post number."""
    found = defaultdict[int, Counts](Counts)
    for user, post, millis in reactions:
        one = Counts.of_act(False, False, user != post.author, millis * 1000)
        found[post.number] = found[post.number].plus(one)
    return found
