"""Streams notifications. One poll serves a whole process, and wakes only the streams concerned."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from circulo.notification.v1.notification_pb2 import Notification
from circulo_core.api import limits
from circulo_core.domain.sources import is_user, source_id
from circulo_core.errors import NotFound
from circulo_core.events.watchers import Watch, Watchers
from circulo_core.runtime.pacing import Pacer, slices
from circulo_core.storage.database import Database
from notification_svc import checks, store
from notification_svc.inbox import Arrivals, Inbox
from notification_svc.tables import tombstones

EVERYONE = ""
_POLL_ROWS = 2_000
# Enough for a message's resume token and the framing of its rows.
_ENVELOPE_BYTES = 500


class Live:
    def __init__(self, database: Database, inbox: Inbox) -> None:
        self._database = database
        self._inbox = inbox
        self._watchers = Watchers()
        self._position: int | None = None
        self._tombstone_position = 0

    async def poll(self) -> bool:
        """Wakes the streams of users who have new acts, or who have been deleted."""
        if self._position is None or not self._watchers:
            self._tombstone_position = await self._database.read(tombstones.last_position)
            self._position = await self._inbox.last_position()
            # A stream that began during these reads may be behind the positions that they gave.
            self._watchers.wake_all()
            return False
        acts = await self._database.read(store.oldest, EVERYONE, self._position, _POLL_ROWS)
        if acts:
            self._position = acts[-1].position
            self._watchers.wake({EVERYONE, *(act.user_id for act in acts)})
        deleted = await self._database.read(tombstones.after, self._tombstone_position, _POLL_ROWS)
        if deleted:
            self._tombstone_position = max(deleted)
            self._watchers.wake(source_id(name) for name in deleted.values() if is_user(name))
        return _POLL_ROWS in (len(acts), len(deleted))

    @asynccontextmanager
    async def stream(self, user_id: str, start: int | None) -> AsyncIterator["Stream"]:
        with self._watchers.watching(user_id) as watch:
            position = await self._inbox.last_position() if start is None else start
            yield Stream(self._database, self._inbox, self._watchers, watch, user_id, position)


class Stream:
    """One client's stream. It holds only ids between messages, and checks rows as it sends them."""

    def __init__(
        self,
        database: Database,
        inbox: Inbox,
        watchers: Watchers,
        watch: Watch,
        user_id: str,
        position: int,
    ) -> None:
        self._database = database
        self._inbox = inbox
        self._watchers = watchers
        self._watch = watch
        self._user_id = user_id
        # The position from which to resume, after the rows returned so far.
        self.position = position
        self._arrivals = Arrivals(position, position, has_more=True)
        self._rows_to_load = checks.WHOLE_ROWS
        self._pacer = Pacer()

    async def next_rows(self) -> list[Notification]:
        """Waits until there is something to send, and returns one message's rows."""
        while True:
            if self._arrivals.unsent or self._arrivals.has_more:
                await self._pacer.rest()
            else:
                await self._watch.wait()
            async with self._watchers.turn(self._user_id):
                if not self._arrivals.unsent:
                    await self._read_arrivals()
                if self._arrivals.unsent and (rows := await self._build()):
                    return rows

    async def _read_arrivals(self) -> None:
        is_deleted = await self._database.read(store.is_deleted, self._user_id)
        if is_deleted:
            raise NotFound("viewer", self._user_id)
        self._arrivals = await self._inbox.arrivals(self._user_id, self._arrivals.high)
        self._rows_to_load = checks.WHOLE_ROWS

    async def _build(self) -> list[Notification]:
        acts, rows = await self._inbox.rows_to_send(self._arrivals, self._rows_to_load)
        room = limits.MESSAGE_BYTES - _ENVELOPE_BYTES
        sent = next(slices(rows, Notification.ByteSize, room), [])
        unsent = [*acts[len(sent) :], *self._arrivals.unsent[self._rows_to_load :]]
        self._arrivals = self._arrivals._replace(unsent=unsent)
        if sent:
            # A row can have moved since the run was sorted, so resume below every unsent act.
            reached = min([acts[len(sent) - 1].position, *(act.position - 1 for act in unsent)])
            self.position = max(self.position, reached)
            # Rows that don't fit must be loaded again, so load only twice as many as last fitted.
            self._rows_to_load = min(2 * len(sent), checks.WHOLE_ROWS)
        return sent
