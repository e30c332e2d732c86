"""Turns groups of acts into the rows of an inbox, for lists, counts and streams alike."""

from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple

from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.notification.v1.notification_pb2 import Notification
from circulo_core.api import paging
from circulo_core.runtime.clock import Clock, timestamp
from circulo_core.storage.database import Database
from notification_svc import checks, store
from notification_svc.groups import Group, GroupReader
from notification_svc.store import Act, Span
from notification_svc.tables import stamps

MOST_ACTORS_COUNTED = 1_000
# Counts and streams look at this many groups at a time, without their content.
ROUND_GROUPS = 200
# A stream that is behind sends a group once for each run of this many acts.
STREAM_ACTS = 1_000


class Arrivals(NamedTuple):
    """A run of acts that a stream is to send."""

    after: int
    high: int
    # One act for each group still to be sent, sorted if there are too many for one message.
    unsent: Sequence[Act] = ()
    has_more: bool = False


class Inbox:
    def __init__(
        self, database: Database, checker: checks.Checks, pages: paging.Pages, clock: Clock
    ) -> None:
        self._pages = pages
        self._database = database
        self._reader = partial(GroupReader, database, checker, clock)
        self._clock = clock

    async def last_position(self) -> int:
        return await self._database.read(stamps.last)

    async def page(self, request: Any) -> tuple[list[Notification], str, int]:
        """Returns the rows, the next page's token, and the position at which paging began."""
        high = await self.last_position()
        reader: GroupReader | None = None

        async def scan(cursor: Cursor, limit: int) -> paging.Scanned[Notification]:
            nonlocal reader, high
            high, before = cursor.high, cursor.position
            reader = reader or self._reader(high=high, is_whole=True)
            size = min(limit, checks.WHOLE_ROWS)
            while limit and before and not reader.is_budget_spent:
                groups, before = await self._next_groups(reader, request.viewer_id, before, size)
                groups = groups[:limit]
                for group, row in zip(groups, await self._rows(groups), strict=True):
                    yield Cursor(position=group.position, high=high), row
                limit -= len(groups)
                if not groups:
                    before = await self._skip_hidden(reader, request.viewer_id, before)
            # Once the budget is spent, padding with hidden rows ends the page but not the list.
            for _ in range(limit if before else 0):
                yield Cursor(position=before, high=high), None

        found, token = await self._pages.fill(
            request, (), scan, Cursor(position=high + 1, high=high)
        )
        return found, token, high

    async def count_unread(self, user_id: str) -> tuple[int, bool]:
        """Counts the rows with a visible unread act, and tells if the count was cut short."""
        mark = (await self._database.read(store.read_marks, [user_id])).get(user_id, 0)
        high = await self.last_position()
        reader, before = self._reader(high=high, newer_than=mark, is_whole=False), high + 1
        unread: set[store.GroupKey] = set()
        while before and not reader.is_budget_spent:
            groups, before = await self._scan(reader, user_id, before, ROUND_GROUPS)
            unread.update(group.found_by.group for group in groups if group.position > mark)
        return len(unread), bool(before)

    async def mark_read(self, user_id: str, position: int) -> None:
        await self._database.write(store.mark_read, user_id, position)

    async def arrivals(self, user_id: str, after: int) -> Arrivals:
        """Returns the user's next run of acts after a position, or everyone's without a user."""
        acts = await self._database.read(store.oldest, user_id, after, STREAM_ACTS)
        latest: dict[store.GroupKey, Act] = {}
        high = after
        for act in acts:
            if len(latest) == ROUND_GROUPS and act.group not in latest:
                break
            high = act.position
            if act.inbox_position:
                latest[act.group] = act
        unsent = list(latest.values())
        if len(unsent) > checks.WHOLE_ROWS:
            # These groups take several messages, which a resume token needs to be in order.
            groups = await self._reader(high=high, newer_than=after, is_whole=False).read(unsent)
            unsent = [group.shown[0] for group in _in_stream_order(groups, after)]
        has_more = len(acts) == STREAM_ACTS or bool(acts and acts[-1].position > high)
        return Arrivals(after, high, unsent, has_more)

    async def rows_to_send(
        self, arrivals: Arrivals, count: int
    ) -> tuple[list[Act], Iterator[Notification]]:
        """Reads `count` unsent groups. Returns the visible groups' newest acts and their rows,
        oldest first.
        """
        reader = self._reader(high=arrivals.high, newer_than=arrivals.after, is_whole=True)
        groups = _in_stream_order(await reader.read(arrivals.unsent[:count]), arrivals.after)
        return [group.shown[0] for group in groups], await self._rows(groups)

    async def _scan(
        self, reader: GroupReader, user_id: str, before: int, limit: int
    ) -> tuple[list[Group], int]:
        """Returns the groups of the next listed acts, and the position reached: 0 at the end."""
        acts = await self._database.read(
            store.listed, user_id, reader.high, reader.newer_than, before, limit
        )
        groups = await reader.read(acts, may_stop=True)
        if len(groups) < len({act.group for act in acts}):
            return groups, groups[-1].found_by.inbox_position
        return groups, acts[-1].inbox_position if len(acts) == limit else 0

    async def _next_groups(
        self, reader: GroupReader, user_id: str, before: int, limit: int
    ) -> tuple[list[Group], int]:
        """Works as `_scan`, but keeps only groups with a row in the scanned range, newest first."""
        groups, reached = await self._scan(reader, user_id, before, limit)
        groups = [group for group in groups if group.shown]
        # If a group's newest act is hidden, its row lies lower, where a later page must find it.
        if unlisted := [g.position for g in groups if g.shown[0].listed_until <= reader.high]:
            await self._database.write(store.keep_listed, unlisted, reader.high)
        passed = (group for group in groups if reached <= group.position < before)
        return sorted(passed, key=lambda group: -group.position), reached

    async def _skip_hidden(self, reader: GroupReader, user_id: str, before: int) -> int:
        """Returns the position just above the next row. Skipping content allows larger rounds."""
        groups: list[Group] = []
        reader.is_whole = False
        while before and not groups and not reader.is_budget_spent:
            groups, before = await self._next_groups(reader, user_id, before, ROUND_GROUPS)
        reader.is_whole = True
        return groups[0].position + 1 if groups else before

    async def _rows(self, groups: Sequence[Group]) -> Iterator[Notification]:
        """Returns the groups' rows. Each is built on demand, since it holds a copy of its post."""
        if not groups:
            return iter(())
        marks = await self._database.read(store.read_marks, {g.found_by.user_id for g in groups})

        def unchecked(group: Group) -> tuple[Span, Span]:
            """Returns the spans of read and of unread acts that are counted without a check."""
            key, below = group.found_by.group, group.unchecked_below
            mark = marks.get(group.found_by.user_id, 0)
            return Span(key, 0, min(mark + 1, below)), Span(key, mark, below)

        spans = [span for g in groups for span in unchecked(g) if span.after + 1 < span.before]
        counts = (
            await self._database.read(store.count_in, spans, MOST_ACTORS_COUNTED) if spans else {}
        )

        def row(group: Group) -> Notification:
            act, (post, comment, _) = group.shown[0], group.subject
            mark = marks.get(act.user_id, 0)
            read, unread = (counts.get(span, 0) for span in unchecked(group))
            new = unread + sum(each.inbox_position > mark for each in group.shown)
            return Notification(
                notification_id=blake2b(ascii(act.group).encode(), digest_size=12).hexdigest(),
                user_id=act.user_id,
                kind=act.kind,
                actors=group.actors,
                actor_count=min(len(group.shown) + read + unread, MOST_ACTORS_COUNTED),
                new_actor_count=min(new, MOST_ACTORS_COUNTED),
                post=post.post if post else None,
                comment=comment,
                community=group.community,
                reaction_kind=group.reaction_kind,
                is_unread=group.position > mark,
                create_time=timestamp(store.true_millis(act.millis, self._clock()) * 1000),
            )

        return map(row, groups)


def _in_stream_order(groups: Sequence[Group], after: int) -> list[Group]:
    """Returns the groups that have a visible act above `after`, oldest first."""
    news = (group for group in groups if group.position > after)
    return sorted(news, key=lambda group: group.shown[0].position)
