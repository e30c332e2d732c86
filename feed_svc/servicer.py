import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from circulo.feed.v1 import admin_pb2 as admin
from circulo.feed.v1 import feed_pb2 as pb
from circulo.internal.feed.v1.feed_pb2 import FeedCursor, GetItemsRequest, GetItemsResponse
from circulo_core.api.page_tokens import Tokens
from circulo_core.api.paging import Pages, page_size
from circulo_core.api.validation import check_batch_size, masked_paths
from circulo_core.api.wire import with_items
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.sources import community_source, user_source
from circulo_core.errors import NotFound
from feed_svc.admin.explain import Explainer
from feed_svc.admin.page_stats import PageStats
from feed_svc.admin.policy import MUTABLE, Policies
from feed_svc.admin.verify import FeedVerifier, ShadowReads
from feed_svc.caches.interactions import Interactions
from feed_svc.caches.invalidation import CacheInvalidator
from feed_svc.caches.recent_posts import RecentPosts
from feed_svc.live import Live
from feed_svc.metrics import Path
from feed_svc.pipeline import Page, Pipeline
from feed_svc.query import FeedQuery, Filter
from feed_svc.reader import Reader

MOST_COUNTED = 100


@dataclass(frozen=True)
class FeedServicer:
    """Serves FeedService and FeedInternalService. An answer with items is returned as bytes."""

    pipeline: Pipeline
    live: Live
    explainer: Explainer
    page_stats: PageStats
    shadow: ShadowReads
    pages: Pages

    async def GetHomeFeed(self, request: pb.GetHomeFeedRequest) -> bytes:
        viewer_id, query = request.viewer_id, FeedQuery(Filter.of(request.filter), _since(request))
        ranked = request.order != pb.FEED_ORDER_CHRONOLOGICAL and not request.since_token
        reader = await self.pipeline.open(viewer_id, will_rank=ranked and not request.page_token)
        response = pb.GetHomeFeedResponse()
        items, cursor, _ = await self._page(request, response, reader, query, "home", ranked)
        if reader.notes.path in (Path.STORED, Path.REMEMBERED):
            self.shadow.note_page(viewer_id, cursor.before if request.page_token else ABOVE_ALL)
        is_ranked = ranked and not (cursor.ranking_failed or cursor.is_unranked)
        response.order = pb.FEED_ORDER_RANKED if is_ranked else pb.FEED_ORDER_CHRONOLOGICAL
        response.variant = cursor.variant
        response.since_token = _since_tokens(viewer_id).write(FeedCursor(high_key=cursor.high_key))
        return with_items(response, items)

    async def GetCommunityFeed(self, request: pb.GetCommunityFeedRequest) -> bytes:
        query = FeedQuery(
            Filter.of(request.filter), community=community_source(request.community_id)
        )
        reader = await self.pipeline.open(request.viewer_id)
        response = pb.GetCommunityFeedResponse()
        page = await self._page(request, response, reader, query, "community")
        return with_items(response, page.items)

    async def GetProfileFeed(self, request: pb.GetProfileFeedRequest) -> bytes:
        query = FeedQuery(Filter.of(request.filter), author=user_source(request.user_id))
        reader, response = await self.pipeline.open(request.viewer_id), pb.GetProfileFeedResponse()
        page = await self._page(request, response, reader, query, "profile")
        return with_items(response, page.items)

    async def BatchGetFeedItems(self, request: pb.BatchGetFeedItemsRequest) -> bytes:
        post_ids, pipeline = list(dict.fromkeys(request.post_ids)), self.pipeline
        reader = await pipeline.open(request.viewer_id)
        posts = await pipeline.posts.admit(reader, await pipeline.content.posts_by_id(post_ids))
        profiles = chain(*reader.profiles_of(posts))
        check_batch_size(sum(post.size for post in posts) + sum(map(len, profiles)))
        items = await pipeline.renderer.items(reader, posts)
        found = {post.post_id for post in posts if post.key in items}
        response = pb.BatchGetFeedItemsResponse(
            missing_post_ids=[post_id for post_id in post_ids if post_id not in found],
            degradations=reader.degradations,
        )
        return with_items(response, items.values())

    async def CountNewPosts(self, request: pb.CountNewPostsRequest) -> pb.CountNewPostsResponse:
        query = FeedQuery(Filter.of(request.filter), _since(request))
        reader = await self.pipeline.open(request.viewer_id, will_render=False)
        posts, scanned_to = await self.pipeline.posts.newest(reader, query, MOST_COUNTED, ABOVE_ALL)
        return pb.CountNewPostsResponse(count=len(posts), is_lower_bound=scanned_to != 0)

    async def WatchHomeFeed(self, request: pb.WatchHomeFeedRequest) -> AsyncGenerator[bytes, None]:
        tokens = _since_tokens(request.viewer_id)
        after = _since(request) if request.since_token else None
        stream = self.live.watch(request.viewer_id, Filter.of(request.filter), after)
        async with aclosing(stream):
            async for items, degradations, high_key in stream:
                response = pb.WatchHomeFeedResponse(
                    since_token=tokens.write(FeedCursor(high_key=high_key)),
                    degradations=sorted(degradations),
                )
                yield with_items(response, items)
                # An idle stream would otherwise hold its last message.
                del items

    async def MarkSeen(self, request: pb.MarkSeenRequest) -> pb.MarkSeenResponse:
        await self.pipeline.logs.catch_up()
        if not await self.pipeline.content.viewers.one(request.actor_id):
            raise NotFound("actor", request.actor_id)
        await self.pipeline.seen.mark(request.actor_id, request.post_ids[:])
        return pb.MarkSeenResponse()

    async def ExplainPost(self, request: pb.ExplainPostRequest) -> pb.ExplainPostResponse:
        return await self.explainer.explain(request.viewer_id, request.post_id)

    async def GetItems(self, request: GetItemsRequest) -> GetItemsResponse:
        reader, keys = await self.pipeline.open(request.viewer_id), request.keys[:]
        posts = await self.pipeline.posts.first(reader, None, keys, len(keys))
        sent = reader.fitting(posts)
        return GetItemsResponse(
            items=await self.pipeline.renderer.items(reader, sent),
            degradations=reader.degradations,
            examined=keys.index(posts[len(sent)].key) if len(sent) < len(posts) else len(keys),
        )

    async def _page(
        self,
        request: Any,
        response: Any,
        reader: Reader,
        query: FeedQuery,
        surface: str,
        ranked: bool = False,
    ) -> Page:
        """Sets the response's fields that all feeds have, except for the items."""
        viewer_id, token = reader.viewer.user_id, request.page_token
        subject = surface, query.filter, query.community or query.author or query.after
        tokens = await self.pages.tokens(FeedCursor, viewer_id, subject, ranked)
        cursor, size = tokens.read(token) if token else None, page_size(request.page_size)
        page = await self.pipeline.page(reader, query, cursor, size, ranked)
        if page.next:
            response.next_page_token = tokens.write(page.next)
        if page.cursor.ranking_failed:
            reader.degradations.add(pb.DEGRADATION_RANKING)
        if reader.degradations:
            response.degradations.extend(sorted(reader.degradations))
        reader.notes.record(surface, page.cursor.variant, reader.degradations)
        self.page_stats.note_page(viewer_id, reader.degradations)
        return page


