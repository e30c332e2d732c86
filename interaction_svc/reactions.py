from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from sqlalchemy import Connection

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.events.v1.events_pb2 import EVENT_KIND_REACTION_DELETED, EVENT_KIND_REACTION_SET
from circulo.interaction.v1 import reaction_pb2 as pb
from circulo.internal.log.v1.log_pb2 import ChangeRecord
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.notification.v1.notification_pb2 import NOTIFICATION_KIND_REACTION
from circulo_core.api.paging import Pages, Scanned
from circulo_core.clients.loaders import LoadedPost
from circulo_core.domain.content_features import reaction_kind_checksum, taught_features
from circulo_core.domain.engagement import DEFAULT_KIND
from circulo_core.domain.import_rows import Kept, Outcome
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.notification_events import notices
from circulo_core.domain.sources import is_post, item_ref, post_ref, source_id, user_source
from circulo_core.domain.visibility import shown_user
from circulo_core.errors import NotFound
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.clock import timestamp, true_micros
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database
from circulo_core.storage.prepared import together, writing_together
from interaction_svc import store
from interaction_svc.access import Access
from interaction_svc.effects import NewEffects
from interaction_svc.store import StoredComment, StoredReaction, counts
from interaction_svc.tables import stamps, tombstones

BATCH_CHANGES = 512


class ReactionChange(NamedTuple):
    """A reaction to store. An empty kind deletes it, and a negative time means now."""

    reaction: StoredReaction
    # The author of the post or comment that is reacted to, and the post. Unset if it is gone.
    author_id: str = ""
    post_id: str = ""
    post_key: int = 0
    community_id: str = ""

    @classmethod
    def of(
        cls,
        user_id: str,
        kind: str,
        loaded: LoadedPost,
        comment: StoredComment | None,
        micros: int = -1,
    ) -> "ReactionChange":
        post = loaded.post
        author_id = (comment or post).author_id
        ref = item_ref(post.post_id, comment.comment_id if comment else "")
        features = taught_features(user_id, author_id, None if comment else post)
        reaction = StoredReaction(user_id, ref, kind or DEFAULT_KIND, micros, features)
        return cls(reaction, author_id, post.post_id, loaded.key, post.community_id)

    def names(self) -> tuple[str, ...]:
        return user_source(self.reaction.user_id), self.reaction.ref, post_ref(self.post_id)

    def record(self, is_negative: bool) -> ChangeRecord:
        user_id, ref, kind, _, features = self.reaction
        return ChangeRecord(
            kind=EVENT_KIND_REACTION_SET if kind else EVENT_KIND_REACTION_DELETED,
            actor_id=user_id,
            user_id=self.author_id,
            community_id=self.community_id,
            post_id=source_id(ref) if is_post(ref) else self.post_id,
            comment_id="" if is_post(ref) else source_id(ref),
            reaction_kind=reaction_kind_checksum(kind) if kind else 0,
            features=b"" if is_negative else features,
        )


