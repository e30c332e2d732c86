"""The requests that the benchmark sends."""

import random
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from bench.network import Network
from circulo.feed.v1 import feed_pb2
from circulo.feed.v1.feed_pb2 import FEED_ORDER_CHRONOLOGICAL, GetHomeFeedRequest
from circulo.interaction.v1 import reaction_pb2
from circulo.post.v1 import post_pb2

# A second, at the peak of the network that Circulo is built for.
OPENS, POSTS, REACTIONS = 11_500, 380, 5_000
_HOME, _COMMUNITY = 0.62, 0.28
_LATER_PAGES, _RETURNING = 0.2, 0.01


class Rpc(NamedTuple):
    owner: str
    name: str
    request: Any
    response: Any

    @property
    def service(self) -> str:
        return f"circulo.{self.owner}.v1.{self.owner.title()}Service"


RPCS = {
    name: Rpc(owner, name, getattr(module, name + "Request"), getattr(module, name + "Response"))
    for owner, module, name in (
        ("feed", feed_pb2, "GetHomeFeed"),
        ("feed", feed_pb2, "GetCommunityFeed"),
        ("feed", feed_pb2, "GetProfileFeed"),
        ("feed", feed_pb2, "MarkSeen"),
        ("post", post_pb2, "CreatePost"),
        ("interaction", reaction_pb2, "SetReaction"),
    )
}


@dataclass(frozen=True)
class Workload:
    """`writes` scales the peak's proportion of writes to opens."""

    opens: str
    writes: float = 0.1


WORKLOADS = {
    "chronological": Workload("chronological"),
    "ranked": Workload("ranked"),
    "heavy_follower": Workload("heavy_follower"),
    "mix": Workload("any_page", writes=1),
}


class Crowd:
    """One system's users. They react to what it has shown them, and turn its pages."""

    def __init__(self, network: Network, community: int = 0) -> None:
        """With `community`, they open that one in place of their own."""
        self._community = community
        self.network = network
        self._chance = random.Random(3)
        self._dormant = iter(network.dormant)
        self._seen = deque[tuple[str, str]](maxlen=2_000)
        self._next_pages = deque[Any](maxlen=200)

    def requests(self, workload: Workload) -> Iterator[Any]:
        opens = getattr(self, workload.opens)
        weights = OPENS, POSTS * workload.writes, REACTIONS * workload.writes
        while True:
            (make,) = self._chance.choices((opens, self.post, self.reaction), weights)
            yield make() or opens()

    def note(self, request: Any, response: Any) -> None:
        if items := getattr(response, "items", None):
            self._seen.append((request.viewer_id, self._chance.choice(items).post.post_id))
            if response.next_page_token and not getattr(request, "order", 0):
                request.page_token = response.next_page_token
                self._next_pages.append(request)

    def chronological(self, user: int | None = None) -> GetHomeFeedRequest:
        viewer_id = f"u{self._reader() if user is None else user}"
        return GetHomeFeedRequest(viewer_id=viewer_id, order=FEED_ORDER_CHRONOLOGICAL)

    def ranked(self, user: int | None = None) -> GetHomeFeedRequest:
        return GetHomeFeedRequest(viewer_id=f"u{self._reader() if user is None else user}")

    def heavy_follower(self) -> GetHomeFeedRequest:
        return self.chronological(self._chance.choice(self.network.heavy))

    def any_page(self) -> Any:
        chance, network, user = self._chance, self.network, self._reader()
        if self._next_pages and chance.random() < _LATER_PAGES:
            return self._next_pages.pop()
        if (surface := chance.random()) < _HOME:
            user = next(self._dormant, user) if chance.random() < _RETURNING else user
            return GetHomeFeedRequest(viewer_id=f"u{user}")
        if surface < _HOME + _COMMUNITY:
            community = self._community or chance.choice(network.joined[user])
            return feed_pb2.GetCommunityFeedRequest(
                viewer_id=f"u{user}", community_id=f"c{community}"
            )
        other = chance.choice(network.sources[user][: -len(network.joined[user])] or [user])
        return feed_pb2.GetProfileFeedRequest(viewer_id=f"u{user}", user_id=f"u{other}")

    def post(self) -> post_pb2.CreatePostRequest:
        post = self.network.message(self.network.write(self._chance))
        return post_pb2.CreatePostRequest(actor_id=post.author_id, post=post)

    def reaction(self) -> reaction_pb2.SetReactionRequest | None:
        if not self._seen:
            return None
        actor_id, post_id = self._seen.pop()
        return reaction_pb2.SetReactionRequest(actor_id=actor_id, post_id=post_id)

    def _reader(self) -> int:
        return self.network.readers.draw(self._chance)[0]


class Walkers(Crowd):
    """Each request that they send turns into the one for its next page."""

    def note(self, request: Any, response: Any) -> None:
        request.page_token = response.next_page_token


class Markers(Crowd):
    """They mark every page as seen, so half of their reads are calls of MarkSeen."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._marks = deque[feed_pb2.MarkSeenRequest]()

    def note(self, request: Any, response: Any) -> None:
        super().note(request, response)
        if items := getattr(response, "items", None):
            post_ids = [item.post.post_id for item in items]
            self._marks.append(
                feed_pb2.MarkSeenRequest(actor_id=request.viewer_id, post_ids=post_ids)
            )

    def mark_or_ranked(self) -> Any:
        return self._marks.popleft() if self._marks else self.ranked()
