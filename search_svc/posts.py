"""Indexing and finding posts."""

import asyncio
from collections.abc import Iterable, Sequence

import grpc
from sqlalchemy import Connection

from circulo.feed.v1.feed_pb2 import Degradation, FeedItem
from circulo.internal.feed.v1.feed_pb2 import GetItemsRequest
from circulo.internal.feed.v1.feed_pb2_grpc import FeedInternalServiceStub
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.internal.post.v1.post_pb2 import (
    LoadPostsRequest,
    PostEvent,
    ScanPostsRequest,
    StoredPost,
)
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo.post.v1.post_pb2 import Post
from circulo.search.v1.search_pb2 import SearchPostsRequest, SearchPostsResponse
from circulo_core.batching import chunks
from circulo_core.database import Database, Work
from circulo_core.keys import ABOVE_ALL
from circulo_core.loaders import BATCH_POSTS
from circulo_core.paging import Pages, Scanned
from search_svc.store import POSTS
from search_svc.words import Words


class PostSearch:
    """Removed posts stay in the index, because a removal can be undone."""

    def __init__(
        self, database: Database, post: grpc.aio.Channel, feed: grpc.aio.Channel, pages: Pages
    ) -> None:
        self._pages = pages
        self._database = database
        self._post = PostInternalServiceStub(post)
        self._feed = FeedInternalServiceStub(feed)

    async def search(self, request: SearchPostsRequest) -> SearchPostsResponse:
        query = Words.of(request.query)
        terms = query.query_terms(by_prefix=False)
        degradations: set[Degradation.ValueType] = set()

        async def scan(cursor: Cursor, limit: int) -> Scanned[FeedItem]:
            keys = await self._database.read(POSTS.find, terms, cursor.position, limit)
            while True:
                found = await self._feed.GetItems(
                    GetItemsRequest(viewer_id=request.viewer_id, keys=keys)
                )
                degradations.update(found.degradations)
                for key in keys[: found.examined]:
                    item = found.items.get(key)
                    is_hit = item is not None and query.are_in(_words(item.post), False)
                    yield Cursor(position=key), item if is_hit else None
                if not (keys := keys[found.examined :]):
                    return

        items, token = await self._pages.fill(
            request, request.query, scan, Cursor(position=ABOVE_ALL)
        )
        return SearchPostsResponse(
            items=items, next_page_token=token, degradations=sorted(degradations)
        )

    async def digest(self, events: Sequence[PostEvent]) -> Work:
        keys = {key for event in events for key in (event.key, *event.imported_keys) if key}
        terms: dict[int, str] = {}
        for chunk in chunks(sorted(keys), BATCH_POSTS):
            terms |= await _terms((await self._post.LoadPosts(LoadPostsRequest(keys=chunk))).posts)

        def replace(connection: Connection) -> None:
            POSTS.delete(connection, keys)
            POSTS.add(connection, terms)

        return replace

    async def rescan(self, scanned_to: str, _size: int) -> tuple[Work, str | None]:
        """Newest first, one range of keys at a time, so that the index is never empty."""
        before = int(scanned_to or ABOVE_ALL)
        terms = await _terms((await self._post.ScanPosts(ScanPostsRequest(before=before))).posts)
        lowest = min(terms, default=0)

        def replace(connection: Connection) -> None:
            POSTS.delete_between(connection, lowest, before)
            POSTS.add(connection, terms)

        return replace, str(lowest) if terms else None


def weigh(event: PostEvent) -> int:
    """Keeps a step to about 2 MB of posts, whose terms can be several times that."""
    return max(len(event.imported_keys), event.bytes // 4_096, 1)


def _words(post: Post) -> Words:
    return Words.of(post.text, *post.tags, *(media.alt_text for media in post.media))


async def _terms(posts: Iterable[StoredPost]) -> dict[int, str]:
    terms = {}
    for post in posts:
        terms[post.key] = _words(Post.FromString(post.body)).index_terms(by_prefix=False)
        # A long text takes milliseconds, and requests share this event loop.
        await asyncio.sleep(0)
    return terms
