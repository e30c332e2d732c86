from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    bindparam,
    func,
    literal,
    literal_column,
    select,
    true,
    tuple_,
    union_all,
)

from circulo.graph.v1.community_pb2 import ROLE_MODERATOR, ROLE_OWNER
from circulo.internal.graph.v1.graph_pb2 import EdgeCursor, Tombstone, Viewer
from circulo_core.domain.sources import community_source, is_community, source_id, user_source
from circulo_core.sql import ID, INT64
from circulo_core.storage import bulk, sql
from circulo_core.storage.prepared import Prepared, Query, together
from graph_svc.tables import (
    communities,
    edges,
    erasure_progress,
    page_key,
    stamps,
    tombstones,
    users,
)

# Kinds of edge. A membership leads to a community, the others to a user.
FOLLOW, BLOCK, MUTE, MEMBER = 1, 2, 3, 4
# States. All but ENDED have the numbers of FollowState and MembershipState.
ENDED, ACTIVE, PENDING, BANNED, INVITED = 0, 1, 2, 3, 4

Node = Row[*tuple[Any, ...]]
EdgeKey = tuple[str, int, str]


class Edge(NamedTuple):
    from_id: str
    kind: int
    to_id: str
    state: int = ENDED
    # A `Role` for an active member, else 0.
    role: int = 0
    since: int = 0

    @property
    def key(self) -> EdgeKey:
        return self[:3]


class Side(NamedTuple):
    """The edges of one kind and state that leave a user, or arrive at a user or community."""

    id: str
    kind: int
    state: int
    incoming: bool
    # If set, only the members of exactly this role.
    role: int = 0

    def other_id(self, edge: Edge) -> str:
        return edge.from_id if self.incoming else edge.to_id


_NODES = {t: Prepared(select(t).where(sql.one_of(t.c.id, "ids"))) for t in (users, communities)}
_CONTENT = ("display_name", "description", "avatar_url", "custom", "service_custom")
_BARE_NODES = {
    t: Prepared(
        select(*(c for c in t.c if c.name not in _CONTENT)).where(sql.one_of(t.c.id, "ids"))
    )
    for t in (users, communities)
}
_ADD_TO_COUNTERS = {
    users: bulk.add_to(users, "follower_count", "following_count", "subscriptions"),
    communities: bulk.add_to(communities, "member_count"),
}
_FILLED_IN = ("fingerprint", "display_name", "avatar_url", "is_private", "custom", "service_custom")
_FILL_IN_USERS = bulk.fill_in(users, *_FILLED_IN)
_IS_DELETED = select(users.c.id, users.c.is_deleted).where(sql.one_of(users.c.id, "ids"))
_BLOCKS = union_all(
    *(
        select(*edges.c[own, other]).where(
            sql.one_of(edges.c[own], "ids"), edges.c.kind == BLOCK, edges.c.state == ACTIVE
        )
        for own, other in (("from_id", "to_id"), ("to_id", "from_id"))
    )
).limit(bindparam("limit"))

_EDGES = Prepared(sql.with_keys(edges, "from_id", "kind", "to_id"))
_TOMBSTONES_AFTER = Prepared(
    select(*tombstones.c["source", "position"])
    .where(tombstones.c.position > bindparam("after"))
    .order_by(tombstones.c.position)
    .limit(1_000)
)
_ERASURE_POSITIONS = Prepared(select(erasure_progress))
_put_erasure_position = bulk.upsert(erasure_progress, replacing=["position"])
_WAITING_TO_UNLINK = Prepared(
    select(tombstones.c.source).where(~tombstones.c.is_unlinked).limit(50)
)
put_edges = bulk.upsert(edges, replacing=("state", "role", "since"))
delete_edges = bulk.delete(edges)


def _related(
    kind: int, state: int = ACTIVE, incoming: bool = False, lowest_role: int = 0
) -> ColumnElement[list[str]]:
    own, other = edges.c["to_id", "from_id"] if incoming else edges.c["from_id", "to_id"]
    prefix = community_source("") if kind == MEMBER else user_source("")
    return sql.list_of(
        select((literal(prefix) + other).label("value"))
        .where(own == users.c.id, edges.c.kind == kind, edges.c.state == state)
        .where(edges.c.role >= lowest_role if lowest_role else true())
        .limit(bindparam("limit"))
        .correlate(users)
    )


# One statement, so that a viewer's subscription counter and sources are read at the same instant.
_RELATIONS = Prepared(
    select(
        users.c.id,
        users.c.subscriptions,
        users.c.is_suspended,
        _related(FOLLOW),
        _related(MEMBER),
        _related(BLOCK),
        _related(BLOCK, incoming=True),
        _related(MUTE),
        _related(MEMBER, BANNED),
        _related(MEMBER, lowest_role=ROLE_MODERATOR),
        _related(MEMBER, INVITED),
    ).where(sql.one_of(users.c.id, "ids"), ~users.c.is_deleted)
)


