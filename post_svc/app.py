from circulo.internal.post.v1 import post_pb2 as internal_pb2
from circulo.post.v1 import imports_pb2, post_pb2
from circulo_core.clock import HOUR
from circulo_core.graph_facts import GraphFacts
from circulo_core.jobs import Job
from circulo_core.rpc import apis
from circulo_core.runtime import Runtime, Service
from post_svc import tables
from post_svc.imports import PostImport
from post_svc.posts import Posts
from post_svc.servicer import PostInternalServicer, PostServicer


def create(runtime: Runtime) -> Service:
    database, clock = runtime.database(tables.SCHEMA), runtime.clock
    graph = runtime.channel("graph")
    facts = GraphFacts(graph)
    servicer = PostServicer(
        Posts(database, facts, clock, runtime.wakeups["posts"]),
        PostImport(database, graph, facts, clock),
    )
    return Service(
        apis(servicer, post_pb2, imports_pb2)
        + apis(PostInternalServicer(database, clock), internal_pb2),
        jobs=[Job("post log trim", lambda: database.write(tables.log.trim, clock()), HOUR)],
        store=database,
        needs=["graph"],
    )
