"""Reports removals and restorations to the post service's audit trail, also across a crash."""

import grpc

from circulo.internal.post.v1.post_pb2 import RecordDecisionsRequest
from circulo.internal.post.v1.post_pb2_grpc import PostInternalServiceStub
from circulo_core.storage.database import Database
from interaction_svc.store import decisions


class Outbox:
    def __init__(self, database: Database, post: grpc.aio.Channel) -> None:
        self._database = database
        self._post = PostInternalServiceStub(post)

    async def send(self) -> bool:
        """Sends all entries, always oldest first, so overlapping replicas can't reorder them."""
        while entries := await self._database.read(decisions.oldest):
            await self._post.RecordDecisions(RecordDecisionsRequest(entries=entries.values()))
            await self._database.write(decisions.forget, max(entries))
        return False
