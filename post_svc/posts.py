"""Writes and reads single posts, and asks the graph who may do so."""

from collections.abc import Collection, Sequence

from circulo.bulk.v1 import report_pb2 as left_out
from circulo.graph.v1.community_pb2 import ROLE_OWNER
from circulo.internal.post.v1.post_pb2 import StoredPost
from circulo.post.v1.moderation_pb2 import AuditAction, RemovePostRequest, RestorePostRequest
from circulo.post.v1.post_pb2 import Post
from circulo.reasons import Reason
from circulo_core.api.validation import check_batch_size
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.loaders import LoadedPost
from circulo_core.domain.content_rules import check_new, check_not_backdated, check_post
from circulo_core.domain.idempotency import Added
from circulo_core.domain.removal import Decision
from circulo_core.domain.sources import post_source
from circulo_core.domain.visibility import (
    Profile,
    Profiles,
    Viewer,
    has_posting_role,
    may_know_of,
    may_see,
)
from circulo_core.errors import ApiError, InvalidField, NotFound, Suspended
from circulo_core.runtime.batching import WRITE_LINGER, Batcher
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.pacing import Pacer, work_of
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database
from post_svc import drafts, store, writes
from post_svc.loading import load_posts
from post_svc.store import Record

MUTABLE = ("text", "media", "tags", "mentioned_user_ids", "custom", "visibility")


class Posts:
    def __init__(self, database: Database, facts: GraphFacts, clock: Clock, wakeup: Wakeup) -> None:
        self._database = database
        self._facts = facts
        self._clock = clock
        self._wakeup = wakeup
        self._facts_of = Batcher[tuple[str, Collection[str]], tuple[Viewer, Profiles]](
            facts.actors, capacity=256, concurrency=4, linger=WRITE_LINGER
        )
        self._add = Batcher[writes.Draft, Added](
            self._add_all, capacity=256, concurrency=1, weigh=lambda d: work_of(d.post.ByteSize())
        )

    async def create(self, actor_id: str, post: Post) -> Post:
        check_post(post)
        check_new(post, actor_id, now := self._clock())
        post.author_id = actor_id
        post.ClearField("update_time")
        source = post_source(actor_id, post.community_id)
        actor, profiles = await self._facts_of((actor_id, [source]))
        if actor.is_suspended:
            raise Suspended(actor_id)
        profile = profiles[source]
        if profile is None:
            raise NotFound(
                *(("community", post.community_id) if post.community_id else ("actor", actor_id))
            )
        draft = drafts.draft(post, profile, now)
        try:
            _check_may_post(actor, profile, post.community_id)
            check_not_backdated(post, now)
        except ApiError as error:
            # A retry must succeed even if its time is now too old, or its author is no member now.
            # The look-up runs as a write, so that the post it acknowledges has reached the standby.
            stored = await self._database.write(store.records, [draft.post.post_id])
            if not (record := stored.get(draft.post.post_id)):
                raise
            is_same = record.fingerprint == draft.fingerprint
            # To all but a retry, a hidden community answers as an unknown one does.
            if isinstance(error, NotFound) and not is_same:
                raise
            return _created(post, Added.as_retry(record.body, is_same))
        return _created(post, await self._add(draft))

    async def update(self, actor_id: str, values: Post, paths: Sequence[str]) -> Post:
        record = await self._record(values.post_id)
        post, actor, source = await self._own_post(actor_id, values.post_id, record)
        if source.source in actor.bans:
            raise ApiError(Reason.BANNED, f"{actor_id!r} is banned from {post.community_id!r}")
        values.visibility = values.visibility or drafts.default_visibility(post, source)
        edited = await self._database.write(writes.edit, self._clock, values, paths)
        self._wakeup.notify()
        return edited

    async def delete(self, actor_id: str, post_id: str) -> None:
        record = await self._record(post_id)
        if record and record.author_id == actor_id:
            # A suspended user may still delete what is theirs.
            await self._facts.about(actor_id, (), called="actor")
        else:
            await self._own_post(actor_id, post_id, record)
        await self._database.write(writes.delete, self._clock, post_id)

    async def moderate(
        self, action: AuditAction.ValueType, request: RemovePostRequest | RestorePostRequest
    ) -> None:
        record = await self._record(request.post_id)
        loaded = record.loaded() if record else None
        origin, author_id = (loaded.origin, loaded.post.author_id) if loaded else (None, "")
        decision = await Decision.authorize(
            self._facts.reviewer, action, request, origin, author_id
        )
        await self._database.write(writes.moderate, self._clock, decision)

    async def visible(self, viewer_id: str, post_ids: Sequence[str]) -> dict[str, bytes]:
        """Returns the serialized posts that the viewer may see, by id."""
        found = await self._visible(viewer_id, post_ids, outline_large=True)
        if whole_bytes := sum(each.whole_bytes for each in found.values()):
            check_batch_size(whole_bytes)
            found = await self._visible(viewer_id, list(found), outline_large=False)
        return {post_id: each.body for post_id, each in found.items()}

    async def _visible(
        self, viewer_id: str, post_ids: Sequence[str], outline_large: bool
    ) -> dict[str, StoredPost]:
        # Posts are loaded before the graph's facts, so that new text never meets old permissions.
        stored = await load_posts(self._database, (), post_ids, outline_large)
        found, pacer = [], Pacer()
        for each in stored.posts:
            post, origin, *_ = LoadedPost.of(each)
            found.append((post.post_id, origin, each))
            await pacer.rest()
        sources = {name for _, origin, _ in found for name in origin.profiles}
        viewer, profiles = await self._facts.about(viewer_id, sources)
        return {id_: each for id_, origin, each in found if may_see(viewer, origin, profiles)}

    async def _add_all(self, batch: list[writes.Draft]) -> list[Added]:
        added = await self._database.write(writes.add, self._clock, batch)
        self._wakeup.notify()
        return added

    async def _record(self, post_id: str) -> Record | None:
        return (await self._database.read(store.records, [post_id])).get(post_id)

    async def _own_post(
        self, actor_id: str, post_id: str, record: Record | None
    ) -> tuple[Post, Viewer, Profile]:
        """Returns the post, the actor and the post's source. Raises unless the actor wrote it."""
        loaded = record.loaded() if record else None
        actor, profiles = await self._facts.actor(
            actor_id, loaded.origin.profiles if loaded else ()
        )
        source = profiles[loaded.origin.source] if loaded else None
        if not (loaded and source and may_see(actor, loaded.origin, profiles)):
            raise NotFound("post", post_id)
        if loaded.post.author_id != actor_id:
            raise ApiError(Reason.NOT_THE_AUTHOR, f"only its author may change {post_id!r}")
        return loaded.post, actor, source


def _check_may_post(actor: Viewer, profile: Profile, community_id: str) -> None:
    if not may_know_of(actor, profile):
        raise NotFound("community", community_id)
    if profile.source not in actor.sources:
        raise ApiError(Reason.NOT_A_MEMBER, f"only members may post in {community_id!r}")
    if not has_posting_role(actor, profile):
        who = "owners" if profile.posting_role == ROLE_OWNER else "moderators and owners"
        raise ApiError(Reason.ROLE_REQUIRED, f"only {who} may post in {community_id!r}")


def _created(post: Post, added: Added) -> Post:
    if added.outcome == left_out.ROW_OUTCOME_CROWDED_TIME:
        raise InvalidField("post.create_time", "is shared by the limit of 1,048,575 posts")
    return Post.FromString(added.body_for_caller("post.post_id", post.post_id))
