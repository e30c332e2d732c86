"""Writes and reads comments, and asks the post and graph services who may do so."""

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.interaction.v1 import comment_pb2 as pb
from circulo.interaction.v1.comment_pb2 import Comment, CommentItem
from circulo.internal.interaction.v1.interaction_pb2 import TallyQuery
from circulo.internal.paging.v1.paging_pb2 import Cursor
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_REMOVE, AUDIT_ACTION_RESTORE, AuditAction
from circulo.reasons import Reason
from circulo_core.api import limits
from circulo_core.api.paging import Pages, Scanned
from circulo_core.api.validation import masked_paths, require
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.domain.content_rules import as_sent, check_new, check_not_backdated
from circulo_core.domain.engagement import Counts
from circulo_core.domain.idempotency import Added, fingerprint
from circulo_core.domain.removal import Decision
from circulo_core.domain.sources import comment_ref, user_source
from circulo_core.domain.visibility import shown_user
from circulo_core.errors import ApiError, InvalidField, NotFound, Suspended
from circulo_core.runtime.batching import Batcher, chunks
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.pacing import work_of
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database
from interaction_svc import store, threads
from interaction_svc.access import Access, AccessContext
from interaction_svc.effects import NewEffects
from interaction_svc.outbox import Outbox
from interaction_svc.placeholders import ReplySearch
from interaction_svc.store import StoredComment, tallies

MUTABLE = ("text", "mentioned_user_ids")


