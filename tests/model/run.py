"""Runs a machine's histories."""

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.engines import empty_stores
from tests.model.machine import FeedMachine

# So small that a history of a few dozen posts crosses every one of them.
SMALL_LIMITS = {
    "feed_svc.candidates.home.CHECKPOINT_KEYS": 3,
    "feed_svc.candidates.home.READ_AHEAD": 5,
    "feed_svc.candidates.home.MOST_LEASED_SOURCES": 6,
    "feed_svc.candidates.home.MOST_MARKED_SOURCES": 3,
    "feed_svc.caches.recent_keys.RECENT_KEYS": 2,
    "feed_svc.caches.log_window.WINDOW_EVENTS": 12,
    "feed_svc.caches.columns.MOST_ROWS_MOVED": 3,
    "feed_svc.caches.recent_posts.STEP_POSTS": 2,
    "feed_svc.app.OLDER_ROW_BYTES": 2_000_000,
    "feed_svc.caches.interactions.MOST_EVENTS_BEHIND": 4,
    "feed_svc.caches.activity.MOST_ADDED_REACTIONS": 3,
    "interaction_svc.store.activity.LATEST_REACTIONS": 2,
    "circulo_core.domain.engagement.LATEST_REACTIONS": 2,
    "feed_svc.candidates.key_cache.MOST_KEYS": 4,
    "feed_svc.candidates.key_cache.SECONDS": 600,
    "feed_svc.ranking.selection.MOST_CANDIDATES": 6,
    "feed_svc.ranking.selection.SOURCE_QUOTA": 1,
    "feed_svc.candidates.scan.MOST_KEYS_A_ROUND": 5,
    "feed_svc.visible.SPARE_KEYS": 0,
    "feed_svc.candidates.scan.SCAN_BUDGET": 12,
    "fanout_svc.lanes.STEP_EVENTS": 3,
    "circulo_core.clients.graph_facts.HEAVY_RELATIONS": 3,
    "graph_svc.facts.AUDIENCE_ROWS": 2,
    "post_svc.imports.BULK_ROWS": 2,
    "circulo_core.domain.delivery_rule.BUSY_POSTS_A_DAY": 4,
    "feed_svc.admin.verify.ROUND_KEYS": 4,
    "feed_svc.live.MESSAGE_POSTS": 2,
    "circulo_core.events.erasure.CHUNK": 3,
    "circulo_core.events.consumer.STEP_EVENTS": 4,
    "circulo_core.api.paging.MOST_ROWS_A_ROUND": 3,
    "interaction_svc.store.counts.HOT": 2,
    "notification_svc.checks.WHOLE_ROWS": 2,
    "notification_svc.events.reader.STEP_CHANGES": 7,
    "notification_svc.events.reader.STEP_RESOURCES": 5,
    "notification_svc.events.servicer.QUIET_SECONDS": 0.01,
    "notification_svc.groups.ROUND_ACTS": 3,
    "notification_svc.groups.SMALL_GROUP": 2,
    "notification_svc.inbox.ROUND_GROUPS": 3,
    "notification_svc.inbox.STREAM_ACTS": 5,
    "search_svc.store.RECENT_ROWS": 3,
}


def run_histories(monkeypatch, histories, steps, from_seed, engine="sqlite", machine=FeedMachine):
    # A missing engine is told here, where Hypothesis won't take it for a failure.
    with empty_stores(engine):
        pass
    monkeypatch.setattr("feed_svc.ranking.ranker.DEADLINE", 60)
    for name, value in SMALL_LIMITS.items():
        monkeypatch.setattr(name, value)
    run_state_machine_as_test(
        seed(from_seed)(lambda: machine(engine)),
        settings=settings(
            max_examples=histories,
            stateful_step_count=steps,
            deadline=None,
            database=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            # Shrinking starts hundreds of servers. Add Phase.shrink to study a failure.
            phases=[Phase.generate],
        ),
    )
