from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    func,
    literal_column,
    select,
    true,
    union_all,
)

from circulo.internal.notification.v1.notification_pb2 import NotificationEvent
from circulo.notification.v1 import notification_pb2 as pb
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.sources import is_community, source_id, user_source
from circulo_core.runtime.clock import DAY, true_micros
from circulo_core.sql import ID, INT64
from circulo_core.storage import bulk, sql
from circulo_core.storage.prepared import Prepared
from notification_svc.tables import IS_ABOUT_JOINING, acts, marks, stamps, tombstones

RETENTION = 90 * DAY
# Streams don't send an act again if it is repeated within this time.
_QUIET_MILLIS = DAY * 1000
_GROUPED = (pb.NOTIFICATION_KIND_REACTION, pb.NOTIFICATION_KIND_FOLLOW)
# When repeated, these kinds turn unread again. The others don't: liking a post twice is no news.
_TOLD_AGAIN = (
    pb.NOTIFICATION_KIND_REQUEST,
    pb.NOTIFICATION_KIND_APPROVAL,
    pb.NOTIFICATION_KIND_INVITATION,
)

GroupKey = tuple[Any, ...]


class Act(NamedTuple):
    user_id: str
    ref: str
    kind: pb.NotificationKind.ValueType
    actor_id: str
    position: int
    millis: int
    inbox_position: int
    listed_until: int

    @property
    def is_grouped(self) -> bool:
        return self.kind in _GROUPED

    @property
    def group(self) -> GroupKey:
        """Returns the key that all acts of one notification share."""
        return self[:3] if self.is_grouped else self[:4]


class Span(NamedTuple):
    """A group's standing acts in a range. For these acts, `position` equals `inbox_position`."""

    group: GroupKey
    after: int
    before: int


def _is_between(position: ColumnElement[int], after: Any, before: Any) -> ColumnElement[bool]:
    return and_(position > after, position < before)


def _listed(is_listed: ColumnElement[bool], position: ColumnElement[int]) -> Select[Any]:
    is_in_range = _is_between(position, bindparam("after"), bindparam("before"))
    found = select(acts).where(_is_own, is_listed, is_in_range)
    return select(found.order_by(position.desc()).limit(_limit).subquery())


_limit = bindparam("limit", type_=INT64)
_is_own = acts.c.user_id == bindparam("user_id")
_FOR_EVER = literal_column(str(ABOVE_ALL), INT64)
_LISTED = Prepared(
    union_all(
        _listed(acts.c.listed_until == _FOR_EVER, acts.c.inbox_position),
        # The `+ 0` keeps the planner from scanning all acts in order, only to find these few.
        _listed(
            _is_between(acts.c.listed_until, bindparam("high"), _FOR_EVER),
            acts.c.inbox_position + 0,
        ),
    )
)
_oldest = select(acts).where(acts.c.position > bindparam("after")).order_by(acts.c.position)
_OLDEST = Prepared(_oldest.limit(_limit))
_OLDEST_OWN = Prepared(_oldest.where(_is_own).limit(_limit))
_spans = sql.rows(
    "spans",
    number=INT64,
    user_id=ID,
    ref=ID,
    kind=acts.c.kind.type,
    low=INT64,
    high=INT64,
)
_in_span = (
    select(acts.c.inbox_position.label("value"))
    .where(*(acts.c[name] == _spans.c[name] for name in ("user_id", "ref", "kind")))
    .where(_is_between(acts.c.inbox_position, _spans.c.low, _spans.c.high))
    .order_by(acts.c.inbox_position.desc())
    .limit(_limit)
    .correlate(_spans)
)
_positions = sql.lateral(_in_span)
_POSITIONS_IN_SPANS = Prepared(
    select(_spans.c.number, _positions.c.value).join_from(_spans, _positions, true())
)
_COUNTS_IN_SPANS = Prepared(
    select(_spans.c.number, select(func.count()).select_from(_in_span.subquery()).scalar_subquery())
)
_is_at_positions = sql.one_of(acts.c.position, "positions")
_BY_POSITION = Prepared(select(acts).where(_is_at_positions))
_BY_KEY = Prepared(sql.with_keys(acts, "user_id", "ref", "kind", "actor_id"))
_SET_LISTED = acts.update().where(_is_at_positions).values(listed_until=bindparam("until"))
_KEEP_LISTED = _SET_LISTED.where(acts.c.listed_until < bindparam("until"))
_MARKS = Prepared(select(marks).where(sql.one_of(marks.c.user_id, "ids")))
_put = bulk.upsert(acts, replacing=Act._fields[4:])
_delete = bulk.delete(acts)
_raise_mark = bulk.upsert(marks, replacing=["position"], if_higher="position")


