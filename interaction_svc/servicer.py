from collections.abc import AsyncGenerator

from circulo.interaction.v1 import comment_pb2 as c
from circulo.interaction.v1 import imports_pb2 as i
from circulo.interaction.v1 import reaction_pb2 as r
from circulo.internal.interaction.v1 import interaction_pb2 as internal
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

    async def SetReaction(self, request: r.SetReactionRequest) -> r.SetReactionResponse:
        await self._reactions.set(request)
        return r.SetReactionResponse()

    async def DeleteReaction(self, request: r.DeleteReactionRequest) -> r.DeleteReactionResponse:
        await self._reactions.delete(request)
        return r.DeleteReactionResponse()

    async def ListReactions(self, request: r.ListReactionsRequest) -> r.ListReactionsResponse:
        reactions, token = await self._reactions.page(request)
        return r.ListReactionsResponse(reactions=reactions, next_page_token=token)

    async def CreateComment(self, request: c.CreateCommentRequest) -> c.CreateCommentResponse:
        comment = await self._comments.create(request.actor_id, request.comment)
        return c.CreateCommentResponse(comment=comment)

    async def UpdateComment(self, request: c.UpdateCommentRequest) -> c.UpdateCommentResponse:
        paths = masked_paths(request.update_mask, MUTABLE)
        comment = await self._comments.update(request.actor_id, request.comment, paths)
        return c.UpdateCommentResponse(comment=comment)

    async def GetComment(self, request: c.GetCommentRequest) -> c.GetCommentResponse:
        comment = await self._comments.get(request.viewer_id, request.comment_id)
        return c.GetCommentResponse(comment=comment)

    async def DeleteComment(self, request: c.DeleteCommentRequest) -> c.DeleteCommentResponse:
        await self._comments.delete(request.actor_id, request.comment_id)
        return c.DeleteCommentResponse()

    async def ListComments(self, request: c.ListCommentsRequest) -> c.ListCommentsResponse:
        items, token = await self._comments.page(request)
        return c.ListCommentsResponse(items=items, next_page_token=token)

    async def RemoveComment(self, request: c.RemoveCommentRequest) -> c.RemoveCommentResponse:
        await self._comments.moderate(AUDIT_ACTION_REMOVE, request)
        return c.RemoveCommentResponse()

    async def RestoreComment(self, request: c.RestoreCommentRequest) -> c.RestoreCommentResponse:
        await self._comments.moderate(AUDIT_ACTION_RESTORE, request)
        return c.RestoreCommentResponse()

    async def ImportReactions(self, rows: Rows[i.ReactionRow]) -> i.ImportReactionsResponse:
        return i.ImportReactionsResponse(report=await self._imports.reactions(rows))

    async def ImportComments(self, rows: Rows[c.Comment]) -> i.ImportCommentsResponse:
        return i.ImportCommentsResponse(report=await self._imports.comments(rows))

    def ExportInteractions(
        self, request: i.ExportInteractionsRequest
    ) -> AsyncGenerator[i.ExportInteractionsResponse, None]:
        return self._export.run(request.only_user_id)


class InteractionInternalServicer:
    def __init__(
        self, database: Database, log: LogServer[internal.ReadLogResponse], clock: Clock
    ) -> None:
        self.ReadLog = log.read
        self._database = database
        self._clock = clock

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
