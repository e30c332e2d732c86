"""Loads rows in bulk, never overwriting or reviving anything."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Any

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.graph.v1 import imports_pb2 as pb
from circulo.graph.v1.community_pb2 import ROLE_MEMBER, ROLE_OWNER
from circulo.graph.v1.user_pb2 import User
from circulo_core.api.wire import Rows
from circulo_core.domain.import_rows import Kept, Outcome, differs
from circulo_core.events.log import IMPORT_STEP
from circulo_core.storage.import_slices import STANDING_WORK, checked, write_in_slices
from graph_svc import deletion, store, users
from graph_svc.change import Change
from graph_svc.nodes import COMMUNITIES, USERS, NodeType
from graph_svc.store import (
    ACTIVE,
    BANNED,
    BLOCK,
    ENDED,
    FOLLOW,
    INVITED,
    MEMBER,
    MUTE,
    Edge,
    EdgeKey,
)

StoreSlice = Callable[[Change, Sequence[Any]], list[Outcome]]

_ABSENT = Edge("", 0, "")
_EDGE_ROWS = (pb.FollowRow, pb.PairRow, pb.MemberRow)
_MOST_BLOCKS_READ = 1_000


def rpc(
    writer: Callable[[StoreSlice], Callable[[Sequence[Any]], Awaitable[list[Outcome]]]],
    store_slice: StoreSlice,
    response_type: Callable[..., Any],
) -> Callable[[Rows[Any]], Awaitable[Any]]:
    """Builds an Import RPC. `writer` makes a transaction of the work on one slice of the rows."""

    def store_and_log(change: Change, rows: Sequence[Any]) -> list[Outcome]:
        change.event.changes.append(IMPORT_STEP)
        return store_slice(change, rows)

    async def run(rows: Rows[Any]) -> Any:
        work = [_work_of(row) async for row in checked(rows)]
        return response_type(report=await write_in_slices(rows, work, writer(store_and_log)))

    return run


def import_users(change: Change, rows: Sequence[User]) -> list[Outcome]:
    outcomes = _add_nodes(change, USERS, [USERS.new_row(user) for user in rows])
    _apply_standings(change, USERS, rows, outcomes)
    return outcomes


def import_communities(change: Change, rows: Sequence[pb.CommunityRow]) -> list[Outcome]:
    # A community whose owner is deleted is left out, because nobody could ever run it.
    deleted = users.ensure(change, {row.owner_id for row in rows} - {""})
    new_rows = [
        COMMUNITIES.new_row(row.community, row.owner_id)
        for row in rows
        if row.owner_id not in deleted
    ]
    added = iter(_add_nodes(change, COMMUNITIES, new_rows))
    outcomes = [
        left_out.ROW_OUTCOME_DELETED if row.owner_id in deleted else next(added) for row in rows
    ]
    owners = [
        Edge(row.owner_id, MEMBER, row.community.community_id, ACTIVE, ROLE_OWNER)
        for row, outcome in zip(rows, outcomes, strict=True)
        if row.owner_id and outcome is Kept.ADDED
    ]
    _add_edges(change, owners)
    _apply_standings(change, COMMUNITIES, [row.community for row in rows], outcomes)
    return outcomes


def import_follows(change: Change, rows: Sequence[pb.FollowRow]) -> list[Outcome]:
    edges = [_edge(Edge(row.follower_id, FOLLOW, row.followee_id), row, row.state) for row in rows]
    return _add_edges(change, edges, _blocked_pairs(change, edges))


def import_blocks(change: Change, rows: Sequence[pb.PairRow]) -> list[Outcome]:
    blocks = _pairs(BLOCK, rows)
    outcomes = _add_edges(change, blocks)
    keys = [b.key for b, outcome in zip(blocks, outcomes, strict=True) if outcome is Kept.ADDED]
    # The blocks are read back because a row without a time got one only as it was stored.
    added = [b for b in store.get_edges(change.connection, keys).values() if b.state == ACTIVE]
    follows = store.get_edges(change.connection, _both_ways(added, FOLLOW))
    # As in Block, an active follow gets the block's time, so that its follower can still report.
    times = {frozenset([block.from_id, block.to_id]): block.since for block in added}
    ended = []
    for follow in (follow for follow in follows.values() if follow.state != ENDED):
        since = times[frozenset([follow.from_id, follow.to_id])] if follow.state == ACTIVE else 0
        ended.append((follow, change.moved(follow, ENDED, since=since)))
    change.replace(ended)
    return outcomes


def import_mutes(change: Change, rows: Sequence[pb.PairRow]) -> list[Outcome]:
    return _add_edges(change, _pairs(MUTE, rows))


def import_members(change: Change, rows: Sequence[pb.MemberRow]) -> list[Outcome]:
    edges = [
        _edge(Edge(row.user_id, MEMBER, row.community_id), row, row.state, row.role) for row in rows
    ]
    return _add_edges(change, edges)


def _work_of(row: Any) -> int:
    if type(row) in _EDGE_ROWS:
        return 1
    if isinstance(row, User):
        return 1 + (STANDING_WORK if row.standing else 0)
    # A community's owner is an edge too.
    return 2 + (STANDING_WORK if row.community.standing else 0)


def _blocked_pairs(change: Change, follows: Sequence[Edge]) -> set[tuple[str, str]]:
    """Returns pairs of users in a block. Most followers are in few blocks, so reading all of their
    blocks is quicker than looking up each follow.
    """
    pairs = store.blocks(change.connection, {edge.from_id for edge in follows}, _MOST_BLOCKS_READ)
    if len(pairs) < _MOST_BLOCKS_READ:
        return set(pairs)
    blocks = store.get_edges(change.connection, _both_ways(follows, BLOCK)).values()
    active = [block for block in blocks if block.state == ACTIVE]
    return {(one, other) for one, _, other in _both_ways(active, BLOCK)}


def _both_ways(edges: Iterable[Edge], kind: int) -> list[EdgeKey]:
    return [k for e in edges for k in ((e.from_id, kind, e.to_id), (e.to_id, kind, e.from_id))]


def _add_nodes(
    change: Change, node_type: NodeType[Any], rows: Sequence[dict[str, Any]]
) -> list[Outcome]:
    ids = [row["id"] for row in rows]
    known = store.nodes(change.connection, node_type.table, ids, without_content=True)
    stored = {id_: node._asdict() for id_, node in known.items()}
    outcomes: list[Outcome] = []
    new: list[dict[str, Any]] = []
    named: list[dict[str, Any]] = []
    for row in rows:
        old = stored.get(row["id"], {})
        if old.get("is_deleted"):
            outcomes.append(left_out.ROW_OUTCOME_DELETED)
        elif old.get("fingerprint") == row["fingerprint"]:
            outcomes.append(Kept.PRESENT)
        elif old.get("fingerprint"):
            hiding = row.keys() & {node_type.restricted_by, "is_hidden"}
            outcomes.append(differs(any(row[name] > old[name] for name in hiding)))
        else:
            outcomes.append(Kept.ADDED)
            stored[row["id"]] = row
            (named if old else new).append(row)
    change.fill_in(named)
    change.insert(node_type, new)
    return outcomes


def _apply_standings(
    change: Change, node_type: NodeType[Any], given: Sequence[Any], outcomes: list[Outcome]
) -> None:
    for index, row in enumerate(given):
        id_ = getattr(row, f"{node_type.name}_id")
        node = node_type.find(change.connection, id_) if row.standing else None
        if (
            node is None
            or node.is_deleted
            or (node.is_suspended and row.standing != STANDING_DELETED)
        ):
            continue
        if outcomes[index] is not Kept.ADDED:
            outcomes[index] = differs(row_is_stricter=True)
        elif row.standing == STANDING_DELETED:
            deletion.bury(change, node_type.source(id_), most_edges=STANDING_WORK // 3)
        else:
            users.set_suspended(change, id_, True)


def _add_edges(
    change: Change, edges: Sequence[Edge], blocked: Collection[tuple[str, str]] = ()
) -> list[Outcome]:
    connection = change.connection
    community_ids = {edge.to_id for edge in edges if edge.kind == MEMBER}
    communities = store.nodes(connection, COMMUNITIES.table, community_ids, without_content=True)
    deleted = users.ensure(
        change,
        {edge.from_id for edge in edges if edge.kind != MEMBER or edge.to_id in communities}
        | {edge.to_id for edge in edges if edge.kind != MEMBER},
    )
    stored = store.get_edges(connection, [edge.key for edge in edges])
    added = []

    def add(edge: Edge) -> Outcome:
        if edge.kind != MEMBER:
            if edge.from_id == edge.to_id:
                return left_out.ROW_OUTCOME_SELF
            if edge.to_id in deleted:
                return left_out.ROW_OUTCOME_DELETED
        elif edge.to_id not in communities:
            return left_out.ROW_OUTCOME_UNKNOWN_COMMUNITY
        elif communities[edge.to_id].is_deleted:
            return left_out.ROW_OUTCOME_DELETED
        if edge.from_id in deleted:
            return left_out.ROW_OUTCOME_DELETED
        if edge.state != ENDED and (edge.from_id, edge.to_id) in blocked:
            return left_out.ROW_OUTCOME_BLOCKED
        if old := stored.get(key := edge.key):
            # A community's row has no time for its owner, so the owner's own row supplies it.
            if old.role == ROLE_OWNER and edge.state == ACTIVE and 0 < edge.since < old.since:
                stored[key] = old._replace(since=edge.since)
                added.append((old, stored[key]))
            return _compare(stored[key], edge)
        stored[key] = change.moved(edge, edge.state, edge.role, edge.since)
        added.append((_ABSENT, stored[key]))
        return Kept.ADDED

    outcomes = [add(edge) for edge in edges]
    change.replace(added)
    return outcomes


def _pairs(kind: int, rows: Sequence[pb.PairRow]) -> list[Edge]:
    return [_edge(Edge(row.actor_id, kind, row.user_id), row) for row in rows]


def _edge(
    ends: Edge, row: pb.FollowRow | pb.PairRow | pb.MemberRow, state: int = 0, role: int = 0
) -> Edge:
    """The edge that a row asks for. Its `since` is 0 if the row has no time."""
    state = ENDED if row.standing else state or ACTIVE
    since = row.create_time.ToMicroseconds() if row.HasField("create_time") else 0
    return Edge(*ends.key, state, role or ROLE_MEMBER, since)


def _compare(stored: Edge, given: Edge) -> Outcome:
    if stored.state == ENDED:
        return Kept.PRESENT if given.state == ENDED else left_out.ROW_OUTCOME_ENDED
    if stored.state != given.state:
        gives_access = stored.state in (ACTIVE, INVITED) and stored.kind in (FOLLOW, MEMBER)
        return differs((gives_access and given.state != ACTIVE) or given.state == BANNED)
    # An owner is a member too, so a row with the plain member role says nothing new.
    is_same = given.role in (stored.role, ROLE_MEMBER) and given.since in (stored.since, 0)
    return Kept.PRESENT if is_same else differs(row_is_stricter=False)
