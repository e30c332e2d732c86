"""Lists the names of users and communities, for the search service to index."""

from sqlalchemy import Connection

from circulo.internal.graph.v1.graph_pb2 import ListNamesRequest, ListNamesResponse, Name
from circulo_core.domain.sources import is_user, source_id
from graph_svc import store
from graph_svc.facts import nodes_of
from graph_svc.nodes import COMMUNITIES, USERS
from graph_svc.store import Node


def list_names(connection: Connection, request: ListNamesRequest) -> ListNamesResponse:
    nodes = (
        nodes_of(connection, request.sources)
        if request.sources
        else _after(connection, request.after, request.limit)
    )
    return ListNamesResponse(
        names=[
            Name(
                source=source,
                display_name=node.display_name,
                description=getattr(node, "description", ""),
            )
            for source, node in sorted(nodes.items())
            if node.display_name is not None
        ]
    )


def _after(connection: Connection, source: str, limit: int) -> dict[str, Node]:
    """Returns the next named nodes after `source`. Communities sort before users."""
    if not is_user(source):
        if found := store.named_after(connection, COMMUNITIES.table, source_id(source), limit):
            return {COMMUNITIES.source(node.id): node for node in found}
        source = ""
    found = store.named_after(connection, USERS.table, source_id(source), limit)
    return {USERS.source(node.id): node for node in found}
