"""Says why a post is or isn't in a home feed, by asking the code that makes pages."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from circulo.feed.v1 import feed_pb2 as pb
from circulo.feed.v1.admin_pb2 import Variant
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.domain.ranking_features import FEATURES
from circulo_core.domain.visibility import why_hidden
from feed_svc.admin.policy import Policies
from feed_svc.caches.content import FeedPost
from feed_svc.candidates.home import HomeKeys
from feed_svc.candidates.scan import MOST_KEYS_A_ROUND
from feed_svc.candidates.stored import FeedStoreDown
from feed_svc.keys import Span, Window
from feed_svc.metrics import DropReason
from feed_svc.pipeline import Pipeline
from feed_svc.query import FeedQuery
from feed_svc.ranking.ranker import Scored
from feed_svc.ranking.selection import Candidates
from feed_svc.reader import Reader

_REASONS = {
    DropReason.OTHER_SOURCE: pb.EXPLAIN_REASON_NOT_SUBSCRIBED,
    DropReason.HIDDEN: pb.EXPLAIN_REASON_BLOCKED,
    DropReason.MUTED: pb.EXPLAIN_REASON_MUTED,
}


@dataclass(frozen=True)
class Explainer:
    pipeline: Pipeline
    facts: GraphFacts
    home: HomeKeys
    policies: Policies

    async def explain(self, viewer_id: str, post_id: str) -> pb.ExplainPostResponse:
        # The post is loaded before catching up with the logs, so that the snapshot includes it.
        posts = await self.pipeline.content.posts_by_id([post_id])
        reader = await self.pipeline.open(viewer_id, will_rank=True)
        variant = self.policies.variant_of(viewer_id)
        answer = pb.ExplainPostResponse(reason=pb.EXPLAIN_REASON_NO_SUCH_POST, variant=variant.name)
        if not posts:
            return answer
        if hidden := await self._why_hidden(reader, posts[0]):
            answer.reason = hidden
            return answer
        answer.may_see = True
        if not FeedQuery().among(reader.viewer, posts, reader.notes):
            (dropped,) = reader.notes.fates
            answer.reason = _REASONS[dropped]
            return answer
        answer.delivery = await self._delivery(reader, posts[0].key)
        answer.in_feed = bool(answer.delivery)
        answer.reason = (
            pb.EXPLAIN_REASON_IN_FEED if answer.in_feed else pb.EXPLAIN_REASON_LOST_FROM_STORE
        )
        is_ranked = answer.in_feed and not variant.chronological
        if is_ranked and (scored := await self._scored(reader, posts[0], variant)):
            answer.score = scored.scores[0]
            answer.placement = int(scored.placements[0])  # type: ignore[assignment]
            answer.features.update(zip(FEATURES, scored.features[:, 0].tolist(), strict=True))
            answer.terms.update({n: t.scores[0] for n, t in scored.terms.items() if t.scores})
        return answer

    async def _scored(self, reader: Reader, post: FeedPost, variant: Variant) -> Scored | None:
        keys = np.array([post.key])
        summaries = await self.pipeline.selector.recent_posts.summaries(keys, reader.refs)
        # A feature can compare the post with the others that a walk would rank now.
        others = await self._candidates(reader)
        others = others.only((others.keys != post.key).nonzero()[0])
        candidates = Candidates(keys, summaries).followed_by(others)
        return await self.pipeline.ranker.scores(
            reader, variant, candidates, [post], with_terms=True
        )

    async def _candidates(self, reader: Reader) -> Candidates:
        """Pulls the feed, since reading the stored one could write a lease."""
        selector = self.pipeline.selector
        span = Span(0, reader.snapshot.high_key + 1, MOST_KEYS_A_ROUND)
        keys = await selector.feed_keys.timelines.pull(reader.viewer.sources, span)
        selection = await selector.select(reader, FeedQuery(known_keys=Window(keys[::-1], 0)))
        return selection.candidates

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
                windows = await self.home.stored_windows(reader, span)
        for window in windows:
            if key in window.ascending:
                return window.delivery
        is_below_all = key < max((window.floor for window in windows), default=key + 1)
        return pb.DELIVERY_ALL_PULLED if is_below_all else pb.DELIVERY_UNSPECIFIED
