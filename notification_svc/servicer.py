from collections.abc import AsyncGenerator, Sequence
from typing import TypeVar

from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.notification.v1 import notification_pb2 as pb
from circulo_core.api.page_tokens import Tokens
from circulo_core.clients.graph_facts import GraphFacts
from notification_svc.inbox import Inbox
from notification_svc.live import EVERYONE, Live

R = TypeVar("R", pb.WatchNotificationsResponse, pb.WatchAllNotificationsResponse)


class NotificationServicer:
    def __init__(self, inbox: Inbox, live: Live, facts: GraphFacts) -> None:
        self._inbox = inbox
        self._live = live
        self._facts = facts

    async def ListNotifications(
        self, request: pb.ListNotificationsRequest
    ) -> pb.ListNotificationsResponse:
        await self._facts.about(request.viewer_id, ())
        rows, token, began = await self._inbox.page(request)
        return pb.ListNotificationsResponse(
            notifications=rows,
            next_page_token=token,
            read_token=_inbox_tokens(request.viewer_id, "read_token").write(Cursor(position=began)),
        )

    async def GetUnreadCount(self, request: pb.GetUnreadCountRequest) -> pb.GetUnreadCountResponse:
        await self._facts.about(request.viewer_id, ())
        count, is_cut_short = await self._inbox.count_unread(request.viewer_id)
        return pb.GetUnreadCountResponse(count=count, is_lower_bound=is_cut_short)

    async def MarkRead(self, request: pb.MarkReadRequest) -> pb.MarkReadResponse:
        cursor = _inbox_tokens(request.actor_id, "read_token").read(request.read_token)
        await self._facts.about(request.actor_id, (), called="actor")
        await self._inbox.mark_read(request.actor_id, cursor.position)
        return pb.MarkReadResponse()

    def WatchNotifications(
        self, request: pb.WatchNotificationsRequest
    ) -> AsyncGenerator[pb.WatchNotificationsResponse, None]:
        return self._watch(request.viewer_id, request.resume_token, pb.WatchNotificationsResponse)

    def WatchAllNotifications(
        self, request: pb.WatchAllNotificationsRequest
    ) -> AsyncGenerator[pb.WatchAllNotificationsResponse, None]:
        return self._watch(EVERYONE, request.resume_token, pb.WatchAllNotificationsResponse)

    async def _watch(self, user_id: str, token: str, response: type[R]) -> AsyncGenerator[R, None]:
        tokens = _inbox_tokens(user_id, "resume_token")
        start = tokens.read(token).position if token else None
        if user_id:
            await self._facts.about(user_id, ())

        def message(rows: Sequence[pb.Notification], position: int) -> R:
            resume_token = tokens.write(Cursor(position=position))
            return response(notifications=rows, resume_token=resume_token)

        # No variable holds a message, so that a waiting stream keeps none in memory.
        async with self._live.stream(user_id, start) as stream:
            yield message([], stream.position)
            while True:
                yield message(await stream.next_rows(), stream.position)


def _inbox_tokens(user_id: str, field: str) -> Tokens[Cursor]:
    return Tokens(Cursor, "inbox", user_id, field=field)
