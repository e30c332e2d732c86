"""What an imported row must hold, checked by the importer and again by the server."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import TypeAlias

from google.protobuf.message import Message

from circulo.bulk.v1.report_pb2 import (
    ROW_OUTCOME_DIFFERS,
    ROW_OUTCOME_STORED_MORE_OPEN,
    ImportReport,
    RowOutcome,
    RowReport,
)
from circulo.bulk.v1.standing_pb2 import STANDING_DELETED, STANDING_SUSPENDED, Standing
from circulo.graph.v1.community_pb2 import MEMBERSHIP_STATE_ACTIVE, ROLE_MEMBER, Community
from circulo.graph.v1.imports_pb2 import CommunityRow, FollowRow, MemberRow, PairRow
from circulo.graph.v1.user_pb2 import User
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.interaction.v1.imports_pb2 import ReactionRow
from circulo.post.v1.post_pb2 import Post
from circulo_core.api.validation import require
from circulo_core.domain.content_rules import check_post
from circulo_core.errors import InvalidField


class Kept(Enum):
    ADDED = "added"
    PRESENT = "present"


Outcome: TypeAlias = Kept | RowOutcome.ValueType


def check_row(row: Message) -> None:
    """Checks what `check_fields` can't know: required fields, and how they go together."""
    match row:
        case FollowRow():
            require(row, "follower_id", "followee_id")
        case PairRow():
            require(row, "actor_id", "user_id")
        case MemberRow():
            require(row, "community_id", "user_id")
            if row.role > ROLE_MEMBER and row.state > MEMBERSHIP_STATE_ACTIVE:
                raise InvalidField("role", "must be MEMBER unless the state is ACTIVE")
        case ReactionRow():
            require(row, "user_id", "post_id")
        case User():
            _check_standing(row)
            require(row, "user_id")
        case CommunityRow():
            _check_standing(row.community)
            require(row.community, "community_id", prefix="community.")
        case Post() | Comment() if row.standing == STANDING_DELETED:
            require(row, "post_id", *["comment_id"] * isinstance(row, Comment))
            _require_time(row)
        case Comment():
            _check_standing(row)
            require(row, "comment_id", "post_id", "author_id", "text")
            _require_time(row)
            if row.parent_comment_id == row.comment_id:
                raise InvalidField("parent_comment_id", "must be another comment")
        case Post():
            _check_standing(row)
            require(row, "post_id", "author_id")
            _require_time(row)
            check_post(row, prefix="")


def _check_standing(row: User | Community | Post | Comment) -> None:
    if not (standing := row.standing) or standing == STANDING_DELETED:
        return
    if not isinstance(row, User if standing == STANDING_SUSPENDED else Post | Comment):
        raise InvalidField("standing", f"can't be {Standing.Name(standing)} in this kind of row")


def _require_time(row: Post | Comment) -> None:
    if not row.HasField("create_time"):
        raise InvalidField("create_time", "is required")


def differs(row_is_stricter: bool) -> Outcome:
    """Keeping what is stored is worth a refusal when the row would have hidden something."""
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
