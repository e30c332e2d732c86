"""What an imported row must hold, checked by the importer and again by the server."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeAlias

from google.protobuf.message import Message

from circulo.bulk.v1.report_pb2 import (
    ROW_OUTCOME_DIFFERS,
    ROW_OUTCOME_STORED_MORE_OPEN,
    ImportReport,
    RowOutcome,
    RowReport,
)
from circulo.bulk.v1.standing_pb2 import STANDING_DELETED, STANDING_SUSPENDED, Standing
from circulo.graph.v1.community_pb2 import MEMBERSHIP_STATE_ACTIVE, ROLE_MEMBER
from circulo.graph.v1.imports_pb2 import CommunityRow, FollowRow, MemberRow, PairRow
from circulo.graph.v1.user_pb2 import User
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.interaction.v1.imports_pb2 import ReactionRow
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_REMOVE, AuditEntry, Report
from circulo.post.v1.post_pb2 import Post
from circulo_core.api.validation import require
from circulo_core.domain.content_rules import check_community, check_post
from circulo_core.errors import InvalidField


class Kept(Enum):
    ADDED = "added"
    PRESENT = "present"


Outcome: TypeAlias = Kept | RowOutcome.ValueType


def check_row(row: Message) -> None:
    """Checks how a row's fields go together, which their options can't state."""
    match row:
        case Post() if row.standing != STANDING_DELETED:
            _check_standing(row)
            require(row, "author_id")
            check_post(row, prefix="")
        case MemberRow() if row.role > ROLE_MEMBER and row.state > MEMBERSHIP_STATE_ACTIVE:
            raise InvalidField("role", "must be MEMBER unless the state is ACTIVE")
        case FollowRow() | PairRow() | MemberRow() | ReactionRow() | User():
            _check_standing(row)
        case CommunityRow():
            _check_standing(row.community)
            check_community(row.community)
        case Comment() if row.standing != STANDING_DELETED:
            _check_standing(row)
            require(row, "post_id", "author_id", "text")
            if row.parent_comment_id == row.comment_id:
                raise InvalidField("parent_comment_id", "must be another comment")
        case Report() | AuditEntry() if row.post_id and row.comment_id:
            raise InvalidField("comment_id", "can't be given together with post_id")
        case AuditEntry() if row.is_current:
            if row.action != AUDIT_ACTION_REMOVE or not (row.post_id or row.comment_id):
                raise InvalidField("is_current", "is only for the removal of a post or comment")
            require(row, "user_id")
        case Report():
            _check_evidence(row)


def _check_evidence(row: Report) -> None:
    """A copy is erased with its author, and shown to the moderators of the report's target."""
    post, comment = row.reported_post, row.reported_comment
    if post.ByteSize() and (post.post_id, post.author_id) != (row.post_id, row.user_id):
        raise InvalidField("reported_post", "must be the post `post_id` of the user `user_id`")
    if comment.ByteSize() and (comment.comment_id, comment.author_id) != (
        row.comment_id,
        row.user_id,
    ):
        raise InvalidField(
            "reported_comment", "must be the comment `comment_id` of the user `user_id`"
        )


def _check_standing(row: Any) -> None:
    if not (standing := row.standing) or standing == STANDING_DELETED:
        return
    if not isinstance(row, User if standing == STANDING_SUSPENDED else Post | Comment):
        raise InvalidField("standing", f"can't be {Standing.Name(standing)} in this kind of row")


def differs(row_is_stricter: bool) -> Outcome:
    """The outcome of a row that conflicts with stored data. A row that hides more is refused."""
    return ROW_OUTCOME_STORED_MORE_OPEN if row_is_stricter else ROW_OUTCOME_DIFFERS


def report(outcomes: Sequence[Outcome]) -> ImportReport:
    counts = Counter(outcomes)
    return ImportReport(
        added=counts[Kept.ADDED],
        present=counts[Kept.PRESENT],
        left_out=[
            RowReport(index=index, outcome=outcome)
            for index, outcome in enumerate(outcomes)
            if not isinstance(outcome, Kept)
        ],
    )
