from collections.abc import AsyncGenerator

from circulo.interaction.v1 import comment_pb2 as pb
from circulo.interaction.v1 import imports_pb2 as bulk
from circulo.interaction.v1 import reaction_pb2
from circulo.internal.interaction.v1 import interaction_pb2 as internal
from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_REMOVE, AUDIT_ACTION_RESTORE
from circulo_core.api.validation import masked_paths
from circulo_core.api.wire import Rows
from circulo_core.events.log import LogServer
from circulo_core.runtime.clock import Clock
from circulo_core.storage.database import Database
from interaction_svc import store
from interaction_svc.comments import MUTABLE, Comments
from interaction_svc.exports import InteractionExport
from interaction_svc.imports import InteractionImport
from interaction_svc.reactions import Reactions
from interaction_svc.store import tallies


class InteractionServicer:
    """Serves InteractionService and InteractionImportService."""

    def __init__(
        self,
        reactions: Reactions,
        comments: Comments,
        imports: InteractionImport,
        export: InteractionExport,
    ) -> None:
        self._reactions = reactions
        self._comments = comments
        self._imports = imports
        self._export = export

    async def SetReaction(
        self, request: reaction_pb2.SetReactionRequest
    ) -> reaction_pb2.SetReactionResponse:
        await self._reactions.set(request)
        return reaction_pb2.SetReactionResponse()

    async def DeleteReaction(
        self, request: reaction_pb2.DeleteReactionRequest
    ) -> reaction_pb2.DeleteReactionResponse:
        await self._reactions.delete(request)
        return reaction_pb2.DeleteReactionResponse()

    async def ListReactions(
        self, request: reaction_pb2.ListReactionsRequest
    ) -> reaction_pb2.ListReactionsResponse:
        reactions, token = await self._reactions.page(request)
        return reaction_pb2.ListReactionsResponse(reactions=reactions, next_page_token=token)

    async def CreateComment(self, request: pb.CreateCommentRequest) -> pb.CreateCommentResponse:
        comment = await self._comments.create(request.actor_id, request.comment)
        return pb.CreateCommentResponse(comment=comment)

    async def UpdateComment(self, request: pb.UpdateCommentRequest) -> pb.UpdateCommentResponse:
        paths = masked_paths(request.update_mask, MUTABLE)
        comment = await self._comments.update(request.actor_id, request.comment, paths)
        return pb.UpdateCommentResponse(comment=comment)

    async def GetComment(self, request: pb.GetCommentRequest) -> pb.GetCommentResponse:
        comment = await self._comments.get(request.viewer_id, request.comment_id)
        return pb.GetCommentResponse(comment=comment)

    async def DeleteComment(self, request: pb.DeleteCommentRequest) -> pb.DeleteCommentResponse:
        await self._comments.delete(request.actor_id, request.comment_id)
        return pb.DeleteCommentResponse()

    async def ListComments(self, request: pb.ListCommentsRequest) -> pb.ListCommentsResponse:
        items, token = await self._comments.page(request)
        return pb.ListCommentsResponse(items=items, next_page_token=token)

    async def RemoveComment(self, request: pb.RemoveCommentRequest) -> pb.RemoveCommentResponse:
        await self._comments.moderate(AUDIT_ACTION_REMOVE, request)
        return pb.RemoveCommentResponse()

    async def RestoreComment(self, request: pb.RestoreCommentRequest) -> pb.RestoreCommentResponse:
        await self._comments.moderate(AUDIT_ACTION_RESTORE, request)
        return pb.RestoreCommentResponse()

    async def ImportReactions(self, rows: Rows[bulk.ReactionRow]) -> bulk.ImportReactionsResponse:
        return bulk.ImportReactionsResponse(report=await self._imports.reactions(rows))

    async def ImportComments(self, rows: Rows[pb.Comment]) -> bulk.ImportCommentsResponse:
        return bulk.ImportCommentsResponse(report=await self._imports.comments(rows))

    def ExportInteractions(
        self, request: bulk.ExportInteractionsRequest
    ) -> AsyncGenerator[bulk.ExportInteractionsResponse, None]:
        return self._export.run(request.only_user_id)


class InteractionInternalServicer:
    def __init__(
        self, database: Database, log: LogServer[internal.ReadLogResponse], clock: Clock
    ) -> None:
        self._log = log
        self._database = database
        self._clock = clock

    async def ReadLog(self, request: ReadLogRequest) -> internal.ReadLogResponse:
        return await self._log.read(request)

    async def GetTallies(self, request: internal.GetTalliesRequest) -> internal.GetTalliesResponse:
        results = await self._database.read(tallies.read, request.queries, self._clock())
        return internal.GetTalliesResponse(results=results)

    async def LoadComments(
        self, request: internal.LoadCommentsRequest
    ) -> internal.LoadCommentsResponse:
        found = await self._database.read(store.get_comments, request.comment_ids)
        return internal.LoadCommentsResponse(
            comments=[
                internal.StoredComment(body=row.body, is_removed=bool(row.removed_by))
                for row in found.values()
                if row.body
            ]
        )