def expired_millis(now: float) -> int:
    """Returns the time up to which acts have expired. Positions can't tell an act's age, because
    they stay ahead for long after a clock has jumped.
    """
    return int((now - RETENTION) * 1000)


def add(connection: Connection, now: float, events: Sequence[NotificationEvent]) -> None:
    """Stores the events as acts. An event replayed after a log was replaced announces nothing."""

    def names(event: NotificationEvent) -> tuple[str, ...]:
        return user_source(event.user_id), user_source(event.actor_id), event.ref

    erased = tombstones.among(connection, {name for event in events for name in names(event)})
    positions = stamps.take(connection, now, len(events))
    # Only an act's last event counts, so an act that is undone in the same batch is never stored.
    latest = {
        (event.user_id, event.ref, event.kind, event.actor_id): (event, position)
        for event, position in zip(events, positions, strict=True)
        if erased.isdisjoint(names(event))
    }
    stored = {act[:4]: act for act in _acts(_BY_KEY(connection, keys=list(latest)))}
    read_to = read_marks(connection, {act.user_id for act in stored.values()})
    changed = []
    for key, (event, position) in latest.items():
        old = stored.get(key)
        listed_until = 0 if event.kind in _GROUPED else ABOVE_ALL
        new = Act(*key, position, true_millis(event.millis, now), position, listed_until)
        if event.is_undone:
            changed += [old._replace(inbox_position=0)] if old else []
        elif old and old.millis > expired_millis(now):
            changed.append(_repeated(old, new, event, read_to.get(old.user_id, 0), now))
        else:
            changed.append(new)
    with _keeping_newest_listed(connection, changed, replaced_at=positions.start):
        _put(connection, changed)


def true_millis(millis: int, now: float) -> int:
    return true_micros(millis * 1000, now) // 1000


def listed(
    connection: Connection, user_id: str, high: int, after: int, before: int, limit: int
) -> list[Act]:
    """Returns the acts listed for a walk begun at `high`, newest first: about one per group."""
    rows = _LISTED(connection, user_id=user_id, high=high, after=after, before=before, limit=limit)
    return _newest_first(rows)[:limit]


def keep_listed(connection: Connection, positions: Sequence[int], high: int) -> None:
    """Lists acts for the walk that began at `high`, and for a day more, to spare later writes."""
    connection.execute(_KEEP_LISTED, {"positions": positions, "until": high + DAY * 10**6})


def oldest(connection: Connection, user_id: str, after: int, limit: int) -> list[Act]:
    """Returns the user's next acts, undone acts included, or everyone's if `user_id` is empty."""
    query = _OLDEST_OWN if user_id else _OLDEST
    return _acts(query(connection, user_id=user_id, after=after, limit=limit))


def newest_in(
    connection: Connection, spans: Sequence[Span], limit: int, whole_up_to: int
) -> dict[GroupKey, list[Act]]:
    """Returns each span's newest `limit` acts, or all if at most `whole_up_to`, newest first."""
    of_spans = defaultdict[int, list[int]](list)
    depth = max(limit, whole_up_to + 1)
    for number, position in _POSITIONS_IN_SPANS(connection, spans=_numbered(spans), limit=depth):
        of_spans[number].append(position)
    wanted = []
    for positions in of_spans.values():
        wanted += positions if len(positions) <= whole_up_to else sorted(positions)[-limit:]
    found = defaultdict[GroupKey, list[Act]](list)
    for act in _newest_first(_BY_POSITION(connection, positions=wanted)):
        found[act.group].append(act)
    return found


