from circulo.search.v1 import search_pb2
from circulo_core.api.paging import Pages
from circulo_core.api.rpc import apis
from circulo_core.clients.logs import graph_log, post_log
from circulo_core.runtime.jobs import Job
from circulo_core.wiring import Runtime, Service
from search_svc.erasure import IndexErasure
from search_svc.indexer import Indexer
from search_svc.names import NameCorpus, NameSearch
from search_svc.posts import PostCorpus, PostSearch
from search_svc.servicer import SearchServicer
from search_svc.tables import SCHEMA


def create(runtime: Runtime) -> Service:
    database = runtime.database(SCHEMA)
    graph, post, feed = map(runtime.channel, ("graph", "post", "feed"))
    posts, names = PostSearch(database, feed, Pages.of(graph)), NameSearch(database, graph)
    of_posts = Indexer(post_log(post), database, PostCorpus(post))
    of_names = Indexer(graph_log(graph), database, NameCorpus(graph))
    return Service(
        apis(SearchServicer(posts, names, [of_posts, of_names]), search_pb2),
        jobs=[
            Job("indexing posts", of_posts.step, interval=0.5),
            Job("indexing names", of_names.step, interval=0.5),
            Job("index erasure", IndexErasure(graph, [of_posts, of_names]).step, interval=2),
        ],
        store=database,
        needs=["graph", "feed"],
    )
