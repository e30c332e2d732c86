"""Turns acts into the rows of an inbox. Lists and streams both get theirs here."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.notification.v1.notification_pb2 import Notification
from circulo_core import paging
from circulo_core.clock import Clock, timestamp
from circulo_core.database import Database
from circulo_core.keys import ABOVE_ALL
from circulo_core.sources import is_community, user_source
from circulo_core.visibility import shown_community, shown_user
from notification_svc import store
from notification_svc.checks import Checks, Shown
from notification_svc.store import Act, Group
from notification_svc.tables import stamps

ROUND_ACTS = 1_000
_ACTORS_SHOWN = 3


class Rows:
    """Inboxes as they stood at one position. A row belongs to its group's newest act that shows."""

    def __init__(self, database: Database, checks: Checks, after: int, high: int) -> None:
        self._database = database
        self._checks = checks
        self._after = after
        self._high = high
        self._seen: set[Group] = set()
        self._rows: dict[int, Notification] = {}

    async def of(self, acts: Sequence[Act]) -> list[Notification | None]:
        if new := [act for act in acts if act.group not in self._seen]:
            self._seen.update(act.group for act in new)
            await self._add(new)
        return [self._rows.get(act.position) for act in acts]

    async def _add(self, acts: Sequence[Act]) -> None:
        groups = {act.group for act in acts if act.is_grouped}
        others = await self._database.read(store.in_groups, groups)
        marks = await self._database.read(store.read_marks, {act.user_id for act in acts})
        wanted = {*acts, *(act for act in others if self._after < act.position <= self._high)}
        members = defaultdict[Group, list[Shown]](list)
        for shown in await self._checks.shown(wanted):
            members[shown.standing.act.group].append(shown)
        for group in members.values():
            act = group[0].standing.act
            self._rows[act.position] = _row(group, act.position > marks.get(act.user_id, 0))


class Inbox:
    def __init__(
        self, database: Database, checks: Checks, pages: paging.Pages, clock: Clock
    ) -> None:
        self._pages = pages
        self._database = database
        self._checks = checks
        self._clock = clock

    async def head(self) -> int:
        return await self._database.read(stamps.last)

    async def page(self, request: Any) -> tuple[list[Notification], str, int]:
        """The rows, the next page's token, and the position at which the walk began."""
        expired, high = store.expired_position(self._clock()), await self.head()
        rows: Rows | None = None

        async def scan(cursor: Cursor, limit: int) -> paging.Scanned[Notification]:
            nonlocal rows, high
            high = cursor.high
            rows = rows or Rows(self._database, self._checks, expired, high)
            acts = await self._database.read(
                store.newest, request.viewer_id, expired, cursor.position, limit
            )
            for act, row in zip(acts, await rows.of(acts), strict=True):
                yield Cursor(position=act.position, high=high), row

        found, token = await self._pages.fill(
            request, (), scan, Cursor(position=high + 1, high=high)
        )
        return found, token, high

    async def later(
        self, user_id: str, position: int, most_rows: int
    ) -> tuple[list[tuple[int, Notification | None]], bool]:
        """The next acts' positions, each with the row that it heads; and whether more follow."""
        expired = store.expired_position(self._clock())
        found = await self._database.read(store.oldest, user_id, max(position, expired), ROUND_ACTS)
        groups: set[Group] = set()
        acts = []
        for act in found:
            groups.add(act.group)
            if len(groups) > most_rows:
                break
            acts.append(act)
        if not acts:
            return [], False
        rows = await Rows(self._database, self._checks, expired, acts[-1].position).of(acts)
        has_more = len(acts) < len(found) or len(found) == ROUND_ACTS
        return [(act.position, row) for act, row in zip(acts, rows, strict=True)], has_more

    async def count_unread(self, user_id: str) -> tuple[int, bool]:
        """A row is unread if any act that shows in it is. Also tells if the count was cut short."""
        mark = (await self._database.read(store.read_marks, [user_id])).get(user_id, 0)
        after, before = max(mark, store.expired_position(self._clock())), ABOVE_ALL
        unread: set[Group] = set()
        checked = 0
        while checked < paging.SCAN_BUDGET:
            acts = await self._database.read(store.newest, user_id, after, before, ROUND_ACTS)
            # One act of a group nearly always settles it.
            firsts = set({act.group: act for act in acts}.values())
            for some in (firsts, set(acts) - firsts):
                unsettled = [act for act in some if act.group not in unread]
                unread.update(s.standing.act.group for s in await self._checks.shown(unsettled))
                checked += len(unsettled)
            if len(acts) < ROUND_ACTS:
                return len(unread), False
            before = acts[-1].position
        return len(unread), True

    async def mark_read(self, user_id: str, position: int) -> None:
        await self._database.write(store.mark_read, user_id, position)


def _row(group: Sequence[Shown], is_unread: bool) -> Notification:
    standing, viewer, profiles = group[0].standing, group[0].viewer, group[0].profiles
    act = standing.act
    actors = (user_source(each.standing.act.actor_id) for each in group[:_ACTORS_SHOWN])
    return Notification(
        notification_id=blake2b(ascii(act.group).encode(), digest_size=12).hexdigest(),
        user_id=act.user_id,
        kind=act.kind,
        actors=[user for actor in actors if (user := shown_user(viewer, actor, profiles))],
        actor_count=len(group),
        post=standing.post.post if standing.post else None,
        comment=standing.comment,
        community=shown_community(viewer, act.ref, profiles) if is_community(act.ref) else None,
        reaction_kind=standing.reaction_kind,
        is_unread=is_unread,
        create_time=timestamp(act.millis * 1000),
    )