def count_in(connection: Connection, spans: Sequence[Span], limit: int) -> dict[Span, int]:
    rows = _COUNTS_IN_SPANS(connection, spans=_numbered(spans), limit=limit) if spans else ()
    return {spans[number]: count for number, count in rows}


def read_marks(connection: Connection, user_ids: Collection[str]) -> dict[str, int]:
    rows = _MARKS(connection, ids=list(user_ids)) if user_ids else ()
    return {row.user_id: row.position for row in rows}


def is_deleted(connection: Connection, user_id: str) -> bool:
    return bool(tombstones.among(connection, [user_source(user_id)]))


def mark_read(connection: Connection, user_id: str, position: int) -> None:
    if not is_deleted(connection, user_id):
        _raise_mark(connection, [(user_id, min(position, stamps.last(connection)))])


def trim(connection: Connection, now: float, limit: int) -> int:
    return _delete_some(connection, acts.c.millis <= expired_millis(now), limit)


def erase(connection: Connection, source: str, limit: int) -> int:
    if is_community(source):
        return _delete_some(connection, (acts.c.ref == source) & IS_ABOUT_JOINING, limit)
    user_id = source_id(source)
    connection.execute(marks.delete().where(marks.c.user_id == user_id))
    erased = _delete_some(connection, acts.c.user_id == user_id, limit)
    return erased + _delete_some(connection, acts.c.actor_id == user_id, limit - erased)


def _repeated(old: Act, new: Act, event: NotificationEvent, read_to: int, now: float) -> Act:
    """Returns the row to store for an act that is done again, or whose event is replayed."""
    restored = old._replace(inbox_position=old.inbox_position or old.position)
    is_read = restored.inbox_position <= read_to
    # A future time came from a wrong clock, and neither starts nor ends `_QUIET_MILLIS`.
    if new.millis != event.millis or (is_read and old.kind not in _TOLD_AGAIN):
        return restored
    if new.millis >= old.millis + _QUIET_MILLIS or true_millis(old.millis, now) != old.millis:
        return new
    if old.kind in _TOLD_AGAIN and new.millis > old.millis:
        return new._replace(position=old.position)
    return restored


@contextmanager
def _keeping_newest_listed(
    connection: Connection, changing: Iterable[Act], replaced_at: int
) -> Iterator[None]:
    """Wraps a change of some acts, and then lists each group's newest standing act."""
    groups = {act.group for act in changing if act.is_grouped}
    old = _newest_positions(connection, groups)
    yield
    new = _newest_positions(connection, groups)
    for positions, until in ((old - new, replaced_at), (new - old, ABOVE_ALL)):
        if positions:
            connection.execute(_SET_LISTED, {"positions": list(positions), "until": until})


def _delete_some(connection: Connection, condition: ColumnElement[bool], limit: int) -> int:
    found = _acts(connection.execute(select(acts).where(condition).limit(limit)))
    newest = [act for act in found if act.listed_until == ABOVE_ALL]
    with _keeping_newest_listed(connection, newest, replaced_at=0):
        _delete(connection, [act[:4] for act in found])
    return len(found)


def _newest_positions(connection: Connection, groups: Collection[GroupKey]) -> set[int]:
    spans = _numbered([Span(group, 0, ABOVE_ALL) for group in groups])
    rows = _POSITIONS_IN_SPANS(connection, spans=spans, limit=1) if spans else ()
    return {position for _, position in rows}


def _numbered(spans: Sequence[Span]) -> list[tuple[Any, ...]]:
    return [(number, *span.group, span.after, span.before) for number, span in enumerate(spans)]


def _newest_first(rows: Iterable[Any]) -> list[Act]:
    return sorted(_acts(rows), key=lambda act: -act.inbox_position)


def _acts(rows: Iterable[Any]) -> list[Act]:
    return [Act(*row) for row in rows]