_audienced = sql.rows("sides", id=ID, kind=INT64)
_AUDIENCES = Prepared(
    select(
        _audienced,
        sql.list_of(
            select(edges.c.from_id.label("value"))
            .where(edges.c.to_id == _audienced.c.id, edges.c.kind == _audienced.c.kind)
            .where(edges.c.state == ACTIVE)
            .correlate(_audienced)
        ),
    )
)


def nodes(
    connection: Connection, table: Table, ids: Collection[str], without_content: bool = False
) -> dict[str, Node]:
    """Returns users or communities by id, including the deleted."""
    (rows,) = together(connection, nodes_query(table, ids, without_content))
    return {row.id: row for row in rows}


def nodes_query(table: Table, ids: Collection[str], without_content: bool) -> Query | None:
    statement = (_BARE_NODES if without_content else _NODES)[table]
    return (statement, {"ids": list(ids)}) if ids else None


def insert_nodes(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def fill_in_users(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    _FILL_IN_USERS(connection, [tuple(row[name] for name in ("id", *_FILLED_IN)) for row in rows])


def update_node(connection: Connection, table: Table, id_: str, values: Mapping[str, Any]) -> None:
    connection.execute(table.update().where(table.c.id == id_), values)


def add_to_counters(connection: Connection, table: Table, amounts: Mapping[str, list[int]]) -> None:
    _ADD_TO_COUNTERS[table](connection, [(id_, *amount) for id_, amount in amounts.items()])


def which_users_are_deleted(connection: Connection, ids: Collection[str]) -> dict[str, bool]:
    """Returns whether each user is deleted, by id. Unknown users are left out."""
    return dict(connection.execute(_IS_DELETED, {"ids": list(ids)}).all())


def blocks(connection: Connection, user_ids: Collection[str], limit: int) -> list[tuple[str, str]]:
    """Returns up to `limit` pairs of a given user and someone in a block with them, either way."""
    found = connection.execute(_BLOCKS, {"ids": list(user_ids), "limit": limit})
    return [(own, other) for own, other in found]


def get_edges(connection: Connection, keys: Collection[EdgeKey]) -> dict[EdgeKey, Edge]:
    return edges_by_key(*together(connection, edges_query(keys)))


def edges_query(keys: Collection[EdgeKey]) -> Query | None:
    return (_EDGES, {"keys": list(keys)}) if keys else None


def edges_by_key(rows: Sequence[Any]) -> dict[EdgeKey, Edge]:
    return {edge[:3]: edge for edge in map(Edge._make, rows)}


def viewers(connection: Connection, user_ids: Collection[str], limit: int) -> dict[str, Viewer]:
    """Returns existing users with their relations, or `is_over_limit` if a kind reaches `limit`."""
    found = {}
    rows = _RELATIONS(connection, ids=list(user_ids), limit=limit)
    for id_, subscriptions, is_suspended, *lists in rows:
        follows, memberships, blocking, blocked_by, mutes, bans, moderates, invitations = lists
        viewer = Viewer(exists=True, subscriptions=subscriptions, is_suspended=is_suspended)
        if any(len(names) == limit for names in lists):
            viewer.is_over_limit = True
        else:
            viewer.sources.extend(follows + memberships)
            viewer.blocks.extend(blocking + blocked_by)
            viewer.mutes.extend(mutes)
            viewer.bans.extend(bans)
            viewer.moderates.extend(moderates)
            viewer.invitations.extend(invitations)
        found[id_] = viewer
    return found


def audiences(connection: Connection, sides: Sequence[Side]) -> dict[tuple[str, int], list[str]]:
    """Returns all active followers or members of each side, by the side's id and kind."""
    found = _AUDIENCES(connection, sides=[side[:2] for side in sides]) if sides else ()
    return {(id_, kind): user_ids for id_, kind, user_ids in found}


def edges_of(
    connection: Connection, side: Side, after: EdgeCursor | None, limit: int
) -> list[Edge]:
    return [Edge(*row) for row in connection.execute(_newest_first(side, after, limit))]


def ownerships(connection: Connection, user_id: str, limit: int) -> list[Edge]:
    query = select(edges).filter_by(from_id=user_id, kind=MEMBER, role=ROLE_OWNER)
    return [Edge(*row) for row in connection.execute(query.limit(limit))]


def staff(connection: Connection, community_id: str, limit: int) -> list[str]:
    """Returns the ids of owners, then moderators, with the longest-standing first in each role."""
    query = select(edges.c.from_id).where(
        edges.c.to_id == community_id, edges.c.role > literal_column("1")
    )
    return list(connection.scalars(query.order_by(edges.c.role.desc(), edges.c.since).limit(limit)))


def named_after(connection: Connection, table: Table, id_: str, limit: int) -> Sequence[Node]:
    query = select(table).where(table.c.id > id_, table.c.display_name.is_not(None))
    return connection.execute(query.order_by(table.c.id).limit(limit)).all()


def nodes_after(connection: Connection, table: Table, id_: str, limit: int) -> Sequence[Node]:
    query = select(table).where(table.c.id > id_).order_by(table.c.id)
    return connection.execute(query.limit(limit)).all()


def edges_after(connection: Connection, key: EdgeKey, limit: int) -> list[Edge]:
    primary = edges.primary_key.columns
    query = select(edges).where(tuple_(*primary) > key).order_by(*primary)
    return [Edge(*row) for row in connection.execute(query.limit(limit))]


def sizes_after(
    connection: Connection, table: Table, id_: str, limit: int
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Returns the next ids with their audience sizes, and each user's number of sources."""
    joined = select(func.count()).where(
        edges.c.from_id == users.c.id, edges.c.kind == MEMBER, edges.c.state == ACTIVE
    )
    of_user = users.c.follower_count, users.c.following_count + joined.scalar_subquery()
    query = select(table.c.id, *(of_user if table is users else [communities.c.member_count]))
    query = query.where(table.c.id > id_, ~table.c.is_deleted).order_by(table.c.id)
    return connection.execute(query.limit(limit)).all()


def senior_member(
    connection: Connection, community_id: str, role: int, besides: str
) -> Edge | None:
    """Returns the longest-standing member of exactly this role who isn't deleted or suspended."""
    query = (
        select(edges)
        .join(users, users.c.id == edges.c.from_id)
        .where(edges.c.to_id == community_id, _has_role(role), edges.c.from_id != besides)
        .where(~users.c.is_deleted, ~users.c.is_suspended)
        .order_by(edges.c.since, edges.c.from_id)
        .limit(1)
    )
    row = connection.execute(query).first()
    return Edge(*row) if row else None


def add_tombstone(connection: Connection, source: str, now: float) -> None:
    (position,) = stamps.take(connection, now)
    row = {"source": source, "delete_time": int(now), "is_unlinked": False, "position": position}
    connection.execute(tombstones.insert(), row)


def tombstones_after(connection: Connection, position: int) -> list[Tombstone]:
    return [Tombstone(**row._asdict()) for row in _TOMBSTONES_AFTER(connection, after=position)]


def erasure_positions(connection: Connection) -> dict[str, int]:
    return {row.service: row.position for row in _ERASURE_POSITIONS(connection)}


def raise_erasure_position(connection: Connection, service: str, position: int) -> None:
    highest = max(position, erasure_positions(connection).get(service, 0))
    _put_erasure_position(connection, [(service, highest)])


def tombstones_between(connection: Connection, after: int, last: int, limit: int) -> Sequence[Any]:
    position = tombstones.c.position
    query = select(tombstones).where(position > after, position <= last)
    return connection.execute(query.order_by(position).limit(limit)).all()


def all_edges(connection: Connection, source: str, limit: int) -> list[Edge]:
    """Returns up to `limit` edges of any kind and state, to or from a user or community."""
    id_ = source_id(source)
    kinds = [MEMBER] if is_community(source) else [FOLLOW, BLOCK, MUTE]
    sides = [(edges.c.to_id == id_) & (edges.c.kind == kind) for kind in kinds]
    found: list[Edge] = []
    for side in sides if is_community(source) else [*sides, edges.c.from_id == id_]:
        query = select(edges).where(side).limit(limit - len(found))
        found += (Edge(*row) for row in connection.execute(query))
    return found


def waiting_to_unlink(connection: Connection) -> Sequence[str]:
    return _WAITING_TO_UNLINK.column(connection)


def read_page_key(connection: Connection) -> bytes:
    key: bytes = connection.execute(select(page_key)).scalar_one()
    return key


def set_unlinked(connection: Connection, source: str) -> None:
    connection.execute(
        tombstones.update().where(tombstones.c.source == source), {"is_unlinked": True}
    )


def _has_role(role: int) -> ColumnElement[bool]:
    # Each branch is written to match an index. The partial index `edges_staff` needs a literal 1.
    if role > 1:
        return (edges.c.role == role) & (edges.c.role > literal_column("1"))
    return (edges.c.role == role) & (edges.c.kind == MEMBER) & (edges.c.state == ACTIVE)


def _newest_first(side: Side, after: EdgeCursor | None, limit: int) -> Select[*tuple[Any, ...]]:
    own, other = edges.c["to_id", "from_id"] if side.incoming else edges.c["from_id", "to_id"]
    is_in_state = (edges.c.kind == side.kind) & (edges.c.state == side.state)
    query = (
        select(edges)
        .where(own == side.id, _has_role(side.role) if side.role else is_in_state)
        .order_by(edges.c.since.desc(), other.desc())
        .limit(limit)
    )
    if after is not None:
        query = query.where(tuple_(edges.c.since, other) < (after.since, after.other_id))
    return query
