"""The transactions that change posts. Each appends to the log; none makes a call."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from google.protobuf.field_mask_pb2 import FieldMask
from sqlalchemy import Connection

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.internal.post.v1 import post_pb2 as events
from circulo.internal.post.v1.post_pb2 import PostEvent, PostEventKind
from circulo.post.v1.post_pb2 import Post
from circulo_core.clock import Clock
from circulo_core.errors import NotFound
from circulo_core.import_rows import Kept, Outcome
from circulo_core.keys import first_key, key_millis, last_key
from circulo_core.post_rules import check_post
from circulo_core.sources import post_source
from post_svc import store
from post_svc.store import Record
from post_svc.tables import log


@dataclass(frozen=True)
class Draft:
    """A post that has passed its checks. It is live unless it has a `create_time`."""

    post: Post
    fingerprint: bytes


class Added(NamedTuple):
    outcome: Outcome
    # The post as it is now, if it exists.
    body: bytes = b""


def add(
    connection: Connection, clock: Clock, drafts: Sequence[Draft], most_events: int | None = None
) -> list[Added]:
    """If it adds over `most_events` posts, it logs one reset in place of an event for each."""
    now = clock()
    head = log.head(connection)
    known = store.records(connection, [draft.post.post_id for draft in drafts])
    keys = _Keys(connection, now, head.high_key, [draft.post for draft in drafts])
    new_ids = {draft.post.post_id for draft in drafts} - known.keys()
    as_reset = most_events is not None and len(new_ids) > most_events
    results: list[Added] = []
    new: list[tuple[Post, Record]] = []
    logged: list[PostEvent] = []
    for draft in drafts:
        post = draft.post
        if record := known.get(post.post_id):
            results.append(as_retry(record, draft.fingerprint))
            continue
        is_live = not post.HasField("create_time")
        key = keys.live() if is_live else keys.past(post.create_time.ToMilliseconds())
        if key is None:
            results.append(Added(left_out.ROW_OUTCOME_CROWDED_TIME))
            continue
        if is_live:
            post.create_time.FromMilliseconds(key_millis(key))
        if not post.HasField("update_time"):
            post.update_time.CopyFrom(post.create_time)
        if not as_reset:
            kind = events.POST_EVENT_KIND_CREATED if is_live else events.POST_EVENT_KIND_BACKDATED
            logged.append(_event(kind, key, post, now))
        body = post.SerializeToString()
        position = head.position + (len(logged) or 1)
        known[post.post_id] = Record(key, post.author_id, draft.fingerprint, position, body)
        new.append((post, known[post.post_id]))
        results.append(Added(Kept.ADDED, body))
    if new:
        store.insert(connection, new)
        if as_reset:
            reset(connection, clock, high_key=keys.high)
        else:
            log.append(connection, now, logged, high_key=keys.high)
    return results


def as_retry(record: Record, fingerprint: bytes) -> Added:
    if record.body is None:
        return Added(left_out.ROW_OUTCOME_DELETED)
    if record.fingerprint != fingerprint:
        return Added(left_out.ROW_OUTCOME_DIFFERS, record.body)
    return Added(Kept.PRESENT, record.body)


def edit(connection: Connection, clock: Clock, values: Post, paths: Sequence[str]) -> Post:
    record = store.records(connection, [values.post_id])[values.post_id]
    if record.body is None:
        raise NotFound("post", values.post_id)
    post = Post.FromString(record.body)
    FieldMask(paths=paths).MergeMessage(
        values, post, replace_message_field=True, replace_repeated_field=True
    )
    check_post(post)
    if post != Post.FromString(record.body):
        now = clock()
        post.update_time.FromMilliseconds(
            max(int(now * 1000), post.update_time.ToMilliseconds() + 1)
        )
        event = _event(events.POST_EVENT_KIND_EDITED, record.key, post, now)
        store.replace_body(connection, record.key, log.append(connection, now, [event]), post)
    return post


def delete(connection: Connection, clock: Clock, post_id: str) -> None:
    record = store.records(connection, [post_id])[post_id]
    if record.body is not None:
        post, now = Post.FromString(record.body), clock()
        store.delete(connection, record.key, post)
        log.append(connection, now, [_event(events.POST_EVENT_KIND_DELETED, record.key, post, now)])


def reset(connection: Connection, clock: Clock, /, **head_values: int) -> int:
    now = clock()
    event = PostEvent(kind=events.POST_EVENT_KIND_RESET, commit_millis=int(now * 1000))
    # Random, so that no cover from before a restore of this database can match it.
    return log.append(connection, now, [event], epoch=secrets.randbits(63), **head_values)


class _Keys:
    """Gives out the order keys of one transaction."""

    def __init__(self, connection: Connection, now: float, high: int, posts: list[Post]) -> None:
        self.high = high
        self._now = int(now * 1000)
        self._highest_in = store.highest_keys(
            connection, {p.create_time.ToMilliseconds() for p in posts if p.HasField("create_time")}
        )

    def live(self) -> int:
        """Above every key before it, even if the clock has stepped back."""
        return self._take(max(first_key(self._now), self.high + 1))

    def past(self, millis: int) -> int | None:
        key = self._highest_in[millis] + 1 if millis in self._highest_in else first_key(millis)
        return self._take(key) if key <= last_key(millis) else None

    def _take(self, key: int) -> int:
        self._highest_in[key_millis(key)] = key
        self.high = max(self.high, key)
        return key


def _event(kind: PostEventKind.ValueType, key: int, post: Post, now: float) -> PostEvent:
    return PostEvent(
        kind=kind,
        key=key,
        source=post_source(post.author_id, post.community_id),
        author_id=post.author_id,
        commit_millis=int(now * 1000),
    )
