"""Gathers what follows from one transaction's changes: new counts, and the log's events."""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import Protocol

from sqlalchemy import Connection

from circulo.internal.interaction.v1.interaction_pb2 import InteractionEvent, PostCounts
from circulo.internal.log.v1.log_pb2 import ChangeRecord
from circulo.internal.notification.v1.notification_pb2 import NotificationEvent
from circulo_core.domain.engagement import DEFAULT_KIND, Counts
from circulo_core.domain.sources import is_post, source_id
from circulo_core.events.log import IMPORT_STEP
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import Clock
from interaction_svc.store import StoredReaction, counts
from interaction_svc.tables import log

# The notification service applies each log event in one transaction, so an event must stay small.
_NOTIFICATIONS_AN_EVENT = 200


class Effects:
    def __init__(
        self, clock: Clock, negative_kinds: Collection[str], is_import: bool = False
    ) -> None:
        self.now = clock()
        self.negative_kinds = negative_kinds
        self.changes: list[ChangeRecord] = []
        self.notifications: list[NotificationEvent] = []
        # The users whose acts the feed service must load again.
        self.stale_user_ids: set[str] = set()
        self._is_import = is_import
        self._amounts: dict[str, Counts] = {}
        self._kind_amounts = Counter[tuple[str, str]]()
        self._post_keys: dict[str, int] = {}

    def count(self, ref: str, amount: Counts, post_key: int = 0) -> None:
        """Without `post_key`, each feed replica has to ask the post service for it."""
        earlier = self._amounts.get(ref)
        self._amounts[ref] = earlier.plus(amount) if earlier else amount
        if post_key:
            self._post_keys[ref] = post_key

    def count_reaction(
        self, reaction: StoredReaction, gain: int, post_key: int = 0, is_first: bool = False
    ) -> None:
        """`gain` is 1 or -1. `is_first` says that the user has never reacted to the ref before."""
        ref, kind = reaction.ref, reaction.kind
        if kind != DEFAULT_KIND:
            self._kind_amounts[ref, kind] += gain
        is_participant = bool(reaction.traits) and is_post(ref)
        amount = Counts.of_act(
            False, kind in self.negative_kinds, is_participant, reaction.micros * is_first
        )
        self.count(ref, amount if gain > 0 else amount.undone(), post_key)

    def save(self, connection: Connection, stored: counts.ByRef | None = None) -> None:
        """`stored` spares a read, if the caller has read the counts that it changed."""
        if stored is None:
            stored = counts.read(connection, self._amounts, self.negative_kinds)
        counts.add_kinds(connection, self._kind_amounts)
        self.log(connection, counts.add(connection, stored, self._amounts))

    def log(self, connection: Connection, new_counts: counts.ByRef) -> None:
        of_posts = {ref: each for ref, each in new_counts.items() if is_post(ref)}
        if not (of_posts or self.changes or self.notifications or self.stale_user_ids):
            return
        events = [
            InteractionEvent(notices=some)
            for some in [*chunks(self.notifications, _NOTIFICATIONS_AN_EVENT)] or [[]]
        ]
        first = events[0]
        first.commit_millis = int(self.now * 1000)
        first.changes.extend([IMPORT_STEP] if self._is_import else self.changes)
        first.stale_user_ids.extend(self.stale_user_ids)
        first.counts.CopyFrom(
            PostCounts(
                post_ids=map(source_id, of_posts),
                keys=[self._post_keys.get(ref, 0) for ref in of_posts],
                counts=chain.from_iterable(of_posts.values()),
            )
        )
        log.append(connection, self.now, events)


class NewEffects(Protocol):
    """Begins the effects of a transaction, at the present time."""

    def __call__(self, is_import: bool = False) -> Effects: ...


def fold_counts(connection: Connection, new_effects: NewEffects) -> None:
    effects = new_effects()
    effects.log(connection, counts.fold_deltas(connection, effects.negative_kinds))
