from sqlalchemy import Connection

from circulo.internal.post.v1 import post_pb2 as internal
from circulo.post.v1 import post_pb2 as pb
from circulo.post.v1.imports_pb2 import ImportPostsRequest, ImportPostsResponse
from circulo_core.clock import Clock
from circulo_core.database import Database
from circulo_core.errors import NotFound
from circulo_core.import_rows import report
from circulo_core.validation import masked_paths, require
from post_svc import store, tables, timelines, writes
from post_svc.imports import PostImport
from post_svc.posts import MUTABLE, Posts


class PostServicer:
    """Serves PostService and PostImportService."""

    def __init__(self, posts: Posts, post_import: PostImport) -> None:
        self._posts = posts
        self._import = post_import

    async def CreatePost(self, request: pb.CreatePostRequest) -> pb.CreatePostResponse:
        return pb.CreatePostResponse(post=await self._posts.create(request.actor_id, request.post))

    async def UpdatePost(self, request: pb.UpdatePostRequest) -> pb.UpdatePostResponse:
        require(request.post, "post_id", prefix="post.")
        paths = masked_paths(request.update_mask, MUTABLE)
        post = await self._posts.update(request.actor_id, request.post, paths)
        return pb.UpdatePostResponse(post=post)

    async def DeletePost(self, request: pb.DeletePostRequest) -> pb.DeletePostResponse:
        await self._posts.delete(request.actor_id, request.post_id)
        return pb.DeletePostResponse()

    async def GetPost(self, request: pb.GetPostRequest) -> pb.GetPostResponse:
        if found := await self._posts.visible(request.viewer_id, [request.post_id]):
            return pb.GetPostResponse(post=found[request.post_id])
        raise NotFound("post", request.post_id)

    async def BatchGetPosts(self, request: pb.BatchGetPostsRequest) -> pb.BatchGetPostsResponse:
        post_ids = list(dict.fromkeys(request.post_ids))
        found = await self._posts.visible(request.viewer_id, post_ids)
        return pb.BatchGetPostsResponse(
            posts=[found[id_] for id_ in post_ids if id_ in found],
            missing_post_ids=[id_ for id_ in post_ids if id_ not in found],
        )

    async def ImportPosts(self, request: ImportPostsRequest) -> ImportPostsResponse:
        return ImportPostsResponse(report=report(await self._import.run(request)))


class PostInternalServicer:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def ReadLog(self, request: internal.ReadLogRequest) -> internal.ReadLogResponse:
        stretch = await self._database.read(tables.log.read, request.after, request.limit)
        return internal.ReadLogResponse(
            head=stretch.head.position,
            is_gap=stretch.is_gap,
            events=map(internal.PostEvent.FromString, stretch.events),
            high_key=stretch.head.high_key,
            epoch=stretch.head.epoch,
        )

    async def AppendReset(self, _: internal.AppendResetRequest) -> internal.AppendResetResponse:
        position = await self._database.write(writes.reset, self._clock)
        return internal.AppendResetResponse(position=position)

    async def LoadPosts(self, request: internal.LoadPostsRequest) -> internal.LoadPostsResponse:
        posts = await self._database.read(store.load, request.keys, request.post_ids)
        return internal.LoadPostsResponse(posts=posts)

    async def PullKeys(self, request: internal.PullKeysRequest) -> internal.PullKeysResponse:
        def pull_all(connection: Connection) -> list[internal.Keys]:
            return [internal.Keys(keys=timelines.pull(connection, pull)) for pull in request.pulls]

        return internal.PullKeysResponse(results=await self._database.read(pull_all))

    async def ListRecentKeys(
        self, request: internal.ListRecentKeysRequest
    ) -> internal.ListRecentKeysResponse:
        found = await self._database.read(timelines.recent, request.timelines, request.limit)
        return internal.ListRecentKeysResponse(results=[internal.Keys(keys=k) for k in found])
