"""What users and communities have in common: rows, messages, and being looked up."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Table

from circulo.graph.v1.community_pb2 import Community
from circulo.graph.v1.user_pb2 import User
from circulo.internal.wire.v1.wire_pb2 import SerializedProfile
from circulo_core.domain import idempotency
from circulo_core.domain.sources import community_source, is_community, user_source
from circulo_core.domain.visibility import Profile, Viewer, as_shown, may_know_of
from circulo_core.errors import NotFound
from graph_svc import store, tables
from graph_svc.store import Node

M = TypeVar("M", User, Community)


@dataclass(frozen=True)
class NodeType(Generic[M]):
    name: str
    table: Table
    message_type: type[M]
    source: Callable[[str], str]
    mutable: tuple[str, ...]
    counts: tuple[str, ...]
    restricted_by: str
    for_insiders: tuple[str, ...]

    def find(self, connection: Connection, id_: str) -> Node | None:
        """Returns the user or community even if it is deleted or suspended, or None if unknown."""
        return store.nodes(connection, self.table, [id_]).get(id_)

    def get(self, connection: Connection, id_: str) -> Node:
        """Returns the user or community. Raises NotFound if unknown, deleted or suspended."""
        node = self.stored(connection, id_)
        if node.is_suspended:
            raise NotFound(self.name, id_)
        return node

    def stored(self, connection: Connection, id_: str, called: str = "") -> Node:
        """Returns the user or community, even if suspended. `called` names it in NotFound."""
        node = self.find(connection, id_)
        if node is None or node.is_deleted:
            raise NotFound(called or self.name, id_)
        return node

    def is_deleted(self, connection: Connection, id_: str) -> bool:
        """Raises NotFound for an unknown id: an idempotent removal accepts only a deleted id."""
        node = self.find(connection, id_)
        if node is None:
            raise NotFound(self.name, id_)
        return bool(node.is_deleted)

    def message(self, node: Node) -> M:
        return self.message_type.FromString(self.profile(node).whole)

    def profile(self, node: Node) -> Profile:
        is_restricted = bool(getattr(node, self.restricted_by))
        whole, outline = self.serialized(node)
        return Profile(self.source(node.id), is_restricted, whole, outline, self.is_hidden(node))

    def check_known_to(self, viewer: Viewer, node: Node) -> None:
        """Raises the same NotFound as `get`, for a community that is hidden from the viewer."""
        if self.is_hidden(node) and not may_know_of(viewer, self.profile(node)):
            raise NotFound(self.name, node.id)

    def is_hidden(self, node: Node) -> bool:
        return self.message_type is Community and bool(node.is_hidden)

    def serialized(self, node: Node) -> tuple[bytes, bytes]:
        """The user or community as insiders see it, and its outline for outsiders."""
        values = dict(zip(self._shown_fields, self._shown_values(node), strict=True))
        custom, service_custom = values.pop("custom"), values.pop("service_custom")
        message = self.message_type(**values)
        whole = message.SerializeToString()
        if custom:
            whole += SerializedProfile(custom=custom).SerializeToString()
        for name in self.for_insiders:
            message.ClearField(name)  # type: ignore[arg-type]
        if not service_custom:
            return whole, message.SerializeToString()
        for_everyone = SerializedProfile(service_custom=service_custom).SerializeToString()
        return whole + for_everyone, message.SerializeToString() + for_everyone

    @cached_property
    def _shown_fields(self) -> tuple[str, ...]:
        return f"{self.name}_id", *self.mutable, *self.counts

    @cached_property
    def _shown_values(self) -> Callable[[Node], tuple[Any, ...]]:
        return attrgetter("id", *self.mutable, *self.counts)

    def shown(self, viewer: Viewer, node: Node) -> M:
        return self.message_type.FromString(as_shown(viewer, self.profile(node)))

    def columns(self, message: M, names: Iterable[str]) -> dict[str, Any]:
        values = {name: getattr(message, name) for name in names}
        for name in values.keys() & {"custom", "service_custom"}:
            values[name] = values[name].SerializeToString(deterministic=True)
        return values

    def new_row(self, message: M, creator_id: str = "") -> dict[str, Any]:
        given = self.message_type(**{name: getattr(message, name) for name in self.mutable})
        if not message.service_custom:
            # Fingerprints that were stored before this field existed must still match.
            given.ClearField("service_custom")
        return {
            "id": getattr(message, f"{self.name}_id"),
            "fingerprint": idempotency.fingerprint(given, creator_id),
            **self.columns(message, self.mutable),
        }

    def check_retry(self, node: Node, new_row: dict[str, Any]) -> None:
        field = f"{self.name}.{self.name}_id"
        if node.is_deleted:
            raise idempotency.id_deleted(field, node.id)
        if node.fingerprint != new_row["fingerprint"]:
            raise idempotency.id_taken(field, node.id)


USERS = NodeType(
    "user",
    tables.users,
    User,
    user_source,
    mutable=("display_name", "avatar_url", "is_private", "custom", "service_custom"),
    counts=("follower_count", "following_count"),
    restricted_by="is_private",
    for_insiders=("custom",),
)
COMMUNITIES = NodeType(
    "community",
    tables.communities,
    Community,
    community_source,
    mutable=(
        *("display_name", "description", "avatar_url", "is_closed", "is_hidden"),
        *("posting_role", "custom", "service_custom"),
    ),
    counts=("member_count",),
    restricted_by="is_closed",
    for_insiders=("description", "custom"),
)


def type_of(source: str) -> NodeType[Any]:
    return COMMUNITIES if is_community(source) else USERS
