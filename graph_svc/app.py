from functools import partial
from itertools import count

from circulo.graph.v1 import admin_pb2, graph_pb2, imports_pb2
from circulo.internal.graph.v1 import graph_pb2 as internal_pb2
from circulo_core.api.rpc import apis
from circulo_core.events.log import LogServer
from circulo_core.runtime.jobs import Job
from circulo_core.runtime.pacing import StepSize
from circulo_core.wiring import Runtime, Service
from graph_svc import deletion, erasure, store, tables
from graph_svc.servicer import GraphServicer


def create(runtime: Runtime) -> Service:
    database = runtime.database(tables.SCHEMA)
    log = LogServer(tables.log, database, runtime.clock)
    servicer = GraphServicer(database, log, runtime.clock, runtime.wakeups["graph"])

    size, turns = StepSize(deletion.CHUNK), count()

    async def unlink_deleted() -> bool:
        """Deleted users and communities take turns, so that a large one holds up no other."""
        if sources := await database.read(store.waiting_to_unlink):
            with size.step() as limit:
                unlink = servicer.writer(partial(deletion.unlink, limit=limit))
                await unlink(sources[next(turns) % len(sources)])
        return bool(sources)

    known = [name for name in erasure.ERASING_SERVICES if runtime.is_deployed(name)]
    return Service(
        apis(servicer, graph_pb2, imports_pb2, admin_pb2, internal_pb2),
        jobs=[
            Job("unlinking", unlink_deleted, interval=2),
            Job(
                "announcing erasures",
                partial(erasure.announce, database, runtime.clock, known),
                interval=2,
            ),
            log.trimming,
        ],
        store=database,
    )
