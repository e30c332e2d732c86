"""The transactions that change posts. Each appends to the log, and none calls another service."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf.field_mask_pb2 import FieldMask
from sqlalchemy import Connection

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.events.v1 import events_pb2
from circulo.events.v1.events_pb2 import EventKind
from circulo.internal.post.v1 import post_pb2 as events
from circulo.internal.post.v1.post_pb2 import PostEvent, PostEventKind
from circulo.notification.v1.notification_pb2 import NOTIFICATION_KIND_MENTION
from circulo.post.v1.post_pb2 import Post
from circulo_core.clients.loaders import LoadedPost
from circulo_core.domain.content_rules import check_post
from circulo_core.domain.idempotency import Added
from circulo_core.domain.import_rows import Kept, Outcome, differs
from circulo_core.domain.keys import first_key, key_millis, last_key
from circulo_core.domain.notification_events import notices
from circulo_core.domain.post_summary import summary_of
from circulo_core.domain.removal import Decision
from circulo_core.domain.sources import community_source, post_ref, post_source, user_source
from circulo_core.errors import NotFound
from circulo_core.events.erasure import drop_mentions
from circulo_core.events.log import IMPORT_STEP
from circulo_core.runtime.clock import Clock, millis_of, true_micros
from circulo_core.storage.prepared import writing_together
from post_svc import store
from post_svc.store import NewPost, Record, moderation
from post_svc.tables import log, tombstones


class Draft(NamedTuple):
    """A post that has passed its checks."""

    post: Post
    # The post's `create_time`, or None for a live post.
    millis: int | None
    fingerprint: bytes
    trace_headers: Mapping[str, str]


def add(
    connection: Connection, clock: Clock, drafts: Sequence[Draft], most_events: int | None = None
) -> list[Added]:
    """Stores new posts. An import sets `most_events`: more new posts than that log one event."""
    now, is_import = clock(), most_events is not None
    post_ids = {draft.post.post_id for draft in drafts}
    times = {draft.millis for draft in drafts if draft.millis is not None}
    named = _named_in(*(draft.post for draft in drafts))
    head, known, highest_keys, erased = store.surroundings(connection, post_ids, times, named)
    keys = _Keys(now, head.high_key, highest_keys)
    is_bulk = most_events is not None and len(post_ids - known.keys()) > most_events
    results: list[Added] = []
    new: list[NewPost] = []
    logged: list[PostEvent] = []
    for draft in drafts:
        post = draft.post
        if record := known.get(post.post_id):
            results.append(Added.as_retry(record.body, record.fingerprint == draft.fingerprint))
            continue
        if erased and erased & {user_source(post.author_id), community_source(post.community_id)}:
            results.append(Added(left_out.ROW_OUTCOME_DELETED))
            continue
        if erased:
            drop_mentions(post, erased)
        is_live = draft.millis is None
        key = keys.live() if draft.millis is None else keys.past(draft.millis)
        if key is None:
            results.append(Added(left_out.ROW_OUTCOME_CROWDED_TIME))
            continue
        if is_live:
            post.create_time.FromMilliseconds(true_micros(key_millis(key) * 1000, now) // 1000)
        if not post.HasField("update_time"):
            post.update_time.CopyFrom(post.create_time)
        if not is_bulk:
            kind = events.POST_EVENT_KIND_CREATED if is_live else events.POST_EVENT_KIND_BACKDATED
            mentioned = post.mentioned_user_ids if is_live and not is_import else ()
            logged.append(_event(kind, key, post, now, mentioned))
            logged[-1].traceparent = draft.trace_headers.get("traceparent", "")
            logged[-1].tracestate = draft.trace_headers.get("tracestate", "")
            if not is_import:
                _record(logged[-1], events_pb2.EVENT_KIND_POST_CREATED, post, post.author_id)
        body = post.SerializeToString()
        position = head.position + (len(logged) or 1)
        known[post.post_id] = Record(key, post.author_id, draft.fingerprint, position, body)
        summary = summary_of(post) if is_bulk else logged[-1].summaries
        new.append(NewPost(post, known[post.post_id], summary))
        results.append(Added(Kept.ADDED, body))
    if not new:
        return results
    head_values = {"high_key": keys.high}
    if is_bulk:
        logged = [_imported_event(new, now)]
        head_values["import_id"] = secrets.randbits(63)
        head_values["import_high_key"] = max(head.import_high_key, *logged[0].imported_keys)
    if is_import:
        logged[0].changes.append(IMPORT_STEP)
    with writing_together(connection):
        store.insert(connection, new, now)
        log.append(connection, now, logged, **head_values)
    return results


def retire(connection: Connection, clock: Clock, posts: Sequence[Post]) -> list[Outcome]:
    """Reserves the ids of posts that were deleted before they were imported."""
    post_ids, times = {p.post_id for p in posts}, {millis_of(p.create_time) for p in posts}
    head, known, highest_keys, _ = store.surroundings(connection, post_ids, times, ())
    keys = _Keys(clock(), head.high_key, highest_keys)
    outcomes: list[Outcome] = []
    new: dict[str, int] = {}
    for post in posts:
        if record := known.get(post.post_id):
            outcomes.append(differs(row_is_stricter=True) if record.body else Kept.PRESENT)
        elif post.post_id in new:
            outcomes.append(Kept.PRESENT)
        elif key := keys.past(millis_of(post.create_time)):
            new[post.post_id] = key
            outcomes.append(Kept.ADDED)
        else:
            outcomes.append(left_out.ROW_OUTCOME_CROWDED_TIME)
    store.retire(connection, [(key, post_id) for post_id, key in new.items()])
    if keys.high > head.high_key:
        # An empty event raises the log's highest key, so that no live post gets one of these keys.
        log.append(connection, clock(), [PostEvent()], high_key=keys.high)
    return outcomes


def edit(connection: Connection, clock: Clock, values: Post, paths: Sequence[str]) -> Post:
    record = store.records(connection, [values.post_id])[values.post_id]
    if not (old := record.loaded()) or record.removed_by:
        raise NotFound("post", values.post_id)
    post = Post()
    post.CopyFrom(old.post)
    drop_mentions(values, tombstones.among(connection, _named_in(values)))
    FieldMask(paths=paths).MergeMessage(
        values, post, replace_message_field=True, replace_repeated_field=True
    )
    check_post(post)
    if post != old.post:
        now = clock()
        post.update_time.FromMilliseconds(
            max(int(now * 1000), post.update_time.ToMilliseconds() + 1)
        )
        replace(connection, now, old, post, actor_id=post.author_id)
    return post


def replace(
    connection: Connection, now: float, old: LoadedPost, new: Post, actor_id: str = ""
) -> None:
    """Without `actor_id`, the change is part of an erasure."""
    mentioned = [id_ for id_ in new.mentioned_user_ids if id_ not in old.post.mentioned_user_ids]
    is_removed = old.origin.is_removed
    event = _event(events.POST_EVENT_KIND_EDITED, old.key, new, now, mentioned, is_removed)
    if actor_id:
        _record(event, events_pb2.EVENT_KIND_POST_UPDATED, new, actor_id)
    log.append(connection, now, [event])
    position = log.head(connection).position
    store.replace_body(connection, old.key, position, old.post, new, event.summaries)


def delete(connection: Connection, clock: Clock, post_id: str) -> None:
    record = store.records(connection, [post_id])[post_id]
    if record.body is not None:
        posts = {record.key: Post.FromString(record.body)}
        delete_all(connection, clock(), posts, actor_id=record.author_id)


def delete_all(
    connection: Connection, now: float, posts: Mapping[int, Post], actor_id: str = ""
) -> None:
    """Without `actor_id`, the deletions are part of an erasure."""
    logged = []
    for key, post in posts.items():
        logged.append(_event(events.POST_EVENT_KIND_DELETED, key, post, now, is_hidden=True))
        if actor_id:
            _record(logged[-1], events_pb2.EVENT_KIND_POST_DELETED, post, actor_id)
    if posts:
        store.delete(connection, posts)
        log.append(connection, now, logged)


def moderate(
    connection: Connection, clock: Clock, decision: Decision, is_import: bool = False
) -> None:
    post_id, now = decision.entry.post_id, clock()
    record = store.records(connection, [post_id])[post_id]
    if record.body is None:
        raise NotFound("post", post_id)
    if (removed_by := decision.outcome(record.removed_by)) != record.removed_by:
        post, is_removed = Post.FromString(record.body), bool(removed_by)
        event = _event(events.POST_EVENT_KIND_EDITED, record.key, post, now, is_hidden=is_removed)
        kind = (
            events_pb2.EVENT_KIND_POST_REMOVED
            if is_removed
            else events_pb2.EVENT_KIND_POST_RESTORED
        )
        if not is_import:
            _record(event, kind, post, decision.entry.actor_id)
        log.append(connection, now, [event])
        position = log.head(connection).position
        store.set_removed_by(connection, record.key, position, removed_by, event.summaries)
        moderation.record(connection, now, [decision.entry])


def reset(connection: Connection, clock: Clock, /, **head_values: int) -> Any:
    """Appends a reset, which begins a new epoch, and returns the log's last position and id."""
    now = clock()
    event = PostEvent(kind=events.POST_EVENT_KIND_RESET, commit_millis=int(now * 1000))
    # The epoch is random, so that no feed checkpoint from before a database restore matches it.
    log.append(connection, now, [event], epoch=secrets.randbits(63), **head_values)
    return log.head(connection)


