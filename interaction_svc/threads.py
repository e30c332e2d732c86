"""The transactions that change comments. Each keeps counts and placeholders in step."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

from google.protobuf.field_mask_pb2 import FieldMask
from sqlalchemy import Connection

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.events.v1 import events_pb2
from circulo.events.v1.events_pb2 import EventKind
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.internal.log.v1.log_pb2 import ChangeRecord
from circulo.internal.notification.v1.notification_pb2 import NotificationEvent
from circulo.notification.v1 import notification_pb2 as kinds
from circulo.post.v1.post_pb2 import Post
from circulo_core.api import limits
from circulo_core.clients.loaders import LoadedPost
from circulo_core.domain.content_features import taught_features
from circulo_core.domain.content_rules import as_sent
from circulo_core.domain.engagement import Counts
from circulo_core.domain.idempotency import Added, fingerprint
from circulo_core.domain.import_rows import Kept, Outcome, differs
from circulo_core.domain.notification_events import notices
from circulo_core.domain.removal import Decision
from circulo_core.domain.sources import comment_ref, post_ref, user_source
from circulo_core.errors import NotFound
from circulo_core.events.erasure import drop_mentions
from circulo_core.runtime.clock import true_micros
from circulo_core.storage.prepared import together, writing_together
from interaction_svc import store
from interaction_svc.effects import Effects, NewEffects
from interaction_svc.store import StoredComment, commenters, decisions, trees
from interaction_svc.tables import stamps, tombstones


@dataclass(frozen=True)
class Draft:
    """A comment that has passed its checks. It is live unless it has a `create_time`."""

    comment: Comment
    fingerprint: bytes
    traits: bytes
    post_author_id: str
    post_key: int
    community_id: str

    @classmethod
    def of(cls, given: Comment, loaded: LoadedPost, now: float) -> Self:
        comment, post = Comment(), loaded.post
        comment.CopyFrom(given)
        comment.ClearField("standing")
        if given.standing == STANDING_DELETED:
            comment.ClearField("author_id")
        comment.comment_id = comment.comment_id or str(uuid.uuid4())
        if comment.create_time.ToMilliseconds() > now * 1000:
            comment.ClearField("create_time")
            comment.ClearField("update_time")
        features = taught_features(comment.author_id, post.author_id, post)
        of_post = post.author_id, loaded.key, post.community_id
        return cls(comment, fingerprint(as_sent(given)), features, *of_post)


def add(
    connection: Connection,
    new_effects: NewEffects,
    drafts: Sequence[Draft],
    is_import: bool = False,
    deleted_users: Iterable[str] = (),
) -> list[Added]:
    """Stores new comments. A comment whose author is missing or deleted becomes a placeholder."""
    effects = new_effects(is_import)
    now, given = effects.now, [draft.comment for draft in drafts]
    comment_rows, commenter_rows, erased_rows, stamp_rows = together(
        connection,
        store.comments_query({id_ for c in given for id_ in (c.comment_id, c.parent_comment_id)}),
        commenters.query({(d.comment.post_id, d.comment.author_id) for d in drafts if d.traits}),
        tombstones.query({name for comment in given for name in _named_in(comment)}),
        stamps.taking(now, len(drafts)),
    )
    known = {row.comment_id: StoredComment(*row) for row in comment_rows}
    erased = {*deleted_users, *(name for (name,) in erased_rows)}
    times = stamps.taken(stamp_rows, len(drafts))
    new: list[StoredComment] = []

    def add_one(draft: Draft, micros: int) -> Added:
        comment, parent = draft.comment, known.get(draft.comment.parent_comment_id)
        if stored := known.get(comment.comment_id):
            return Added.as_retry(stored.body, stored.fingerprint == draft.fingerprint)
        if post_ref(comment.post_id) in erased:
            return Added(left_out.ROW_OUTCOME_DELETED)
        if comment.parent_comment_id and not (parent and parent.post_id == comment.post_id):
            return Added(left_out.ROW_OUTCOME_UNKNOWN_COMMENT)
        if parent and parent.depth >= limits.COMMENT_DEPTH:
            return Added(left_out.ROW_OUTCOME_TOO_DEEP)
        drop_mentions(comment, erased)
        is_live = not comment.HasField("create_time")
        if is_live:
            comment.create_time.FromMicroseconds(true_micros(micros, now))
        row = _row(draft, parent, micros if is_live else comment.create_time.ToMicroseconds())
        if not row.author_id or user_source(row.author_id) in erased:
            row = row.deleted()._replace(author_id="", is_listed=False)
        elif is_live and not is_import:
            told = _notification_events(comment, draft.post_author_id, parent, now)
            effects.notifications += told
        effects.count(post_ref(row.post_id), Counts(comments=int(row.shows)), draft.post_key)
        if row.shows:
            effects.stale_user_ids.add(row.author_id)
            kind = events_pb2.EVENT_KIND_COMMENT_CREATED
            effects.changes.append(_record(kind, row, row.author_id, draft.community_id))
        known[row.comment_id] = row
        new.append(row)
        return Added(Kept.ADDED if row.body else left_out.ROW_OUTCOME_DELETED, row.body)

    results = {index: add_one(drafts[index], times[index]) for index in parents_first(given)}
    store.replace_comments(connection, [], new)
    _count_commenters(effects, commenters.by_pair(commenter_rows), new)
    for row in new:
        if row.shows and row.parent_id:
            effects.count(comment_ref(row.parent_id), Counts(comments=1))
            if not known[row.parent_id].is_listed:
                _set_listed(connection, effects, row.parent_id, True)
    with writing_together(connection):
        effects.save(connection)
    return [results[index] for index in range(len(drafts))]


def _count_commenters(
    effects: Effects, earlier: commenters.IsCounted, new: Sequence[StoredComment]
) -> None:
    """A person counts once, and only their first comment ever renews the post's activity."""
    for row in sorted(new, key=attrgetter("micros")):
        if row.traits and not earlier.get(pair := (row.post_id, row.author_id)):
            seconds = 0 if pair in earlier else min(row.micros // 10**6, int(effects.now))
            effects.count(post_ref(row.post_id), Counts(participants=1, active_seconds=seconds))
            earlier[pair] = True


def retire(connection: Connection, comment_ids: Sequence[str]) -> list[Outcome]:
    """Reserves the ids of comments whose posts were deleted before they were imported."""
    known = store.get_comments(connection, comment_ids)
    new = [StoredComment(id_) for id_ in dict.fromkeys(comment_ids) if id_ not in known]
    store.replace_comments(connection, [], new)
    is_shown = [id_ in known and known[id_].shows for id_ in comment_ids]
    return [
        differs(row_is_stricter=True) if each else left_out.ROW_OUTCOME_DELETED for each in is_shown
    ]


def edit(
    connection: Connection,
    new_effects: NewEffects,
    values: Comment,
    paths: Sequence[str],
    post: Post,
) -> Comment:
    stored = store.get_comment(connection, values.comment_id)
    if not (stored and stored.shows):
        raise NotFound("comment", values.comment_id)
    old, comment, effects = stored.message(), stored.message(), new_effects()
    drop_mentions(values, tombstones.among(connection, _named_in(values)))
    FieldMask(paths=paths).MergeMessage(values, comment, replace_repeated_field=True)
    if comment != old:
        micros = max(int(effects.now * 1e6), comment.update_time.ToMicroseconds() + 1)
        comment.update_time.FromMicroseconds(micros)
        parent = store.get_comment(connection, stored.parent_id)
        mentioned = set(comment.mentioned_user_ids) - set(old.mentioned_user_ids)
        told = _notification_events(comment, post.author_id, parent, effects.now)
        mention = kinds.NOTIFICATION_KIND_MENTION
        effects.notifications += [n for n in told if n.kind == mention and n.user_id in mentioned]
        kind = events_pb2.EVENT_KIND_COMMENT_UPDATED
        effects.changes.append(_record(kind, stored, stored.author_id, post.community_id))
        replace(connection, effects, [(stored, stored._replace(body=comment.SerializeToString()))])
    return comment


def delete(
    connection: Connection,
    new_effects: NewEffects,
    comment_id: str,
    actor_id: str,
    community_id: str,
) -> None:
    stored = store.get_comment(connection, comment_id)
    if stored and stored.body:
        effects = new_effects()
        kind = events_pb2.EVENT_KIND_COMMENT_DELETED
        effects.changes.append(_record(kind, stored, actor_id, community_id))
        effects.stale_user_ids.add(stored.author_id)
        replace(connection, effects, [(stored, stored.deleted())])


def moderate(
    connection: Connection, new_effects: NewEffects, decision: Decision, is_import: bool = False
) -> None:
    stored = store.get_comment(connection, decision.entry.comment_id)
    if not (stored and stored.body):
        raise NotFound("comment", decision.entry.comment_id)
    if (removed_by := decision.outcome(stored.removed_by)) != stored.removed_by:
        effects, kind = new_effects(is_import), events_pb2.EVENT_KIND_COMMENT_RESTORED
        if removed_by:
            kind = events_pb2.EVENT_KIND_COMMENT_REMOVED
        entry = decision.entry
        effects.changes.append(_record(kind, stored, entry.actor_id, entry.community_id))
        replace(connection, effects, [(stored, stored._replace(removed_by=removed_by.value))])
        decisions.add(connection, effects.now, decision.entry)


def replace(
    connection: Connection, effects: Effects, pairs: Sequence[tuple[StoredComment, StoredComment]]
) -> None:
    """Stores each pair's second comment in place of its first, and saves the effects."""
    # A comment on its author's own post has no traits.
    people = {(o.post_id, o.author_id) for o, n in pairs if o.traits and o.shows != n.shows}
    were_counted = commenters.counted(connection, people)
    store.replace_comments(connection, [old for old, _ in pairs], [new for _, new in pairs])
    for pair in were_counted ^ commenters.counted(connection, people):
        effects.count(post_ref(pair[0]), Counts(participants=-1 if pair in were_counted else 1))
    # A deleted comment's tombstone has its reactions erased later, in chunks.
    tombstones.add(
        connection, (comment_ref(n.comment_id) for o, n in pairs if o.body and not n.body)
    )
    changed = [new for old, new in pairs if new.shows != old.shows]
    # A comment with listed replies stays listed, unless this loop unlists its last reply too.
    with_replies = trees.with_listed_replies(connection, [row.comment_id for row in changed])
    for row in changed:
        effects.count(post_ref(row.post_id), Counts(comments=1 if row.shows else -1))
        if row.comment_id not in with_replies:
            _set_listed(connection, effects, row.comment_id, row.shows)
    effects.save(connection)


def _set_listed(connection: Connection, effects: Effects, comment_id: str, is_listed: bool) -> None:
    for parent_id in trees.set_listed(connection, comment_id, is_listed):
        effects.count(comment_ref(parent_id), Counts(comments=1 if is_listed else -1))


def _row(draft: Draft, parent: StoredComment | None, order_micros: int) -> StoredComment:
    comment = draft.comment
    if not comment.HasField("update_time"):
        comment.update_time.CopyFrom(comment.create_time)
    return StoredComment(
        comment.comment_id,
        comment.post_id,
        comment.parent_comment_id,
        comment.author_id,
        order_micros,
        depth=parent.depth + 1 if parent else 0,
        is_listed=True,
        fingerprint=draft.fingerprint,
        traits=draft.traits,
        body=comment.SerializeToString(),
    )


def parents_first(comments: Sequence[Comment]) -> list[int]:
    """Returns the comments' indexes, parents before replies. Cycles of replies come last."""
    ids = {comment.comment_id for comment in comments}
    order: list[int] = []
    replies = defaultdict[str, list[int]](list)
    for index, comment in enumerate(comments):
        parent_id = comment.parent_comment_id
        (replies[parent_id] if parent_id in ids else order).append(index)
    for index in order:
        order += replies.pop(comments[index].comment_id, ())
    return order + [index for rest in replies.values() for index in rest]


def _named_in(comment: Comment) -> list[str]:
    users = map(user_source, [comment.author_id, *comment.mentioned_user_ids])
    return [*users, post_ref(comment.post_id)]


def _notification_events(
    comment: Comment, post_author_id: str, parent: StoredComment | None, now: float
) -> list[NotificationEvent]:
    """Returns one notification event per recipient: a reply, else a comment, else a mention."""
    kind_of = dict.fromkeys(comment.mentioned_user_ids, kinds.NOTIFICATION_KIND_MENTION)
    kind_of[post_author_id] = kinds.NOTIFICATION_KIND_COMMENT
    if parent:
        kind_of[parent.author_id] = kinds.NOTIFICATION_KIND_REPLY
    ref = comment_ref(comment.comment_id)
    return [
        event
        for user_id, kind in kind_of.items()
        for event in notices(kind, [user_id], comment.author_id, ref, now)
    ]


def _record(
    kind: EventKind.ValueType, row: StoredComment, actor_id: str, community_id: str
) -> ChangeRecord:
    return ChangeRecord(
        kind=kind,
        actor_id=actor_id,
        user_id=row.author_id,
        community_id=community_id,
        post_id=row.post_id,
        comment_id=row.comment_id,
    )
