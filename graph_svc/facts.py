"""The facts that visibility is decided from, and audiences for fan-out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Connection

from circulo.graph.v1.community_pb2 import ROLE_MODERATOR, ROLE_OWNER
from circulo.internal.graph.v1 import graph_pb2 as pb
from circulo_core.domain.sources import (
    community_source,
    is_community,
    is_user,
    source_id,
    user_source,
)
from circulo_core.domain.visibility import ANONYMOUS, Viewer
from circulo_core.errors import NotFound
from circulo_core.storage.prepared import together
from graph_svc import store
from graph_svc.nodes import COMMUNITIES, USERS, type_of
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
    Node,
    Side,
)

AUDIENCE_ROWS = 10_000
RELATION_ROWS = 5_000
# The edges that make up a viewer's relations, each as (kind, state, is incoming).
_RELATION_KINDS = (
    (FOLLOW, ACTIVE, False),
    (MEMBER, ACTIVE, False),
    (MEMBER, BANNED, False),
    (MEMBER, INVITED, False),
    (MUTE, ACTIVE, False),
    (BLOCK, ACTIVE, False),
    (BLOCK, ACTIVE, True),
)


def get_facts(connection: Connection, request: pb.GetFactsRequest) -> pb.GetFactsResponse:
    queries, response = request.viewers[:], pb.GetFactsResponse()
    whole = _whole_viewers(connection, [q for q in queries if q.whole])
    partial, nodes = _partial_viewers_and_nodes(
        connection, [q for q in queries if not q.whole], request.sources[:], request.without_content
    )
    response.viewers.extend([(whole if q.whole else partial)[q.viewer_id] for q in queries])
    for source, node in nodes.items():
        if node.is_deleted:
            response.deleted_sources.append(source)
            continue
        node_type = type_of(source)
        facts = response.profiles.add(
            source=source,
            is_restricted=bool(getattr(node, node_type.restricted_by)),
            is_suspended=node.is_suspended,
        )
        if node_type is COMMUNITIES:
            facts.is_hidden, facts.posting_role = node.is_hidden, node.posting_role
        if not request.without_content:
            facts.whole, facts.outline = node_type.serialized(node)
    return response


def viewer_about(connection: Connection, viewer_id: str, sources: Iterable[str]) -> Viewer:
    """Returns the viewer, loaded with only their relations to these sources."""
    if not viewer_id:
        return ANONYMOUS
    query = pb.ViewerQuery(viewer_id=viewer_id, about=sources)
    facts = _partial_viewers_and_nodes(connection, [query], (), True)[0][viewer_id]
    if not facts.exists:
        raise NotFound("viewer", viewer_id)
    return Viewer.of(viewer_id, facts)


def list_relations(
    connection: Connection, request: pb.ListRelationsRequest
) -> pb.ListRelationsResponse:
    viewer_id, index = request.viewer_id, request.kind_index
    after = request.after if request.HasField("after") else None
    side = Side(viewer_id, *_RELATION_KINDS[index])
    edges = store.edges_of(connection, side, after, RELATION_ROWS)
    response = pb.ListRelationsResponse()
    relations = response.relations
    for edge in edges:
        _note(relations, viewer_id, edge)
    if len(edges) == RELATION_ROWS:
        last = edges[-1]
        response.next.CopyFrom(request)
        response.next.after.since = last.since
        response.next.after.other_id = side.other_id(last)
    elif index + 1 < len(_RELATION_KINDS):
        response.next.viewer_id, response.next.kind_index = viewer_id, index + 1
    return response


def read_audiences(
    connection: Connection, request: pb.ReadAudiencesRequest
) -> pb.ReadAudiencesResponse:
    response = pb.ReadAudiencesResponse()
    # Suspended users keep their audiences: nothing reversible may filter the feed store.
    nodes = nodes_of(connection, request.sources, without_content=True)
    resume = request.resume if request.HasField("resume") else None
    budget, whole = AUDIENCE_ROWS, []
    for source in request.sources:
        audience = response.audiences.add()
        kind, count = (
            (MEMBER, "member_count") if is_community(source) else (FOLLOW, "follower_count")
        )
        size = (
            getattr(nodes[source], count) if source in nodes and not nodes[source].is_deleted else 0
        )
        audience.size, audience.is_large = size, size >= request.threshold
        side = Side(source_id(source), kind, ACTIVE, incoming=True)
        if request.HasField("sample"):
            edges = store.edges_of(connection, side, None, request.sample)
            audience.user_ids.extend(edge.from_id for edge in edges)
        elif not size or audience.is_large:
            pass
        elif size < budget and not resume:
            whole.append((audience, side))
            budget -= size
        elif size < AUDIENCE_ROWS and not resume:
            # This audience will fit whole in the next response.
            response.audiences.pop()
            break
        else:
            edges = store.edges_of(connection, side, resume, budget)
            audience.user_ids.extend(edge.from_id for edge in edges)
            budget -= len(edges)
            if not budget:
                response.resume.since, response.resume.other_id = edges[-1].since, edges[-1].from_id
                break
        resume = None
    found = store.audiences(connection, [side for _, side in whole])
    for audience, side in whole:
        audience.user_ids.extend(found[side[:2]])
    return response


def nodes_of(
    connection: Connection, sources: Sequence[str], without_content: bool = False
) -> dict[str, Node]:
    """Returns users and communities by source, including the deleted and the suspended."""
    return _partial_viewers_and_nodes(connection, (), sources, without_content)[1]


def _whole_viewers(
    connection: Connection, queries: Sequence[pb.ViewerQuery]
) -> dict[str, pb.Viewer]:
    viewers = defaultdict[str, pb.Viewer](pb.Viewer)
    if queries:
        ids = {query.viewer_id for query in queries}
        viewers.update(store.viewers(connection, ids, max(query.limit for query in queries)))
    return viewers


def _partial_viewers_and_nodes(
    connection: Connection,
    queries: Sequence[pb.ViewerQuery],
    sources: Sequence[str],
    without_content: bool,
) -> tuple[dict[str, pb.Viewer], dict[str, Node]]:
    """Reads viewers' relations to some sources, and the nodes of `sources`, in one round trip."""
    about = [(query.viewer_id, query.about[:]) for query in queries]
    asked = {
        (id_, key) for id_, its in about for source in its for key in _keys_between(id_, source)
    }
    user_ids = [source_id(source) for source in sources if is_user(source)]
    community_ids = [source_id(source) for source in sources if is_community(source)]
    edge_rows, viewer_rows, user_rows, community_rows = together(
        connection,
        store.edges_query({key for _, key in asked}),
        store.nodes_query(USERS.table, {id_ for id_, _ in about}, without_content=True),
        store.nodes_query(USERS.table, user_ids, without_content),
        store.nodes_query(COMMUNITIES.table, community_ids, without_content),
    )
    viewers, edges = defaultdict[str, pb.Viewer](pb.Viewer), store.edges_by_key(edge_rows)
    for viewer_id, key in asked:
        if key in edges:
            _note(viewers[viewer_id], viewer_id, edges[key])
            if _was_ended_by_a_block(edges[key], edges):
                viewers[viewer_id].followed_until_block.append(user_source(edges[key].to_id))
    for node in viewer_rows:
        viewers[node.id].exists = not node.is_deleted
        viewers[node.id].is_suspended = node.is_suspended
    nodes = {user_source(node.id): node for node in user_rows}
    return viewers, nodes | {community_source(node.id): node for node in community_rows}


