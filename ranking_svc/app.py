from circulo.internal.ranking.v1 import ranking_pb2 as internal_pb2
from circulo.ranking.v1 import ranking_pb2
from circulo_core.api.rpc import apis
from circulo_core.wiring import Runtime, Service
from ranking_svc.scoring import Scorers
from ranking_svc.servicer import RankingServicer


def create(runtime: Runtime) -> Service:
    settings = runtime.settings
    weights = ranking_pb2.Weights(
        recency=settings.recency_weight,
        engagement=settings.engagement_weight,
        affinity=settings.affinity_weight,
        preference=settings.preference_weight,
    )
    return Service(apis(RankingServicer(Scorers(weights)), ranking_pb2, internal_pb2))
