from functools import partial

from circulo.internal.post.v1 import post_pb2 as internal_pb2
from circulo.post.v1 import imports_pb2, moderation_pb2, post_pb2
from circulo_core.api.rpc import apis
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.loaders import CommentLoader
from circulo_core.events.erasure import Erasure
from circulo_core.events.log import LogServer
from circulo_core.runtime.clock import HOUR
from circulo_core.runtime.jobs import Job
from circulo_core.wiring import Runtime, Service
from post_svc import tables
from post_svc.erasure import erase
from post_svc.exports import PostExport
from post_svc.imports import PostImport
from post_svc.moderation import Moderation
from post_svc.moderation_imports import ModerationImport
from post_svc.posts import Posts
from post_svc.reported import ReportedLoader
from post_svc.servicer import ModerationServicer, PostInternalServicer, PostServicer
from post_svc.store import evidence


def create(runtime: Runtime) -> Service:
    database, clock = runtime.database(tables.SCHEMA), runtime.clock
    graph = runtime.channel("graph")
    facts = GraphFacts(graph)
    posts = Posts(database, facts, clock, runtime.wakeups["posts"])
    reported = ReportedLoader(database, CommentLoader(runtime.optional_channel("interaction")))
    moderation = Moderation(database, graph, facts, reported, clock)
    erasure = Erasure("post", database, tables.tombstones, graph, partial(erase, clock))
    export = PostExport(database, facts, moderation, clock)
    bulk = PostImport(database, graph, facts, clock), ModerationImport(database, clock), export
    log = LogServer(tables.log, database, clock)
    return Service(
        apis(PostServicer(posts, *bulk, log), post_pb2, imports_pb2)
        + apis(ModerationServicer(posts, moderation), moderation_pb2)
        + apis(PostInternalServicer(database, log, moderation, export, clock), internal_pb2),
        jobs=[
            Job("post erasure", erasure.step, interval=2),
            Job("auditing the graph", moderation.graph_entries.step, interval=5),
            Job("closing reports", moderation.finish_closings, interval=2),
            Job("evidence trim", lambda: database.write(evidence.trim, clock()), HOUR),
            log.trimming,
        ],
        store=database,
        needs=["graph"],
    )
