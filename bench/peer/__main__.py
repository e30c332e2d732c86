"""Serves the peer. It takes a database URL and a port."""

import gc
import sys
import time
from array import array
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Sequence
from typing import Any

import asyncpg
import grpc
import uvloop

from bench.peer import queries
from bench.work import RPCS
from circulo.feed.v1 import feed_pb2
from circulo.interaction.v1 import reaction_pb2
from circulo.post.v1 import post_pb2

_PAGE, _CANDIDATES, _ABOVE_ALL = 20, 200, 2**62
# How many ids back to look at first, tuned to the data.
_PAGE_WINDOW, _RANKING_WINDOW = 4_000, 16_000
_CONNECTIONS = 4
_SESSION = {"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "jit": "off"}


class Peer:
    """A page token is the id that the walk goes on below, and what is left of its ranked head."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool

    async def GetHomeFeed(self, request: Any, _: Any) -> Any:
        viewer, (before, *head) = int(request.viewer_id[1:]), _read(request.page_token)
        if request.order != feed_pb2.FEED_ORDER_CHRONOLOGICAL and not request.page_token:
            head = await self._ranked(viewer)
            before = min(head, default=before)
        response = feed_pb2.GetHomeFeedResponse()
        if head:
            page = head[:_PAGE]
            found = {row[0]: row for row in await self._pool.fetch(queries.BY_ID, viewer, page)}
            _add_items(response, [found[id_] for id_ in page if id_ in found])
            response.next_page_token = _token(before, *head[_PAGE:])
            return response
        rows = [] if request.page_token else await self._pool.fetch(queries.FIRST_PAGE, viewer)
        window = _PAGE_WINDOW
        while len(rows) <= _PAGE and window < 10**8:
            rows = await self._pool.fetch(queries.LATER_PAGE, viewer, before, window)
            window *= 8
        return _page(response, rows)

    async def GetCommunityFeed(self, request: Any, _: Any) -> Any:
        rows = await self._of_source(queries.COMMUNITY, request, request.community_id)
        return _page(feed_pb2.GetCommunityFeedResponse(), rows)

    async def GetProfileFeed(self, request: Any, _: Any) -> Any:
        rows = await self._of_source(queries.PROFILE, request, request.user_id)
        return _page(feed_pb2.GetProfileFeedResponse(), rows)

    async def CreatePost(self, request: Any, context: Any) -> Any:
        post, now = request.post, time.time()
        number = await self._pool.fetchval(queries.NEXT_POST_ID)
        post.post_id, post.author_id = f"p{number}", request.actor_id
        post.create_time.FromMilliseconds(int(now * 1000))
        post.update_time.CopyFrom(post.create_time)
        if not await self._pool.fetchval(
            queries.POST,
            *(int(post.author_id[1:]), number, now, int((post.community_id or post.author_id)[1:])),
            int(post.tags[0].removeprefix("topic")) if post.tags else 0,
            post.visibility == post_pb2.VISIBILITY_PUBLIC,
            post.SerializeToString(),
        ):
            await context.abort(grpc.StatusCode.PERMISSION_DENIED)
        return post_pb2.CreatePostResponse(post=post)

    async def SetReaction(self, request: Any, context: Any) -> Any:
        actor, post = int(request.actor_id[1:]), int(request.post_id[1:])
        kind = request.kind or "like"
        if not await self._pool.fetchval(queries.REACT, actor, post, kind, time.time()):
            await context.abort(grpc.StatusCode.NOT_FOUND)
        return reaction_pb2.SetReactionResponse()

    async def MarkSeen(self, request: Any, context: Any) -> Any:
        actor, posts = int(request.actor_id[1:]), [int(id_[1:]) for id_ in request.post_ids]
        if not await self._pool.fetchval(queries.MARK_SEEN, actor, time.time(), posts):
            await context.abort(grpc.StatusCode.NOT_FOUND)
        return feed_pb2.MarkSeenResponse()

    async def _ranked(self, viewer: int) -> list[int]:
        window = _RANKING_WINDOW
        while True:
            ids, sources = await self._pool.fetchrow(
                queries.RANKED, viewer, _ABOVE_ALL, window, time.time()
            )
            if len(ids or ()) >= _CANDIDATES * 0.9 or window > 10**7:
                return _spread(ids or [], sources or [])
            window *= 4

    async def _of_source(self, query: str, request: Any, source_id: str) -> Any:
        viewer, before = int(request.viewer_id[1:]), _read(request.page_token)[0]
        return await self._pool.fetch(query, viewer, before, int(source_id[1:]))


def _spread(ids: list[int], sources: list[int]) -> list[int]:
    """No source gets over half of the first page."""
    taken, first, later = Counter[int](), list[int](), list[int]()
    for index, source in enumerate(sources):
        if len(first) == _PAGE:
            return first + later + ids[index:]
        taken[source] += 1
        (first if taken[source] <= _PAGE // 2 else later).append(ids[index])
    return first + later


def _page(response: Any, rows: Sequence[Any]) -> Any:
    _add_items(response, rows[:_PAGE])
    if len(rows) > _PAGE:
        response.next_page_token = _token(rows[_PAGE - 1][0])
    return response


def _add_items(response: Any, rows: Sequence[Any]) -> None:
    for _, body, author, community, reactions, comments, kind in rows:
        item = response.items.add(
            reaction_count=reactions, comment_count=comments, viewer_reaction=kind
        )
        item.post.MergeFromString(body)
        item.author.MergeFromString(author)
        if community:
            item.community.MergeFromString(community)


def _token(*ids: int) -> str:
    return b64encode(array("q", ids)).decode()


def _read(token: str) -> Sequence[int]:
    return array("q", b64decode(token)) if token else [_ABOVE_ALL]


async def _no_reset(_: object) -> None:
    """The pool's own would cost a round trip after each statement."""


async def serve(url: str, port: str) -> None:
    pool = await asyncpg.create_pool(
        url,
        min_size=_CONNECTIONS,
        max_size=_CONNECTIONS,
        server_settings=_SESSION,
        reset=_no_reset,
    )
    server, peer = grpc.aio.server(), Peer(pool)
    for rpc in RPCS.values():
        handler: Any = grpc.unary_unary_rpc_method_handler(
            getattr(peer, rpc.name), rpc.request.FromString, rpc.response.SerializeToString
        )
        server.add_registered_method_handlers(rpc.service, {rpc.name: handler})
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
