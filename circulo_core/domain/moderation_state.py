"""Converts between a post's or comment's removal and the `standing` of imports and exports."""

from circulo.bulk.v1 import standing_pb2 as pb
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_REMOVE
from circulo.post.v1.post_pb2 import Post
from circulo_core.api.auth import caller
from circulo_core.domain.audit import audit_entry
from circulo_core.domain.removal import Decision

# The standing for each value of `RemovedBy`, by index.
OF_REMOVAL = (pb.STANDING_UNSPECIFIED, pb.STANDING_REMOVED, pb.STANDING_REMOVED_BY_ADMIN)
# Begins the id of an imported removal's audit entry, a stand-in until the real one is imported.
PLACEHOLDER_ID_PREFIX = "imported-"


def imported_removal(row: Post | Comment, community_id: str) -> Decision | None:
    if row.standing not in OF_REMOVAL[1:]:
        return None
    entry = audit_entry(
        AUDIT_ACTION_REMOVE,
        actor_id=caller.current.get().subject,
        as_admin=row.standing == pb.STANDING_REMOVED_BY_ADMIN,
        user_id=row.author_id,
        community_id=community_id,
        reason="Removed before it was imported",
    )
    entry.entry_id = PLACEHOLDER_ID_PREFIX + entry.entry_id
    if isinstance(row, Comment):
        entry.comment_id = row.comment_id
    else:
        entry.post_id = row.post_id
    return Decision(entry)