class Comments:
    def __init__(
        self,
        database: Database,
        access: Access,
        facts: GraphFacts,
        outbox: Outbox,
        pages: Pages,
        clock: Clock,
        new_effects: NewEffects,
        wakeup: Wakeup,
    ) -> None:
        self._database = database
        self._access = access
        self._facts = facts
        self._outbox = outbox
        self._pages = pages
        self._clock = clock
        self._new_effects = new_effects
        self._wakeup = wakeup
        self._add = Batcher[threads.Draft, Added](
            self._add_all,
            capacity=256,
            concurrency=1,
            weigh=lambda d: work_of(d.comment.ByteSize()),
        )

    async def create(self, request: pb.CreateCommentRequest) -> pb.CreateCommentResponse:
        actor_id, comment = request.actor_id, request.comment
        check_new(comment, actor_id, now := self._clock())
        comment.author_id = actor_id
        comment.ClearField("update_time")
        context = await self._access.of_actor(actor_id, comment.post_id, comment.parent_comment_id)
        try:
            check_not_backdated(comment, now)
            context.require_may_answer()
        except ApiError:
            # A retry must succeed even if its time is now too old, or the post is now hidden.
            # The look-up runs as a write, so that the comment it confirms has reached the standby.
            stored = await self._database.write(store.get_comment, comment.comment_id)
            if not (stored and stored.author_id == actor_id):
                raise
            is_same = stored.fingerprint == fingerprint(as_sent(comment))
            return _created(comment, Added.as_retry(stored.body, is_same))
        draft = threads.Draft.of(comment, context.loaded_post(), now)
        return _created(comment, await self._add(draft))

    async def update(self, request: pb.UpdateCommentRequest) -> pb.UpdateCommentResponse:
        actor_id, values = request.actor_id, request.comment
        paths = masked_paths(request.update_mask, MUTABLE)
        require(values, *{"text"}.intersection(paths), prefix="comment.")
        context = await self._access.of_actor(actor_id, "", values.comment_id)
        if context.comment().author_id != actor_id:
            raise ApiError(
                Reason.NOT_THE_AUTHOR, f"only its author may change {values.comment_id!r}"
            )
        context.require_may_answer()
        edited = await self._database.write(
            threads.edit, self._new_effects, values, paths, context.post()
        )
        self._wakeup.notify()
        return pb.UpdateCommentResponse(comment=edited)

    async def get(self, request: pb.GetCommentRequest) -> pb.GetCommentResponse:
        context = await self._access.of_viewer(request.viewer_id, "", request.comment_id)
        return pb.GetCommentResponse(comment=context.comment().message())

    async def delete(self, request: pb.DeleteCommentRequest) -> pb.DeleteCommentResponse:
        actor_id, comment_id = request.actor_id, request.comment_id
        context = await self._access.of_deleter(actor_id, "", comment_id)
        # A post's author may also delete the comments of someone whom they have blocked.
        is_host = context.sees_post() and context.post().author_id == actor_id
        stored = context.stored or StoredComment(comment_id)
        if context.viewer.is_suspended and stored.author_id != actor_id:
            raise Suspended(actor_id)
        if not (stored.author_id == actor_id or (is_host and not stored.removed_by)):
            context.require()
            raise ApiError(
                Reason.NOT_THE_AUTHOR, f"only its author or the post's may delete {comment_id!r}"
            )
        community_id = context.loaded.post.community_id if context.loaded else ""
        await self._database.write(
            threads.delete, self._new_effects, comment_id, actor_id, community_id
        )
        return pb.DeleteCommentResponse()

    async def remove(self, request: pb.RemoveCommentRequest) -> pb.RemoveCommentResponse:
        await self._moderate(AUDIT_ACTION_REMOVE, request)
        return pb.RemoveCommentResponse()

    async def restore(self, request: pb.RestoreCommentRequest) -> pb.RestoreCommentResponse:
        await self._moderate(AUDIT_ACTION_RESTORE, request)
        return pb.RestoreCommentResponse()

    async def _moderate(
        self,
        action: AuditAction.ValueType,
        request: pb.RemoveCommentRequest | pb.RestoreCommentRequest,
    ) -> None:
        loaded, found = await self._access.load("", request.comment_id)
        stored = found or StoredComment(request.comment_id)
        origin = loaded.origin if loaded and stored.body else None
        decision = await Decision.authorize(
            self._facts.reviewer, action, request, origin, stored.author_id, not stored.shows
        )
        await self._database.write(threads.moderate, self._new_effects, decision)
        await self._outbox.send()

    async def page(self, request: pb.ListCommentsRequest) -> pb.ListCommentsResponse:
        viewer_id, post_id = request.viewer_id, request.post_id
        parent_id = request.parent_comment_id
        search = ReplySearch(self._database, self._access)

        async def is_listed(context: AccessContext, row: StoredComment | None) -> bool:
            if not (row and row.post_id == post_id):
                return False
            return context.sees(row) or await search.finds_visible_reply(context, row)

        async def scan(cursor: Cursor, limit: int) -> Scanned[CommentItem]:
            rows = await self._database.read(store.listed_after, post_id, parent_id, cursor, limit)
            people = (row.author_id for row in rows)
            context = await self._access.of_viewer(viewer_id, post_id, parent_id, people)
            context.post()
            # The parent may be a placeholder, which exists while it has a visible reply under it.
            if parent_id and not cursor.last_id and not await is_listed(context, context.stored):
                raise NotFound("comment", parent_id)
            refs = [comment_ref(row.comment_id) for row in rows]
            query = TallyQuery(user_id=viewer_id, counted_refs=refs, reacted_refs=refs)
            (found,) = await self._database.read(tallies.read, [query], ())
            counts = map(Counts._make, chunks(found.counts, len(Counts._fields)))
            for row, each, own_kind in zip(rows, counts, found.own_kinds, strict=True):
                is_shown = await is_listed(context, row) if each.comments else context.sees(row)
                item = _item(context, row, each, own_kind) if is_shown else None
                yield Cursor(position=row.micros, last_id=row.comment_id), item

        query = post_id, parent_id
        items, token = await self._pages.fill(request, query, scan, Cursor(), search.is_spent)
        return pb.ListCommentsResponse(items=items, next_page_token=token)

    async def _add_all(self, batch: list[threads.Draft]) -> list[Added]:
        added = await self._database.write(threads.add, self._new_effects, batch)
        self._wakeup.notify()
        return added


def _item(context: AccessContext, row: StoredComment, counts: Counts, own_kind: str) -> CommentItem:
    if context.sees(row):
        return CommentItem(
            comment=row.message(),
            author=shown_user(context.viewer, user_source(row.author_id), context.profiles),
            reply_count=counts.comments,
            reaction_count=counts.reactions,
            viewer_reaction=own_kind,
        )
    empty = Comment(comment_id=row.comment_id, post_id=row.post_id, parent_comment_id=row.parent_id)
    return CommentItem(comment=empty, reply_count=counts.comments, is_placeholder=True)


def _created(comment: Comment, added: Added) -> pb.CreateCommentResponse:
    match added.outcome:
        case left_out.ROW_OUTCOME_UNKNOWN_COMMENT:
            raise NotFound("comment", comment.parent_comment_id)
        case left_out.ROW_OUTCOME_TOO_DEEP:
            problem = f"is at the limit of {limits.COMMENT_DEPTH:,} levels of replies"
            raise InvalidField("comment.parent_comment_id", problem)
    body = added.body_for_caller("comment.comment_id", comment.comment_id)
    return pb.CreateCommentResponse(comment=Comment.FromString(body))