@dataclass(frozen=True)
class FeedAdminServicer:
    policies: Policies
    checker: FeedVerifier
    shadow: ShadowReads
    page_stats: PageStats
    logs: CacheInvalidator
    recent_posts: RecentPosts
    interactions: Interactions | None

    async def GetFeedPolicy(self, _: admin.GetFeedPolicyRequest) -> admin.GetFeedPolicyResponse:
        await self.policies.poll()
        return admin.GetFeedPolicyResponse(policy=self.policies.current)

    async def UpdateFeedPolicy(
        self, request: admin.UpdateFeedPolicyRequest
    ) -> admin.UpdateFeedPolicyResponse:
        await self.policies.update(request.policy, masked_paths(request.update_mask, MUTABLE))
        return admin.UpdateFeedPolicyResponse(policy=self.policies.current)

    async def VerifyFeeds(self, request: admin.VerifyFeedsRequest) -> admin.VerifyFeedsResponse:
        return await self.checker.verify_all(request.user_ids, request.depth)

    async def GetFeedStatus(self, _: admin.GetFeedStatusRequest) -> admin.GetFeedStatusResponse:
        recent, snapshot = self.page_stats.last_minute(), await self.logs.catch_up()
        if snapshot.interactions:
            await asyncio.shield(snapshot.interactions)
        return admin.GetFeedStatusResponse(
            pages=recent.pop("", 0),
            degraded=recent,
            divergences=self.shadow.divergences(snapshot.epoch),
            opens_a_day=self.page_stats.readership.opens_a_day,
            recent_posts=len(self.recent_posts.columns),
            is_loading_recent_posts=self.recent_posts.is_loading,
            negative_reactions=self.interactions.negative_reactions if self.interactions else None,
        )


def _since_tokens(viewer_id: str) -> Tokens[FeedCursor]:
    return Tokens(FeedCursor, viewer_id, field="since_token")


def _since(
    request: pb.GetHomeFeedRequest | pb.CountNewPostsRequest | pb.WatchHomeFeedRequest,
) -> int:
    if not request.since_token:
        return 0
    return _since_tokens(request.viewer_id).read(request.since_token).high_key
