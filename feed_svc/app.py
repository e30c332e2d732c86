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
from feed_svc.caches.columns import OLDER_ROW_BYTES, PostColumns
from feed_svc.caches.content import Content
from feed_svc.caches.interactions import Interactions
from feed_svc.caches.invalidation import CacheInvalidator
from feed_svc.caches.log_window import LogWindow
from feed_svc.caches.recent_keys import RecentKeys
from feed_svc.caches.recent_posts import RecentPosts
from feed_svc.candidates.home import HomeKeys
from feed_svc.candidates.key_cache import FeedKeyCache
from feed_svc.candidates.scan import FeedKeys
from feed_svc.candidates.stored import StoredFeeds
from feed_svc.candidates.timelines import Timelines
from feed_svc.live import Live
from feed_svc.metrics import counted, start_at_zero
from feed_svc.pipeline import Pipeline
from feed_svc.ranking.ranker import Ranker
from feed_svc.ranking.seen import SeenErasure, SeenPosts
from feed_svc.ranking.selection import Selector
from feed_svc.render import Renderer
from feed_svc.servicer import FeedAdminServicer, FeedServicer
from feed_svc.visible import VisiblePosts

# How `--cache-megabytes` is divided, in percent.
CACHE_SHARES = {
    "posts": 27,
    "viewers": 21,
    "activity": 19,
    "home keys": 18,
    "profiles": 6,
    "recent keys": 5,
    "older rows": 4,
}


def create(runtime: Runtime) -> Service:
    settings, clock = runtime.settings, runtime.clock
    has_shared_feeds = settings.scylla_hosts or settings.feed_database_url
    if has_shared_feeds and not (settings.database_url or "post" in runtime.local):
        raise UsageError("feed needs --database-url, where its replicas share their policy")
    graph, post = (counted(runtime.channel(name), name) for name in ("graph", "post"))
    facts, store = GraphFacts(graph), runtime.feed_store()
    database = runtime.database(tables.SCHEMA)
    policies = Policies(database)

    room = {name: n * settings.cache_megabytes * 2**20 // 100 for name, n in CACHE_SHARES.items()}
    content = Content(facts, post, room)
    recent_keys = RecentKeys(post, room["recent keys"])
    columns = PostColumns(settings.recent_posts, room["older rows"] // OLDER_ROW_BYTES)
    window, interactions = LogWindow(), None
    if channel := runtime.optional_channel("interaction"):
        interaction, timeout = counted(channel, "interaction"), settings.interaction_timeout
        interactions = Interactions(interaction, post, columns, timeout, clock, room["activity"])
    recent_posts = RecentPosts(post, columns, window, interactions)
    logs = CacheInvalidator(post, graph, content, recent_keys, recent_posts, window, interactions)

    timelines = Timelines(post, recent_keys)
    stored = StoredFeeds(store, logs, clock, settings.feed_store_timeout)
    remembered = FeedKeyCache(window, clock, room["home keys"])
    home = HomeKeys(stored, remembered, timelines, window, policies)
    feed_keys = FeedKeys(home, timelines, content)
    posts = VisiblePosts(logs, content, feed_keys, recent_posts)
    seen = SeenPosts(store, clock, settings.feed_store_timeout)
    pipeline = Pipeline(
        logs,
        content,
        interactions,
        policies,
        Selector(feed_keys, recent_posts),
        Ranker(runtime.channel("ranking"), runtime.ranker_at, recent_posts, interactions, clock),
        seen,
        posts,
        Renderer(posts, columns, interactions),
    )

    live = Live(pipeline, runtime.wakeups["posts"])
    page_stats = PageStats(store, Readership(runtime.redis, clock), clock)
    checker = FeedVerifier(pipeline, home, timelines)
    shadow = ShadowReads(checker, logs, policies, clock)
    explainer = Explainer(pipeline, facts, home, policies)
    jobs = [
        Job("feed store poll", stored.poll, interval=1),
        Job("loading recent posts", logs.fill_columns, interval=1),
        Job("live feeds", live.poll, interval=0.25, wakeup=runtime.wakeups["posts"]),
        Job("feed policy poll", policies.poll, interval=1),
        Job("counting readers", page_stats.readership.update, interval=5),
        Job("erasing seen marks", SeenErasure(store, database, graph).step, interval=2),
        Job("shadow reads", shadow.step, interval=1),
    ]
    if metrics.is_on:
        start_at_zero()
        jobs.append(Job("sampling stored feeds", page_stats.sample_a_feed, interval=5))
    servicer = FeedServicer(pipeline, live, explainer, page_stats, shadow, Pages.of(graph))
    admin = FeedAdminServicer(
        policies, checker, shadow, page_stats, logs, recent_posts, interactions
    )
    return Service(
        apis(servicer, feed_pb2, internal_pb2) + apis(admin, admin_pb2),
        jobs,
        needs=["graph", "post"],
    )
