"""Says why a post is or isn't in a home feed, by asking the code that makes pages."""

from contextlib import suppress
from dataclasses import dataclass

from circulo.feed.v1 import feed_pb2 as pb
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.domain.visibility import why_hidden
from feed_svc.admin.policy import Policies
from feed_svc.content import FeedPost
from feed_svc.feeds import Feeds
from feed_svc.filters import EVERYTHING
from feed_svc.home import HomeKeys
from feed_svc.metrics import DropReason, Open
from feed_svc.ranker import Ranker
from feed_svc.reader import Reader, Readers
from feed_svc.stored import FeedStoreDown
from feed_svc.timelines import Span, Window

_REASONS = {
    DropReason.OTHER_SOURCE: pb.EXPLAIN_REASON_NOT_SUBSCRIBED,
    DropReason.HIDDEN: pb.EXPLAIN_REASON_BLOCKED,
    DropReason.MUTED: pb.EXPLAIN_REASON_MUTED,
}


@dataclass(frozen=True)
class Explainer:
    readers: Readers
    facts: GraphFacts
    feeds: Feeds
    home: HomeKeys
    ranker: Ranker
    policies: Policies

    async def explain(self, viewer_id: str, post_id: str) -> pb.ExplainPostResponse:
        # The post is loaded before catching up with the logs, so that the snapshot includes it.
        posts = await self.readers.content.posts_by_id([post_id])
        reader, variant = await self.readers.open(viewer_id), self.policies.variant_of(viewer_id)
        answer = pb.ExplainPostResponse(reason=pb.EXPLAIN_REASON_NO_SUCH_POST, variant=variant.name)
        if not posts:
            return answer
        if hidden := await self._why_hidden(reader, posts[0]):
            answer.reason = hidden
            return answer
        answer.may_see = True
        wanted, notes = self.feeds.home(reader, EVERYTHING, 0).wanted, Open()
        if not wanted.among(posts, reader.viewer, notes):
            (fate,) = notes.fates
            answer.reason = _REASONS[fate]
            return answer
        answer.delivery = await self._delivery(reader, posts[0].key)
        answer.in_feed = bool(answer.delivery)
        answer.reason = (
            pb.EXPLAIN_REASON_IN_FEED if answer.in_feed else pb.EXPLAIN_REASON_LOST_FROM_STORE
        )
        is_ranked = answer.in_feed and not variant.chronological
        if is_ranked and (
            scores := await self.ranker.scores(reader, posts, variant, with_terms=True)
        ):
            answer.score = scores.scores[0]
            answer.terms.update({n: t.scores[0] for n, t in scores.terms.items() if t.scores})
        return answer

    async def _why_hidden(
        self, reader: Reader, post: FeedPost
    ) -> pb.ExplainReason.ValueType | None:
        profiles = await self.facts.profiles(post.origin.profiles, with_suspended=True)
        return why_hidden(reader.viewer, post.origin, profiles)

    async def _delivery(self, reader: Reader, key: int) -> pb.Delivery.ValueType:
        windows: list[Window] = []
        if self.policies.is_materialized(reader.viewer.user_id):
            with suppress(FeedStoreDown):
                span = Span(key - 1, key + 1, 1)
                windows = await self.home.stored_windows(reader.snapshot, reader.viewer, span)
        for window in windows:
            if key in window.keys:
                return window.delivery
        is_below_all = key < max((window.floor for window in windows), default=key + 1)
        return pb.DELIVERY_ALL_PULLED if is_below_all else pb.DELIVERY_UNSPECIFIED
