"""Who may remove and restore a post or a comment."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_REMOVE, AuditAction, AuditEntry
from circulo.reasons import Reason
from circulo_core.domain.audit import audit_entry
from circulo_core.domain.sources import is_community, source_id, user_source
from circulo_core.domain.visibility import (
    Origin,
    Profiles,
    Viewer,
    may_review,
    may_see_comment,
)
from circulo_core.errors import ApiError, NotFound


class RemovedBy(IntEnum):
    NOBODY = 0
    MODERATOR = 1
    ADMIN = 2


# Given a request with `as_admin` and some sources, returns the actor and the sources' profiles.
LoadReviewer = Callable[[Any, Collection[str]], Awaitable[tuple[Viewer, Profiles]]]


@dataclass(frozen=True)
class Decision:
    """A removal or restoration that its actor may make."""

    entry: AuditEntry

    @classmethod
    async def authorize(
        cls,
        load_reviewer: LoadReviewer,
        action: AuditAction.ValueType,
        request: Any,
        origin: Origin | None,
        author_id: str,
        is_removed: bool = False,
    ) -> Self:
        """`origin` is the post's, or None if missing. `author_id` wrote the moderated item."""
        what = "comment" if hasattr(request, "comment_id") else "post"
        id_, author = getattr(request, f"{what}_id"), user_source(author_id)
        actor, profiles = await load_reviewer(request, {author, *origin.profiles} if origin else ())
        if origin and profiles[author] and may_review(actor, origin, profiles):
            is_own = author_id == actor.user_id and origin.source not in actor.owns
            if is_own and action != AUDIT_ACTION_REMOVE:
                raise ApiError(Reason.ROLE_REQUIRED, f"another moderator must restore {id_!r}")
            entry = audit_entry(
                action,
                actor_id=request.actor_id,
                as_admin=request.as_admin,
                user_id=author_id,
                community_id=source_id(origin.source) if is_community(origin.source) else "",
                reason=request.reason,
            )
            setattr(entry, f"{what}_id", id_)
            return cls(entry)
        is_seen = origin and may_see_comment(actor, origin, author, profiles)
        if is_seen and not is_removed:
            who = "a moderator of its community, or an admin with `as_admin`,"
            raise ApiError(Reason.ROLE_REQUIRED, f"only {who} may do this to {id_!r}")
        raise NotFound(what, id_)

    def outcome(self, current: int) -> RemovedBy:
        own = RemovedBy.ADMIN if self.entry.as_admin else RemovedBy.MODERATOR
        if self.entry.action == AUDIT_ACTION_REMOVE:
            return max(RemovedBy(current), own)
        if current > own:
            raise ApiError(Reason.ROLE_REQUIRED, "only an admin may undo an admin's removal")
        return RemovedBy.NOBODY