class Reactions:
    def __init__(
        self,
        database: Database,
        access: Access,
        pages: Pages,
        new_effects: NewEffects,
        wakeup: Wakeup,
    ) -> None:
        self._pages = pages
        self._database = database
        self._access = access
        self._new_effects = new_effects
        self._wakeup = wakeup
        self._apply = Batcher(self._apply_all, capacity=BATCH_CHANGES, concurrency=1)

    async def set(self, request: pb.SetReactionRequest) -> pb.SetReactionResponse:
        context = await self._access.of_actor(request.actor_id, request.post_id, request.comment_id)
        context.require_may_answer()
        await self._apply(
            ReactionChange.of(request.actor_id, request.kind, context.loaded_post(), context.stored)
        )
        return pb.SetReactionResponse()

    async def delete(self, request: pb.DeleteReactionRequest) -> pb.DeleteReactionResponse:
        context = await self._access.of_deleter(
            request.actor_id, request.post_id, request.comment_id
        )
        key = request.actor_id, item_ref(request.post_id, request.comment_id)
        try:
            context.require()
        except NotFound:
            if not await self._database.read(store.has_reaction, *key):
                raise
        # The target's author gets a notification event too, so that their count drops by one.
        loaded = context.loaded
        target = context.stored if request.comment_id else loaded and loaded.post
        change = ReactionChange(StoredReaction(*key), target.author_id if target else "")
        if loaded:
            post = loaded.post
            change = change._replace(
                post_id=post.post_id, post_key=loaded.key, community_id=post.community_id
            )
        await self._apply(change)
        return pb.DeleteReactionResponse()

    async def page(self, request: pb.ListReactionsRequest) -> pb.ListReactionsResponse:
        ref = item_ref(request.post_id, request.comment_id)

        async def scan(cursor: Cursor, limit: int) -> Scanned[pb.Reaction]:
            rows = await self._database.read(store.reactions_before, ref, cursor, limit)
            context = await self._access.of_viewer(
                request.viewer_id, request.post_id, request.comment_id, (r.user_id for r in rows)
            )
            context.require()
            for row in rows:
                user = shown_user(context.viewer, user_source(row.user_id), context.profiles)
                reaction = pb.Reaction(user=user, kind=row.kind, create_time=timestamp(row.micros))
                is_shown = context.meets(row.user_id)
                yield (
                    Cursor(position=row.micros, last_id=row.user_id),
                    reaction if is_shown else None,
                )

        reactions, token = await self._pages.fill(request, ref, scan, Cursor(position=ABOVE_ALL))
        return pb.ListReactionsResponse(reactions=reactions, next_page_token=token)

    async def _apply_all(self, changes: list[ReactionChange]) -> list[Outcome]:
        outcomes = await self._database.write(apply, self._new_effects, changes)
        self._wakeup.notify()
        return outcomes


def apply(
    connection: Connection,
    new_effects: NewEffects,
    changes: Sequence[ReactionChange],
    is_import: bool = False,
) -> list[Outcome]:
    """Takes two round trips on PostgreSQL, however many changes there are."""
    effects = new_effects(is_import)
    now, negative = effects.now, effects.negative_kinds
    keys = {change.reaction[:2] for change in changes}
    reaction_rows, count_rows, erased_rows, stamp_rows = together(
        connection,
        store.reactions_query(keys),
        counts.query({ref for _, ref in keys}, negative),
        tombstones.query({name for change in changes for name in change.names()}),
        stamps.taking(now, len(changes)),
    )
    stored = {(row[0], row[1]): StoredReaction(*row) for row in reaction_rows}
    erased = {name for (name,) in erased_rows}
    changed = {}

    def apply_one(change: ReactionChange, micros: int) -> Outcome:
        new, key = change.reaction, change.reaction[:2]
        old = stored.get(key)
        if erased and not erased.isdisjoint(change.names()):
            return left_out.ROW_OUTCOME_DELETED
        if old and old.kind == new.kind:
            has_other_time = is_import and new.micros not in (-1, old.micros)
            return left_out.ROW_OUTCOME_DIFFERS if has_other_time else Kept.PRESENT
        if old and is_import:
            return left_out.ROW_OUTCOME_DIFFERS if old.kind else left_out.ROW_OUTCOME_ENDED
        gain = bool(new.kind) - bool(old and old.kind)
        if new.kind and new.micros < 0:
            new = StoredReaction(*new[:3], old.micros if old and old.kind else micros, new.traits)
        stored[key] = changed[key] = new
        if old and old.kind:
            effects.count_reaction(old, -1, change.post_key)
        if new.kind:
            effects.count_reaction(new, 1, change.post_key, is_first=not old)
        has_turned = old and not gain and (old.kind in negative) != (new.kind in negative)
        if is_import or gain < 0 or has_turned:
            effects.stale_user_ids.add(new.user_id)
        if not is_import and (new.kind or gain):
            effects.changes.append(change.record(new.kind in negative))
        if not is_import and gain:
            kind, told = NOTIFICATION_KIND_REACTION, [change.author_id]
            effects.notifications += notices(kind, told, new.user_id, new.ref, now, gain < 0)
        return Kept.ADDED

    first = true_micros(stamps.taken(stamp_rows, len(changes)).start, now)
    outcomes = list(map(apply_one, changes, count(first)))
    with writing_together(connection):
        store.put_reactions(connection, changed.values())
        effects.save(connection, counts.by_ref(count_rows))
    return outcomes
