from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.interaction.v1 import reaction_pb2 as pb
from circulo.internal.interaction.v1.interaction_pb2 import InteractionEvent
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.notification.v1.notification_pb2 import NOTIFICATION_KIND_REACTION
from circulo.post.v1.post_pb2 import Post
from circulo_core.api.paging import Pages, Scanned
from circulo_core.domain.import_rows import Kept, Outcome
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.notification_events import notices
from circulo_core.domain.sources import item_ref, post_ref, user_source
from circulo_core.domain.visibility import shown_user
from circulo_core.errors import NotFound
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.clock import Clock, timestamp, true_micros
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database
from interaction_svc import store
from interaction_svc.access import Access
from interaction_svc.store import StoredComment, StoredReaction
from interaction_svc.store.affinities import packed_features
from interaction_svc.store.counts import CountChanges
from interaction_svc.tables import log, stamps, tombstones

DEFAULT_KIND = "like"


class ReactionChange(NamedTuple):
    """A reaction to store. An empty kind deletes it, and a negative time means now."""

    reaction: StoredReaction
    post_id: str = ""
    author_id: str = ""

    @classmethod
    def of(
        cls, user_id: str, kind: str, post: Post, comment: StoredComment | None, micros: int = -1
    ) -> "ReactionChange":
        author_id = (comment or post).author_id
        ref = item_ref(post.post_id, comment.comment_id if comment else "")
        features = packed_features(user_id, author_id, None if comment else post)
        reaction = StoredReaction(user_id, ref, kind or DEFAULT_KIND, micros, features)
        return cls(reaction, post.post_id, author_id)

    def names(self) -> tuple[str, ...]:
        return user_source(self.reaction.user_id), self.reaction.ref, post_ref(self.post_id)


class Reactions:
    def __init__(
        self, database: Database, access: Access, pages: Pages, clock: Clock, wakeup: Wakeup
    ) -> None:
        self._pages = pages
        self._database = database
        self._access = access
        self._clock = clock
        self._wakeup = wakeup
        self._apply = Batcher(self._apply_all, capacity=512, concurrency=1)

    async def set(self, request: pb.SetReactionRequest) -> pb.SetReactionResponse:
        context = await self._access.of_actor(request.actor_id, request.post_id, request.comment_id)
        context.require_may_answer()
        await self._apply(
            ReactionChange.of(request.actor_id, request.kind, context.post(), context.stored)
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
            if not await self._database.read(store.get_reactions, [key]):
                raise
        # The target's author gets a notification event too, so that their count drops by one.
        target = context.stored if request.comment_id else context.loaded and context.loaded.post
        await self._apply(
            ReactionChange(StoredReaction(*key), author_id=target.author_id if target else "")
        )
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
        outcomes = await self._database.write(apply, self._clock, changes)
        self._wakeup.notify()
        return outcomes


def apply(
    connection: Connection, clock: Clock, changes: Sequence[ReactionChange], is_import: bool = False
) -> list[Outcome]:
    now = clock()
    stored = store.get_reactions(connection, {change.reaction[:2] for change in changes})
    erased = tombstones.among(connection, {name for change in changes for name in change.names()})
    first = true_micros(stamps.take(connection, now, len(changes)).start, now)
    times = range(first, first + len(changes))
    changed, counts, event = {}, CountChanges(), InteractionEvent()

    def apply_one(change: ReactionChange, micros: int) -> Outcome:
        new, key = change.reaction, change.reaction[:2]
        old = stored.get(key)
        if not erased.isdisjoint(change.names()):
            return left_out.ROW_OUTCOME_DELETED
        if old and old.kind == new.kind:
            return Kept.PRESENT
        if old and is_import:
            return left_out.ROW_OUTCOME_DIFFERS if old.kind else left_out.ROW_OUTCOME_ENDED
        gain = bool(new.kind) - bool(old and old.kind)
        if new.kind and new.micros < 0:
            new = new._replace(micros=old.micros if old and old.kind else micros)
        stored[key] = changed[key] = new
        counts.add(new.ref, reactions=gain)
        if gain and not is_import:
            kind, told = NOTIFICATION_KIND_REACTION, [change.author_id]
            event.notices.extend(notices(kind, told, new.user_id, new.ref, now, is_undone=gain < 0))
        return Kept.ADDED

    outcomes = list(map(apply_one, changes, times))
    store.put_reactions(connection, changed.values())
    counts.save(connection)
    if event.notices:
        log.append(connection, now, [event])
    return outcomes
