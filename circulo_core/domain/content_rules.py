"""Checks of a post, comment or community that involve several fields, the caller or the clock."""

from typing import TypeVar

from circulo.graph.v1.community_pb2 import Community
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.post.v1.post_pb2 import VISIBILITY_COMMUNITY, VISIBILITY_FOLLOWERS, Post
from circulo.reasons import Reason
from circulo_core.api.auth import caller
from circulo_core.errors import ApiError, InvalidField
from circulo_core.runtime.clock import is_too_far_ahead

C = TypeVar("C", Post, Comment)


def check_post(post: Post, prefix: str = "post.") -> None:
    if not (post.text or post.media or post.custom.fields):
        raise InvalidField(prefix + "text", "is required in a post without media or custom")
    if post.community_id and post.visibility == VISIBILITY_FOLLOWERS:
        raise InvalidField(prefix + "visibility", "can't be FOLLOWERS in a community")
    if not post.community_id and post.visibility == VISIBILITY_COMMUNITY:
        raise InvalidField(prefix + "visibility", "can't be COMMUNITY outside a community")


def check_community(community: Community, prefix: str = "") -> None:
    if community.is_hidden and not community.is_closed:
        raise InvalidField(prefix + "is_hidden", "must be false unless `is_closed` is true")


def check_new(given: Post | Comment, actor_id: str, now: float) -> None:
    prefix = f"{given.DESCRIPTOR.name.lower()}."
    if given.standing:
        raise InvalidField(prefix + "standing", "is only for imports")
    if given.author_id not in ("", actor_id):
        raise InvalidField(prefix + "author_id", "must be the actor, or empty")
    if is_too_far_ahead(given.create_time, now):
        raise InvalidField(prefix + "create_time", "is more than 5 minutes ahead")


def check_not_backdated(given: Post | Comment, now: float) -> None:
    """Nobody sees a backdated post as new, so a user could hide one from moderators that way."""
    is_past = given.HasField("create_time") and given.create_time.ToMilliseconds() <= now * 1000
    if is_past and caller.current.get().is_user:
        name = f"{given.DESCRIPTOR.name.lower()}.create_time"
        problem = f"a past {name} needs a token with the scope `service`; leave it out"
        raise ApiError(Reason.SCOPE_REQUIRED, problem)


def as_sent(given: C) -> C:
    """A copy with only the fields that a retry must repeat, before the server fills any in."""
    copy = type(given)()
    copy.CopyFrom(given)
    copy.ClearField("update_time")
    copy.ClearField("standing")
    return copy
