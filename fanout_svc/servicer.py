import grpc

from circulo.fanout.v1 import fanout_pb2 as pb
from circulo_core.api.validation import masked_paths
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database
from circulo_core.storage.feedstore import FeedStore
from fanout_svc import status, store
from fanout_svc.resets import Resets
from fanout_svc.traffic import TrafficSampler


class FanoutServicer:
    def __init__(
        self,
        database: Database,
        feeds: FeedStore,
        post: grpc.aio.Channel,
        sampler: TrafficSampler,
        resets: Resets,
        clock: Clock,
        wakeup: Wakeup,
    ) -> None:
        self._database = database
        self._feeds = feeds
        self._post = post
        self._sampler = sampler
        self._resets = resets
        self._clock = clock
        self._wakeup = wakeup

    async def GetPolicy(self, _: pb.GetPolicyRequest) -> pb.GetPolicyResponse:
        return pb.GetPolicyResponse(policy=await self._database.read(store.read_policy))

    async def UpdatePolicy(self, request: pb.UpdatePolicyRequest) -> pb.UpdatePolicyResponse:
        paths = masked_paths(request.update_mask, ("push_threshold", "adaptive", "paused"))
        values = {path: getattr(request.policy, path) for path in paths}
        policy = await self._database.write(store.update_policy, values)
        self._wakeup.notify()
        return pb.UpdatePolicyResponse(policy=policy)

    async def GetStatus(self, _: pb.GetStatusRequest) -> pb.GetStatusResponse:
        delivered = (await self._feeds.delivered()).positions
        return await status.measure(delivered, self._post, self._clock())

    async def SampleTraffic(self, _: pb.SampleTrafficRequest) -> pb.SampleTrafficResponse:
        return pb.SampleTrafficResponse(sources=await self._sampler.sample(self._clock()))

    async def ResetFeeds(self, _: pb.ResetFeedsRequest) -> pb.ResetFeedsResponse:
        await self._resets.reset()
        return pb.ResetFeedsResponse()