class _Keys:
    """Gives out the order keys of one transaction."""

    def __init__(self, now: float, high: int, highest_in: dict[int, int]) -> None:
        self.high = high
        self._now = int(now * 1000)
        self._highest_in = highest_in

    def live(self) -> int:
        """Returns a key above every earlier key, even if the clock has stepped back."""
        return self._take(max(first_key(self._now), self.high + 1))

    def past(self, millis: int) -> int | None:
        key = self._highest_in[millis] + 1 if millis in self._highest_in else first_key(millis)
        return self._take(key) if key <= last_key(millis) else None

    def _take(self, key: int) -> int:
        self._highest_in[key_millis(key)] = key
        self.high = max(self.high, key)
        return key


def _named_in(*posts: Post) -> set[str]:
    user_ids = {post.author_id for post in posts}.union(*(p.mentioned_user_ids[:] for p in posts))
    community_ids = {post.community_id for post in posts} - {""}
    return {*map(user_source, user_ids), *map(community_source, community_ids)}


def _event(
    kind: PostEventKind.ValueType,
    key: int,
    post: Post,
    now: float,
    mentioned: Iterable[str] = (),
    is_hidden: bool = False,
) -> PostEvent:
    ref = post_ref(post.post_id)
    return PostEvent(
        kind=kind,
        key=key,
        source=post_source(post.author_id, post.community_id),
        author_id=post.author_id,
        commit_millis=int(now * 1000),
        post_id=post.post_id if kind == events.POST_EVENT_KIND_DELETED else "",
        bytes=post.ByteSize(),
        notices=notices(NOTIFICATION_KIND_MENTION, mentioned, post.author_id, ref, now),
        summaries=summary_of(post, is_hidden),
    )


def _imported_event(posts: Sequence[NewPost], now: float) -> PostEvent:
    return PostEvent(
        kind=events.POST_EVENT_KIND_IMPORTED,
        commit_millis=int(now * 1000),
        imported_keys=[new.record.key for new in posts],
        bytes=sum(len(new.record.body or b"") for new in posts),
        summaries=b"".join(new.summary for new in posts),
    )


def _record(event: PostEvent, kind: EventKind.ValueType, post: Post, actor_id: str) -> None:
    event.changes.add(
        kind=kind,
        actor_id=actor_id,
        user_id=post.author_id,
        community_id=post.community_id,
        post_id=post.post_id,
    )
