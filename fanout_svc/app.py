from circulo.fanout.v1 import fanout_pb2
from circulo_core.clock import MINUTE
from circulo_core.jobs import Job
from circulo_core.rpc import apis
from circulo_core.runtime import Runtime, Service
from circulo_core.sources import COMMUNITY_SHARDS, USER_SHARDS
from fanout_svc import tables
from fanout_svc.delivery import Delivery
from fanout_svc.lanes import Lane
from fanout_svc.servicer import FanoutServicer


async def create(runtime: Runtime) -> Service:
    database = await runtime.database(tables.SCHEMA)
    feeds = await runtime.feed_store()
    post, wakeup = runtime.channel("post"), runtime.new_posts
    delivery = Delivery(feeds, runtime.channel("graph"))
    communities = Lane(COMMUNITY_SHARDS, database, feeds, post, delivery)
    people = Lane(USER_SHARDS, database, feeds, post, delivery)
    return Service(
        apis(FanoutServicer(database, feeds, post, runtime.clock, wakeup), fanout_pb2),
        jobs=[
            Job("community fan-out", communities.step, interval=0.5, wakeup=wakeup),
            Job("personal fan-out", people.step, interval=0.5, wakeup=wakeup),
            Job("feed store sweep", feeds.sweep, interval=MINUTE),
        ],
    )
