from circulo.feed.v1 import admin_pb2, feed_pb2
from circulo.internal.feed.v1 import feed_pb2 as internal_pb2
from circulo_core.api.paging import Pages
from circulo_core.api.rpc import apis
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.errors import UsageError
from circulo_core.runtime import metrics
from circulo_core.runtime.jobs import Job
from circulo_core.wiring import Runtime, Service
from feed_svc import tables
from feed_svc.admin.explain import Explainer
from feed_svc.admin.page_stats import PageStats
from feed_svc.admin.policy import Policies
from feed_svc.admin.readership import Readership
from feed_svc.admin.verify import FeedVerifier, ShadowReads
from feed_svc.affinities import AffinityCache
from feed_svc.changes import CacheInvalidator
from feed_svc.content import Content
from feed_svc.feeds import Feeds
from feed_svc.head import Heads
from feed_svc.home import HomeKeys
from feed_svc.interactions import Interactions
from feed_svc.live import Live
from feed_svc.metrics import counted, start_at_zero
from feed_svc.ranker import Ranker
from feed_svc.reader import Readers
from feed_svc.remembered import FeedKeyCache
from feed_svc.servicer import FeedAdminServicer, FeedServicer
from feed_svc.stored import StoredFeeds
from feed_svc.timelines import Timelines


def create(runtime: Runtime) -> Service:
    settings, clock = runtime.settings, runtime.clock
    has_shared_feeds = settings.scylla_hosts or settings.feed_database_url
    if has_shared_feeds and not (settings.database_url or "post" in runtime.local):
        raise UsageError("feed needs --database-url, where its replicas share their policy")
    graph, post = (counted(runtime.channel(name), name) for name in ("graph", "post"))
    interaction, store = runtime.optional_channel("interaction"), runtime.feed_store()
    sixteenth = settings.cache_megabytes * 2**20 // 16
    facts = GraphFacts(graph)
    content = Content(facts, post, 11 * sixteenth)
    timelines = Timelines(post, 2 * sixteenth)
    changes = CacheInvalidator(post, graph, content, timelines)
    interactions = Interactions(
        interaction and counted(interaction, "interaction"),
        settings.interaction_timeout,
        AffinityCache(clock, sixteenth),
        clock,
    )
    readers = Readers(changes, content, interactions)
    stored = StoredFeeds(store, changes, clock, settings.feed_store_timeout)
    policies = Policies(runtime.database(tables.SCHEMA))
    ranker = Ranker(runtime.channel("ranking"), runtime.ranker_at, clock)
    remembered = FeedKeyCache(changes.arrivals, clock, 2 * sixteenth)
    home = HomeKeys(stored, remembered, timelines, policies)
    feeds = Feeds(timelines, home, Heads(timelines, ranker), policies)
    live = Live(readers, feeds, timelines, runtime.wakeups["posts"])
    page_stats = PageStats(store, Readership(runtime.redis, clock), clock)
    checker = FeedVerifier(readers, feeds, home, timelines)
    shadow = ShadowReads(checker, changes, policies, clock)
    explainer = Explainer(readers, facts, feeds, home, ranker, policies)
    jobs = [
        Job("feed store poll", stored.poll, interval=0.25),
        Job("live feeds", live.poll, interval=0.25, wakeup=runtime.wakeups["posts"]),
        Job("feed policy poll", policies.poll, interval=1),
        Job("counting readers", page_stats.readership.update, interval=5),
        Job("shadow reads", shadow.step, interval=1),
    ]
    if metrics.is_on:
        start_at_zero()
        jobs.append(Job("sampling stored feeds", page_stats.sample_a_feed, interval=5))
    servicer = FeedServicer(readers, feeds, live, explainer, page_stats, shadow, Pages.of(graph))
    return Service(
        apis(servicer, feed_pb2, internal_pb2)
        + apis(FeedAdminServicer(policies, checker, shadow, page_stats, changes), admin_pb2),
        jobs,
        needs=["graph", "post"],
    )
