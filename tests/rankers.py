"""A user's own ranker, on a real socket."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from circulo.ranking.v1.ranking_pb2 import RankRequest, RankResponse


def scoring(score):
    """A ranker that gives each candidate `score(post_id)`."""

    def rank(request, _context):
        viewers = [{"scores": map(score, each.post_ids)} for each in request.viewers]
        return RankResponse(viewers=viewers).SerializeToString()

    return rank


@contextmanager
def ranker(rank):
    """Serves `rank(request, context) -> bytes`, and gives its address."""
    method = grpc.unary_unary_rpc_method_handler(rank, RankRequest.FromString)
    service = "circulo.ranking.v1.RankingService"
    server = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(service, {"Rank": method})]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
