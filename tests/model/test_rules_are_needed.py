"""Takes one rule of the protocol out at a time. A model test that still passed would be blind."""

import pytest

from fanout_svc import delivery
from fanout_svc.delivery import Delivery
from fanout_svc.resets import Resets
from feed_svc.caches.interactions import Interactions
from feed_svc.caches.invalidation import CacheInvalidator, Snapshot
from feed_svc.caches.log_window import LogWindow
from feed_svc.caches.recent_keys import RecentKeys
from feed_svc.candidates import home
from feed_svc.candidates.home import HomeKeys
from feed_svc.candidates.key_cache import FeedKeyCache
from feed_svc.candidates.timelines import Timelines
from feed_svc.query import Filter
from feed_svc.render import Renderer
from tests.model.directed_machines import (
    BurstMachine,
    ImportingMachine,
    LateFollowMachine,
    RetaggingMachine,
    TakingBackMachine,
)
from tests.model.machine import FeedMachine
from tests.model.rewriting import rewrite
from tests.model.run import run_histories
from tests.model.social_machine import SocialMachine

# The function's owner and name, the text that is the rule, and what stands in for it.
RULES = {
    "a page merges the backlog": (HomeKeys, "_windows", "sorted(undelivered)", "()"),
    "a large source is marked": (
        Delivery,
        "_add_pull_markers",
        "await self._feeds.add_pull_markers(sources)",
        "pass",
    ),
    "the author gets an entry": (delivery, "_author_of", "[source_id(source)]", "[]"),
    "a reset voids the checkpoint": (
        home,
        "_valid_checkpoint",
        "snapshot.epoch",
        "checkpoint.epoch",
    ),
    "a checkpoint needs its lease": (
        home,
        "_valid_checkpoint",
        "feed.lease_id",
        "checkpoint.lease_id",
    ),
    "a lost cursor appends a reset": (
        Resets,
        "_skip_to_a_reset",
        "await self._post.AppendReset(AppendResetRequest())",
        "AppendResetResponse(position=(await self._post.ReadLog("
        "__import__('circulo_core').clients.logs.ReadLogRequest())).head)",
    ),
    "below the floor a page pulls": (Timelines, "merge", "floor > span.after + 1", "not windows"),
    "a remembered feed follows the log": (FeedKeyCache, "_read", "if later:", "if False:"),
    "remembered keys end at their ceiling": (
        FeedKeyCache,
        "_read",
        "span.before > feed.ceiling",
        "False",
    ),
    "graph events evict viewers": (CacheInvalidator, "_evict", "in event.viewer_ids", "in ()"),
    "cached timelines follow the log": (RecentKeys, "add", "[key]", "[]"),
}
# Rules that need a machine of their own to show.
DIRECTED_RULES = {
    BurstMachine: {
        "missed posts void a remembered feed": (
            LogWindow,
            "keys_since",
            "return None",
            "return []",
        ),
    },
    LateFollowMachine: {
        "a follow voids a remembered feed": (
            FeedKeyCache,
            "_read",
            "viewer.subscriptions",
            "feed.stamp[1]",
        ),
        "a follow voids the checkpoint": (
            home,
            "_valid_checkpoint",
            "viewer.subscriptions",
            "checkpoint.subscriptions",
        ),
    },
    RetaggingMachine: {
        "an edit updates the columns": (
            CacheInvalidator,
            "_update_columns",
            "columns.set_summaries(keys, summaries)",
            "pass",
        ),
        "a mask passes a post with more tags than columns": (
            Filter,
            "may_keep",
            '|= summaries["folding"] != FOLDING',
            "|= False",
        ),
    },
    ImportingMachine: {
        "an import voids the keys that it may belong among": (
            Snapshot,
            "has_imported_since",
            "self.import_high_key >= floor",
            "False",
        ),
        "an import voids cached timelines": (
            CacheInvalidator,
            "_apply",
            "self._recent_keys.clear()",
            "pass",
        ),
    },
    TakingBackMachine: {
        "a reaction that is taken back evicts its viewer's activity": (
            Interactions,
            "_apply_log",
            "in event.stale_user_ids[:]",
            "in ()",
        ),
    },
    SocialMachine: {
        "counts follow the log": (Interactions, "_apply_log", "by_key[key] = counts", "pass"),
        "counts without a key find their post": (
            Interactions,
            "_apply_log",
            "self._keyless_counts[post_id] = counts",
            "pass",
        ),
        "missed events void the counts": (
            Interactions,
            "_apply_log",
            "generation += 1",
            "generation += 0",
        ),
        "missed events void viewers' activity": (
            Interactions,
            "_apply_log",
            "self.activities.clear()",
            "pass",
        ),
        "a viewer's reactions follow the log": (
            Interactions,
            "_apply_log",
            "in event.changes",
            "in ()",
        ),
        "older reactions are asked for": (
            Renderer,
            "_current_numbers",
            "activity.has_all_reactions",
            "True",
        ),
    },
}
CASES = {
    name: (machine, edit)
    for machine, rules in {FeedMachine: RULES, **DIRECTED_RULES}.items()
    for name, edit in rules.items()
}


@pytest.mark.long
@pytest.mark.parametrize("rule", CASES)
def test_the_model_test_fails_without(monkeypatch, rule):
    machine, edit = CASES[rule]
    rewrite(monkeypatch, *edit)
    with pytest.raises(AssertionError):
        run_histories(monkeypatch, histories=150, steps=120, from_seed=2, machine=machine)
