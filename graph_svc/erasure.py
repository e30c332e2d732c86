"""Collects how far each service has erased, and logs USER_ERASED when all are done with a user."""

from collections.abc import Collection
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection

from circulo.events.v1.events_pb2 import EVENT_KIND_USER_ERASED
from circulo.internal.graph.v1.graph_pb2 import ReportErasureRequest, ReportErasureResponse
from circulo.internal.log.v1.log_pb2 import ChangeRecord
from circulo_core.domain.sources import is_user, source_id
from circulo_core.runtime.clock import Clock
from circulo_core.storage.database import Database
from graph_svc import store, tables

ERASING_SERVICES = ("post", "interaction", "feed", "notification", "search")
# The row of `erasure_progress` with the position up to which USER_ERASED has been logged.
_ANNOUNCED = "graph"
_TOMBSTONES_A_STEP = 500


async def note_progress(database: Database, request: ReportErasureRequest) -> ReportErasureResponse:
    positions = await database.read(store.erasure_positions)
    if request.position > positions.get(request.service, -1):
        await database.write(store.raise_erasure_position, request.service, request.position)
        positions[request.service] = request.position
    return ReportErasureResponse(positions=positions)


async def announce(database: Database, clock: Clock, expected: Collection[str]) -> bool:
    """Waits for each service that has ever reported, and for the `expected` even before they do."""
    if is_due := bool(await database.read(_erased_everywhere, expected)):
        await database.write(_log_erased, clock(), expected)
    return is_due


def _erased_everywhere(connection: Connection, expected: Collection[str]) -> list[Any]:
    """The next tombstones that no service holds data of, in the order of their deletion."""
    positions = dict.fromkeys(["post", *expected], 0) | store.erasure_positions(connection)
    announced = positions.pop(_ANNOUNCED)
    if (erased := min(positions.values())) <= announced:
        return []
    found = store.tombstones_between(connection, announced, erased, _TOMBSTONES_A_STEP)
    return list(takewhile(lambda tombstone: tombstone.is_unlinked, found))


def _log_erased(connection: Connection, now: float, expected: Collection[str]) -> None:
    if erased := _erased_everywhere(connection, expected):
        user_ids = [source_id(each.source) for each in erased if is_user(each.source)]
        changes = [ChangeRecord(kind=EVENT_KIND_USER_ERASED, user_id=id_) for id_ in user_ids]
        tables.log.append_changes(connection, now, changes)
        store.raise_erasure_position(connection, _ANNOUNCED, erased[-1].position)
