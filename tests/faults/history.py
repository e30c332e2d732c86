"""What callers saw, by one clock, and the promises checked against it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf as NEVER
from time import monotonic

from tests.client import CHRONOLOGICAL


@dataclass
class Written:
    # Those in whose home feeds the post belongs, until it is revoked.
    viewers: tuple
    began: float
    acknowledged: float = NEVER
    revoking: float = NEVER
    revoked: float = NEVER


@dataclass
class Page:
    began: float
    post_ids: list
    order: int
    degradations: set


@dataclass
class Walk:
    viewer: str
    order: int
    began: float
    ended: float = NEVER
    pages: list = field(default_factory=list)


@dataclass
class History:
    posts: dict = field(default_factory=dict)
    walks: list = field(default_factory=list)
    failures: list = field(default_factory=list)

    def note_failure(self, rpc, code):
        self.failures.append((monotonic(), rpc, code))

    def violations(self):
        return [violation for walk in self.walks for violation in self._violations_of(walk)]

    def _violations_of(self, walk):
        seen = [post_id for page in walk.pages for post_id in page.post_ids]
        counts = Counter(seen)
        yield from (f"{post_id} came twice" for post_id in counts if counts[post_id] > 1)
        for post_id, post in self.posts.items():
            is_owed = post.acknowledged < walk.began and post.revoking > walk.ended
            if is_owed and walk.viewer in post.viewers and post_id not in counts:
                yield f"{post_id} was acknowledged, and is missing"
        for page in walk.pages:
            for post_id in page.post_ids:
                post = self.posts[post_id]
                if walk.viewer not in post.viewers or post.revoked < page.began:
                    yield f"{post_id} was shown to someone who may not see it"
        if walk.pages[0].order == CHRONOLOGICAL:
            for above, below in pairwise(seen):
                if self.posts[above].acknowledged < self.posts[below].began:
                    yield f"{above} is above the later {below}"
