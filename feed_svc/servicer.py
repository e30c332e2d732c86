from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from circulo.feed.v1 import admin_pb2 as admin
from circulo.feed.v1 import feed_pb2 as pb
from circulo.internal.feed.v1.feed_pb2 import FeedCursor, GetItemsRequest, GetItemsResponse
from circulo_core.api.page_tokens import Tokens
from circulo_core.api.paging import Pages, fitting, page_size
from circulo_core.api.validation import check_batch_size, masked_paths
from circulo_core.api.wire import with_items
from circulo_core.domain.keys import ABOVE_ALL
from feed_svc.admin.explain import Explainer
from feed_svc.admin.page_stats import PageStats
from feed_svc.admin.policy import MUTABLE, Policies
from feed_svc.admin.verify import FeedVerifier, ShadowReads
from feed_svc.changes import CacheInvalidator
from feed_svc.feeds import Feeds
from feed_svc.filters import Filter
from feed_svc.live import Live
from feed_svc.metrics import Path
from feed_svc.reader import Readers
from feed_svc.walk import Walk

MOST_COUNTED = 100


class FeedServicer:
    def __init__(
        self,
        readers: Readers,
        feeds: Feeds,
        live: Live,
        explainer: Explainer,
        page_stats: PageStats,
        shadow: ShadowReads,
        pages: Pages,
    ) -> None:
        self._pages = pages
        self._open = readers.open
        self._feeds = feeds
        self._live = live
        self._explainer = explainer
        self._census = page_stats
        self._shadow = shadow

    async def GetHomeFeed(self, request: pb.GetHomeFeedRequest) -> pb.GetHomeFeedResponse:
        narrowed, after = Filter.of(request.filter), _since(request)
        ranked = request.order != pb.FEED_ORDER_CHRONOLOGICAL and not request.since_token
        reader = await self._open(request.viewer_id)
        response = pb.GetHomeFeedResponse()
        walk = self._feeds.home(reader, narrowed, after)
        cursor = await self._fill(response, request, walk, ("home", narrowed, after), ranked)
        is_ranked = ranked and not (cursor.ranking_failed or cursor.is_unranked)
        response.variant = cursor.variant
        if reader.open.path in (Path.STORED, Path.REMEMBERED):
            self._shadow.note_page(
                request.viewer_id, cursor.before if request.page_token else ABOVE_ALL
            )
        response.order = pb.FEED_ORDER_RANKED if is_ranked else pb.FEED_ORDER_CHRONOLOGICAL
        moment = FeedCursor(high_key=cursor.high_key)
        response.since_token = _since_tokens(request.viewer_id).write(moment)
        return response

    async def GetCommunityFeed(
        self, request: pb.GetCommunityFeedRequest
    ) -> pb.GetCommunityFeedResponse:
        narrowed, reader = Filter.of(request.filter), await self._open(request.viewer_id)
        response = pb.GetCommunityFeedResponse()
        walk = await self._feeds.community(reader, request.community_id, narrowed)
        await self._fill(response, request, walk, ("community", narrowed, request.community_id))
        return response

    async def GetProfileFeed(self, request: pb.GetProfileFeedRequest) -> pb.GetProfileFeedResponse:
        narrowed, reader = Filter.of(request.filter), await self._open(request.viewer_id)
        response = pb.GetProfileFeedResponse()
        walk = await self._feeds.profile(reader, request.user_id, narrowed)
        await self._fill(response, request, walk, ("profile", narrowed, request.user_id))
        return response

    async def BatchGetFeedItems(self, request: pb.BatchGetFeedItemsRequest) -> bytes:
        post_ids = list(dict.fromkeys(request.post_ids))
        reader = await self._open(request.viewer_id)
        posts = await reader.by_id(post_ids)
        check_batch_size(sum(map(reader.most_bytes, posts)))
        items = await reader.serialized_items(posts)
        response = pb.BatchGetFeedItemsResponse(
            missing_post_ids=[post_id for post_id in post_ids if post_id not in items],
            degradations=reader.degradations,
        )
        return with_items(response, items.values())

    async def CountNewPosts(self, request: pb.CountNewPostsRequest) -> pb.CountNewPostsResponse:
        reader = await self._open(request.viewer_id)
        walk = self._feeds.home(reader, Filter.of(request.filter), _since(request))
        posts, scanned_to = await walk.take(MOST_COUNTED, ABOVE_ALL)
        return pb.CountNewPostsResponse(count=len(posts), is_lower_bound=scanned_to != 0)

    async def WatchHomeFeed(
        self, request: pb.WatchHomeFeedRequest
    ) -> AsyncGenerator[pb.WatchHomeFeedResponse, None]:
        tokens = _since_tokens(request.viewer_id)
        after = _since(request) if request.since_token else None
        stream = self._live.watch(request.viewer_id, Filter.of(request.filter), after)
        async with aclosing(stream):
            async for response, high_key in stream:
                response.since_token = tokens.write(FeedCursor(high_key=high_key))
                yield response
                # An idle stream would otherwise hold its last message.
                del response

    async def ExplainPost(self, request: pb.ExplainPostRequest) -> pb.ExplainPostResponse:
        return await self._explainer.explain(request.viewer_id, request.post_id)

    async def GetItems(self, request: GetItemsRequest) -> GetItemsResponse:
        reader = await self._open(request.viewer_id)
        posts, page = await reader.by_key(request.keys), pb.BatchGetFeedItemsResponse()
        sent, keys = fitting(posts, reader.most_bytes), request.keys[:]
        await reader.render(sent, page.items)
        key_of = {post.post_id: post.key for post in sent}
        return GetItemsResponse(
            items={key_of[item.post.post_id]: item for item in page.items},
            degradations=reader.degradations,
            examined=keys.index(posts[len(sent)].key) if len(sent) < len(posts) else len(keys),
        )

    async def _fill(
        self,
        response: Any,
        request: Any,
        walk: Walk,
        query: tuple[str, Filter, object],
        ranked: bool = False,
    ) -> FeedCursor:
        """Sets the fields that all feeds return, and gives the cursor that the page began at."""
        tokens = await self._pages.tokens(FeedCursor, request.viewer_id, query, ranked)
        size = page_size(request.page_size)
        if request.page_token:
            cursor = tokens.read(request.page_token)
        else:
            cursor = await self._feeds.begin(walk, size, ranked)
        posts, following = await walk.page(cursor, size)
        await walk.reader.render(posts, response.items)
        response.next_page_token = tokens.write(following) if following else ""
        if cursor.ranking_failed:
            response.degradations.append(pb.DEGRADATION_RANKING)
        response.degradations.extend(sorted(walk.reader.degradations))
        walk.reader.open.variant = cursor.variant
        walk.reader.open.record(query[0], response.degradations)
        self._census.note_page(request.viewer_id, response.degradations)
        return cursor


@dataclass(frozen=True)
class FeedAdminServicer:
    policies: Policies
    checker: FeedVerifier
    shadow: ShadowReads
    page_stats: PageStats
    changes: CacheInvalidator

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
        recent = self.page_stats.last_minute()
        return admin.GetFeedStatusResponse(
            pages=recent.pop("", 0),
            degraded=recent,
            divergences=self.shadow.divergences((await self.changes.catch_up()).epoch),
            opens_a_day=self.page_stats.readership.opens_a_day,
        )


def _since_tokens(viewer_id: str) -> Tokens[FeedCursor]:
    return Tokens(FeedCursor, viewer_id, field="since_token")


def _since(
    request: pb.GetHomeFeedRequest | pb.CountNewPostsRequest | pb.WatchHomeFeedRequest,
) -> int:
    if not request.since_token:
        return 0
    return _since_tokens(request.viewer_id).read(request.since_token).high_key