def _was_ended_by_a_block(follow: Edge, edges: Mapping[EdgeKey, Edge]) -> bool:
    """Compares times, because a block gives its own `since` to the active follows that it ends."""
    if (follow.kind, follow.state) != (FOLLOW, ENDED):
        return False
    keys = (follow.from_id, BLOCK, follow.to_id), (follow.to_id, BLOCK, follow.from_id)
    blocks = [edges[key] for key in keys if key in edges]
    return any(block.state == ACTIVE and block.since == follow.since for block in blocks)


def _keys_between(viewer_id: str, source: str) -> list[EdgeKey]:
    other_id = source_id(source)
    if is_community(source):
        return [(viewer_id, MEMBER, other_id)]
    outgoing = [(viewer_id, kind, other_id) for kind in (FOLLOW, BLOCK, MUTE)]
    return [*outgoing, (other_id, BLOCK, viewer_id)]


def _note(viewer: pb.Viewer, viewer_id: str, edge: Edge) -> None:
    from_id, kind, to_id, state, role, _ = edge
    if role == ROLE_OWNER:
        viewer.owns.append(community_source(to_id))
    if role >= ROLE_MODERATOR:
        viewer.moderates.append(community_source(to_id))
    if state == BANNED:
        viewer.bans.append(community_source(to_id))
    elif state == INVITED:
        viewer.invitations.append(community_source(to_id))
    elif state != ACTIVE:
        return
    elif kind == FOLLOW:
        viewer.sources.append(user_source(to_id))
    elif kind == MEMBER:
        viewer.sources.append(community_source(to_id))
    elif kind == MUTE:
        viewer.mutes.append(user_source(to_id))
    else:
        viewer.blocks.append(user_source(to_id if from_id == viewer_id else from_id))
