from circulo.feed.v1 import admin_pb2, feed_pb2
from circulo.internal.feed.v1 import feed_pb2 as internal_pb2
from circulo_core.api.paging import Pages
from circulo_core.api.rpc import apis
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.errors import UsageError
from circulo_core.runtime import metrics
from circulo_core.runtime.jobs import Job
from circulo_core.wiring import Runtime, Service
from feed_svc import gauges, tables
from feed_svc.census import Census
from feed_svc.changes import Changes
from feed_svc.checker import Checker, Shadow
from feed_svc.content import Content
from feed_svc.explain import Explainer
from feed_svc.feeds import Feeds
from feed_svc.head import Heads
from feed_svc.home import HomeKeys
from feed_svc.interactions import Interactions
from feed_svc.live import Live
from feed_svc.policy import Policies
from feed_svc.ranker import Ranker
from feed_svc.reader import Readers
from feed_svc.remembered import RememberedFeeds
from feed_svc.servicer import FeedAdminServicer, FeedServicer
from feed_svc.stored import StoredFeeds
from feed_svc.tastes import Tastes
from feed_svc.timelines import Timelines


def create(runtime: Runtime) -> Service:
    settings, clock = runtime.settings, runtime.clock
    has_shared_feeds = settings.scylla_hosts or settings.feed_database_url
    if has_shared_feeds and not (settings.database_url or "post" in runtime.local):
        raise UsageError("feed needs --database-url, where its replicas share their policy")
    graph, post = (gauges.counted(runtime.channel(name), name) for name in ("graph", "post"))
    interaction, store = runtime.optional_channel("interaction"), runtime.feed_store()
    sixteenth = settings.cache_megabytes * 2**20 // 16
    facts = GraphFacts(graph)
    content = Content(facts, post, 11 * sixteenth)
    timelines = Timelines(post, 2 * sixteenth)
    changes = Changes(post, graph, content, timelines)
    interactions = Interactions(
        interaction and gauges.counted(interaction, "interaction"),
        settings.interaction_timeout,
        Tastes(clock, sixteenth),
        clock,
    )
    readers = Readers(changes, content, interactions)
    stored = StoredFeeds(store, changes, clock, settings.feed_store_timeout)
    policies = Policies(runtime.database(tables.SCHEMA))
    ranker = Ranker(runtime.channel("ranking"), runtime.ranker_at, clock)
    remembered = RememberedFeeds(changes.arrivals, clock, 2 * sixteenth)
    home = HomeKeys(stored, remembered, timelines, policies)
    feeds = Feeds(timelines, home, Heads(timelines, ranker), policies)
    live, census = (
        Live(readers, feeds, timelines, runtime.wakeups["posts"]),
        Census(store, runtime.readership, clock),
    )
    checker = Checker(readers, feeds, home, timelines)
    shadow = Shadow(checker, changes, policies, clock)
    explainer = Explainer(readers, facts, feeds, home, ranker, policies)
    jobs = [
        Job("feed store poll", stored.poll, interval=0.25),
        Job("live feeds", live.poll, interval=0.25, wakeup=runtime.wakeups["posts"]),
        Job("feed policy poll", policies.poll, interval=1),
        Job("shadow reads", shadow.step, interval=1),
    ]
    if metrics.is_on:
        gauges.start_at_zero()
        jobs.append(Job("sampling stored feeds", census.sample_a_feed, interval=5))
    servicer = FeedServicer(readers, feeds, live, explainer, census, shadow, Pages.of(graph))
    return Service(
        apis(servicer, feed_pb2, internal_pb2)
        + apis(FeedAdminServicer(policies, checker, shadow, census, changes), admin_pb2),
        jobs,
        needs=["graph", "post"],
    )
