from circulo.internal.interaction.v1 import interaction_pb2 as internal
from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo_core.domain.engagement import negative_kinds
from circulo_core.events.log import LogServer
from circulo_core.storage.database import Database
from interaction_svc import store
from interaction_svc.comments import Comments
from interaction_svc.exports import InteractionExport
from interaction_svc.imports import InteractionImport
from interaction_svc.reactions import Reactions
from interaction_svc.store import activity, tallies


class InteractionServicer:
    """Serves InteractionService and InteractionImportService."""

    def __init__(
        self,
        reactions: Reactions,
        comments: Comments,
        imports: InteractionImport,
        export: InteractionExport,
        log: LogServer[internal.ReadLogResponse],
    ) -> None:
        self.SetReaction = reactions.set
        self.DeleteReaction = reactions.delete
        self.ListReactions = reactions.page

        self.CreateComment = comments.create
        self.UpdateComment = comments.update
        self.GetComment = comments.get
        self.DeleteComment = comments.delete
        self.ListComments = comments.page
        self.RemoveComment = comments.remove
        self.RestoreComment = comments.restore

        self.ImportReactions = log.import_rpc(imports.reactions)
        self.ImportComments = log.import_rpc(imports.comments)
        self.ExportInteractions = export.run


class InteractionInternalServicer:
    def __init__(
        self,
        database: Database,
        log: LogServer[internal.ReadLogResponse],
        export: InteractionExport,
        negative_reactions: str,
    ) -> None:
        self.LoadResources = export.resources
        self._negative_reactions = negative_reactions
        self._negative_kinds = negative_kinds(negative_reactions)
        self._log = log
        self._database = database

    async def ReadLog(self, request: ReadLogRequest) -> internal.ReadLogResponse:
        response = await self._log.read(request)
        response.negative_reactions = self._negative_reactions
        return response

    async def GetTallies(self, request: internal.GetTalliesRequest) -> internal.GetTalliesResponse:
        results = await self._database.read(tallies.read, request.queries, self._negative_kinds)
        return internal.GetTalliesResponse(results=results)

    async def GetActivity(
        self, request: internal.GetActivityRequest
    ) -> internal.GetActivityResponse:
        found = await self._database.read(activity.read, request.user_ids, self._negative_kinds)
        return internal.GetActivityResponse(activities=found)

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
