import numpy as np

from circulo.internal.ranking.v1.ranking_pb2 import ScoreRequest, ScoreResponse
from circulo.ranking.v1.ranking_pb2 import Candidates, RankRequest, RankResponse, Scores
from circulo_core.domain.ranking_features import FEATURES, FIELD_FEATURES
from circulo_core.domain.ranking_models import check_model
from circulo_core.errors import InvalidField
from ranking_svc.scoring import Scorers

_ARRAYS = ("author_ids", "source_ids", *FIELD_FEATURES)
_NAMED = FEATURES[len(FIELD_FEATURES) :]


class RankingServicer:
    """Serves RankingService and RankingInternalService."""

    def __init__(self, scorers: Scorers) -> None:
        self._scorers = scorers

    async def Rank(self, request: RankRequest) -> RankResponse:
        for index, candidates in enumerate(request.viewers):
            check_model(candidates.model, f"viewers[{index}].model")
            arrays = {name: getattr(candidates, name) for name in _ARRAYS}
            if given := candidates.features:
                arrays |= {f"features[{name}]": given[name].values for name in _NAMED}
            for name, values in arrays.items():
                if len(values) != len(candidates.post_ids):
                    raise InvalidField(f"viewers[{index}].{name}", "must be as long as post_ids")
        return RankResponse(viewers=map(self._scores, request.viewers))

    async def Score(self, request: ScoreRequest) -> ScoreResponse:
        if len(features := request.features) % (4 * len(FEATURES)):
            raise InvalidField("features", f"must be {len(FEATURES)} equal rows of float32")
        matrix = np.frombuffer(features, "<f4").reshape(len(FEATURES), -1)
        scores = self._scorers.choose(request.model, request.weights).scores(matrix)
        return ScoreResponse(scores=np.asarray(scores, "<f8").tobytes(), feature_count=len(matrix))

    def _scores(self, candidates: Candidates) -> Scores:
        rows = [getattr(candidates, name)[:] for name in FIELD_FEATURES]
        if candidates.features:
            rows += [candidates.features[name].values[:] for name in _NAMED]
            scorer = self._scorers.choose(candidates.model, candidates.weights)
        else:
            rows += [[0] * len(candidates.post_ids)] * len(_NAMED)
            scorer = self._scorers.formula.overridden(candidates.weights)
        matrix = np.array(rows, float)
        terms = scorer.terms(matrix) if candidates.with_terms else {}
        return Scores(
            scores=scorer.scores(matrix).tolist(),
            terms={name: Scores(scores=term.tolist()) for name, term in terms.items()},
        )
