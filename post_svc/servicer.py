from collections.abc import Sequence

from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo.internal.post.v1 import post_pb2 as internal
from circulo.post.v1 import moderation_pb2 as mod
from circulo.post.v1 import post_pb2 as pb
from circulo_core.api.validation import masked_paths
from circulo_core.api.wire import with_items
from circulo_core.errors import NotFound
from circulo_core.events.log import LogServer
from circulo_core.runtime.clock import Clock
from circulo_core.storage.database import Database
from post_svc import store, writes
from post_svc.exports import PostExport
from post_svc.imports import PostImport
from post_svc.loading import load_posts, load_summaries
from post_svc.moderation import Moderation
from post_svc.moderation_imports import ModerationImport
from post_svc.posts import MUTABLE, Posts
from post_svc.store import timelines


class PostServicer:
    """Serves PostService and PostImportService."""

    def __init__(
        self,
        posts: Posts,
        post_import: PostImport,
        moderation: ModerationImport,
        export: PostExport,
        log: LogServer[internal.ReadLogResponse],
    ) -> None:
        self._posts = posts
        self.ImportPosts = log.import_rpc(post_import.run)
        self.ImportReports = log.import_rpc(moderation.reports)
        self.ImportAuditEntries = log.import_rpc(moderation.entries)
        self.ExportPosts = export.run

    async def CreatePost(self, request: pb.CreatePostRequest) -> pb.CreatePostResponse:
        return pb.CreatePostResponse(post=await self._posts.create(request.actor_id, request.post))

    async def UpdatePost(self, request: pb.UpdatePostRequest) -> pb.UpdatePostResponse:
        paths = masked_paths(request.update_mask, MUTABLE)
        post = await self._posts.update(request.actor_id, request.post, paths)
        return pb.UpdatePostResponse(post=post)

    async def DeletePost(self, request: pb.DeletePostRequest) -> pb.DeletePostResponse:
        await self._posts.delete(request.actor_id, request.post_id)
        return pb.DeletePostResponse()

    async def GetPost(self, request: pb.GetPostRequest) -> pb.GetPostResponse:
        if found := await self._posts.visible(request.viewer_id, [request.post_id]):
            return pb.GetPostResponse(post=pb.Post.FromString(found[request.post_id]))
        raise NotFound("post", request.post_id)

    async def BatchGetPosts(self, request: pb.BatchGetPostsRequest) -> bytes:
        post_ids = list(dict.fromkeys(request.post_ids))
        found = await self._posts.visible(request.viewer_id, post_ids)
        missing = [id_ for id_ in post_ids if id_ not in found]
        bodies = [found[id_] for id_ in post_ids if id_ in found]
        return with_items(pb.BatchGetPostsResponse(missing_post_ids=missing), bodies)


class ModerationServicer:
    def __init__(self, posts: Posts, moderation: Moderation) -> None:
        self._posts = posts
        self._moderation = moderation
        self.CreateReport = moderation.report
        self.ListReports = moderation.reports
        self.ResolveReport = moderation.resolve
        self.ListRemovals = moderation.removals
        self.CreateAppeal = moderation.appeal
        self.ListAuditEntries = moderation.entries

    async def RemovePost(self, request: mod.RemovePostRequest) -> mod.RemovePostResponse:
        await self._moderation.copy_graph_entries()
        await self._posts.moderate(mod.AUDIT_ACTION_REMOVE, request)
        return mod.RemovePostResponse()

    async def RestorePost(self, request: mod.RestorePostRequest) -> mod.RestorePostResponse:
        await self._moderation.copy_graph_entries()
        await self._posts.moderate(mod.AUDIT_ACTION_RESTORE, request)
        return mod.RestorePostResponse()


class PostInternalServicer:
    def __init__(
        self,
        database: Database,
        log: LogServer[internal.ReadLogResponse],
        moderation: Moderation,
        export: PostExport,
        clock: Clock,
    ) -> None:
        self.LoadResources = export.resources
        self._log = log
        self._database = database
        self._moderation = moderation
        self._clock = clock

    async def ReadLog(self, request: ReadLogRequest) -> internal.ReadLogResponse:
        return await self._log.read(request)

    async def AppendReset(self, _: internal.AppendResetRequest) -> internal.AppendResetResponse:
        head = await self._database.write(writes.reset, self._clock)
        return internal.AppendResetResponse(position=head.position, event_id=head.head_id)

    async def LoadPosts(self, request: internal.LoadPostsRequest) -> internal.LoadPostsResponse:
        keys: Sequence[int] = request.keys
        if request.max_bytes:
            keys = await self._database.read(store.keys_within, keys, request.max_bytes)
        response = await load_posts(self._database, keys, request.post_ids, request.outline_large)
        response.omitted = len(request.keys) - len(keys)
        return response

    async def LoadSummaries(
        self, request: internal.LoadSummariesRequest
    ) -> internal.LoadSummariesResponse:
        return await load_summaries(self._database, request)

    async def ScanPosts(self, request: internal.ScanPostsRequest) -> internal.ScanPostsResponse:
        return internal.ScanPostsResponse(
            keys=await self._database.read(store.keys_before, request.before, request.limit)
        )

    async def RecordDecisions(
        self, request: internal.RecordDecisionsRequest
    ) -> internal.RecordDecisionsResponse:
        await self._moderation.record(request.entries)
        return internal.RecordDecisionsResponse()

    async def PullKeys(self, request: internal.PullKeysRequest) -> internal.PullKeysResponse:
        found = await self._database.read(timelines.pull_each, request.pulls)
        return internal.PullKeysResponse(results=[internal.Keys(keys=keys) for keys in found])

    async def ListRecentKeys(
        self, request: internal.ListRecentKeysRequest
    ) -> internal.ListRecentKeysResponse:
        found = await self._database.read(timelines.recent, request.timelines, request.limit)
        return internal.ListRecentKeysResponse(results=[internal.Keys(keys=k) for k in found])
