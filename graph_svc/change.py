"""One change to the graph. All writes pass here, so that counts, counters and log keep in step."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from circulo.events.v1 import events_pb2
from circulo.graph.v1.community_pb2 import ROLE_MEMBER
from circulo.internal.graph.v1.graph_pb2 import GraphEvent
from circulo.notification.v1.notification_pb2 import NOTIFICATION_KIND_FOLLOW, NotificationKind
from circulo.post.v1.moderation_pb2 import AuditEntry
from circulo_core.domain.notification_events import notices
from circulo_core.domain.sources import community_source, user_source
from circulo_core.errors import Suspended
from graph_svc import store, tables
from graph_svc.nodes import USERS, NodeType
from graph_svc.store import ACTIVE, BLOCK, ENDED, FOLLOW, MEMBER, MUTE, Edge

# Indexes into each list of amounts that `store.add_to_counters` takes.
_FOLLOWERS, _FOLLOWING, _SUBSCRIPTIONS = range(3)
_MEMBERS = 0
EDGE_EVENTS = {
    FOLLOW: events_pb2.EVENT_KIND_FOLLOW_CHANGED,
    BLOCK: events_pb2.EVENT_KIND_BLOCK_CHANGED,
    MUTE: events_pb2.EVENT_KIND_MUTE_CHANGED,
    MEMBER: events_pb2.EVENT_KIND_MEMBERSHIP_CHANGED,
}
# By the node's type, and by whether the change deletes the node.
_NODE_EVENTS = {
    ("user", False): events_pb2.EVENT_KIND_USER_CHANGED,
    ("user", True): events_pb2.EVENT_KIND_USER_DELETED,
    ("community", False): events_pb2.EVENT_KIND_COMMUNITY_CHANGED,
    ("community", True): events_pb2.EVENT_KIND_COMMUNITY_DELETED,
}


class Change:
    def __init__(self, connection: Connection, now: float, caller_id: str, is_import: bool) -> None:
        self.connection = connection
        self.now = now
        self.caller_id = caller_id
        self._micros = int(now * 1e6)
        self._stale_viewers: set[str] = set()
        self._stale_sources: set[str] = set()
        self._is_import = is_import
        self._actor_id = ""
        self.event = GraphEvent(commit_millis=int(now * 1000))

    def check_actor(self, actor_id: str, as_admin: bool = False) -> None:
        """An admin needn't be a user."""
        self._actor_id = actor_id
        if not as_admin and USERS.stored(self.connection, actor_id, called="actor").is_suspended:
            raise Suspended(actor_id)

    def notify(
        self,
        kind: NotificationKind.ValueType,
        user_ids: Iterable[str],
        actor_id: str,
        ref: str = "",
    ) -> None:
        self.event.notices.extend(notices(kind, user_ids, actor_id, ref, self.now))

    def audit(self, entry: AuditEntry) -> None:
        """Adds the entry to the log, from which the post service copies it to the audit trail."""
        entry.create_time.FromMicroseconds(self._micros)
        self.event.audit.append(entry)

    def insert(self, node_type: NodeType[Any], rows: Sequence[Mapping[str, Any]]) -> None:
        store.insert_nodes(self.connection, node_type.table, rows)
        for row in rows:
            self._touch(node_type, row["id"], row)

    def fill_in(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Creates users whom an import only named. Fields that were set meanwhile are kept."""
        store.fill_in_users(self.connection, rows)
        for row in rows:
            self._touch(USERS, row["id"], row)

    def update(self, node_type: NodeType[Any], id_: str, values: Mapping[str, Any]) -> None:
        stored = node_type.stored(self.connection, id_)
        if any(getattr(stored, name) != value for name, value in values.items()):
            store.update_node(self.connection, node_type.table, id_, values)
            self._touch(node_type, id_, values)

    def edge(self, from_id: str, kind: int, to_id: str) -> Edge:
        """Returns the stored edge, or else an ended edge whose `since` is 0."""
        key = (from_id, kind, to_id)
        return store.get_edges(self.connection, [key]).get(key) or Edge(*key)

    def has_block(self, one_id: str, other_id: str) -> bool:
        blocks = self.edge(one_id, BLOCK, other_id), self.edge(other_id, BLOCK, one_id)
        return any(block.state == ACTIVE for block in blocks)

    def moved(self, edge: Edge, state: int, role: int = ROLE_MEMBER, since: int = 0) -> Edge:
        """Returns the edge in a new state, without storing it. Later moves sort as newer."""
        self._micros += 1
        role = role if edge.kind == MEMBER and state == ACTIVE else 0
        return Edge(edge.from_id, edge.kind, edge.to_id, state, role, since or self._micros)

    def set_state(self, edge: Edge, state: int, role: int = ROLE_MEMBER, since: int = 0) -> None:
        # Ending an edge that never began is stored too, so that no import of older data adds it.
        if edge.state != state or not edge.since:
            self.replace([(edge, self.moved(edge, state, role, since))])
        if (edge.kind, edge.state, state) == (FOLLOW, ACTIVE, ENDED):
            kind, told = NOTIFICATION_KIND_FOLLOW, [edge.to_id]
            self.event.notices.extend(
                notices(kind, told, edge.from_id, "", self.now, is_undone=True)
            )

    def replace(self, edges: Iterable[tuple[Edge, Edge]], is_cascade: bool = False) -> None:
        """Stores each pair's second edge in place of its first."""
        changed = []
        of_users = defaultdict[str, list[int]](lambda: [0, 0, 0])
        of_communities = defaultdict[str, list[int]](lambda: [0])
        for old, new in edges:
            changed.append(new)
            is_different = old.state != new.state or old.role != new.role
            if is_different and not (self._is_import or is_cascade):
                self._record_edge(new)
            self._stale_viewers.add(new.from_id)
            if new.kind == BLOCK:
                self._stale_viewers.add(new.to_id)
            gain = (new.state == ACTIVE) - (old.state == ACTIVE)
            if gain and new.kind == FOLLOW:
                of_users[new.from_id][_FOLLOWING] += gain
                of_users[new.to_id][_FOLLOWERS] += gain
            if gain and new.kind == MEMBER:
                of_communities[new.to_id][_MEMBERS] += gain
            if gain > 0 and new.kind in (FOLLOW, MEMBER):
                # The step is random, so that no old feed checkpoint matches again after a restore.
                of_users[new.from_id][_SUBSCRIPTIONS] += random.getrandbits(24) + 1
        store.put_edges(self.connection, changed)
        store.add_to_counters(self.connection, tables.users, of_users)
        store.add_to_counters(self.connection, tables.communities, of_communities)
        self._stale_sources.update(map(user_source, of_users))
        self._stale_sources.update(map(community_source, of_communities))

    def log(self) -> None:
        if self._stale_viewers or self._stale_sources or self.event.audit or self.event.changes:
            self.event.viewer_ids.extend(self._stale_viewers)
            self.event.sources.extend(self._stale_sources)
            tables.log.append(self.connection, self.now, [self.event])

    def _touch(self, node_type: NodeType[Any], id_: str, values: Mapping[str, Any]) -> None:
        self._stale_sources.add(node_type.source(id_))
        if "display_name" in values or "description" in values:
            self.event.renamed.append(node_type.source(id_))
        if node_type is USERS:
            self._stale_viewers.add(id_)
        if not self._is_import:
            kind = _NODE_EVENTS[node_type.name, "is_deleted" in values]
            record = self.event.changes.add(kind=kind, actor_id=self._actor_id)
            setattr(record, f"{node_type.name}_id", id_)

    def _record_edge(self, edge: Edge) -> None:
        record = self.event.changes.add(kind=EDGE_EVENTS[edge.kind])
        if edge.kind == MEMBER:
            record.actor_id = self._actor_id
            record.user_id, record.community_id = edge.from_id, edge.to_id
        else:
            record.actor_id, record.user_id = edge.from_id, edge.to_id
