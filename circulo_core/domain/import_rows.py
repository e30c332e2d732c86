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
from circulo.graph.v1.imports_pb2 import CommunityRow, MemberRow
from circulo.graph.v1.user_pb2 import User
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.post.v1.post_pb2 import Post
from circulo_core.api.validation import require
from circulo_core.domain.content_rules import check_post
from circulo_core.errors import InvalidField


class Kept(Enum):
    ADDED = "added"
    PRESENT = "present"


Outcome: TypeAlias = Kept | RowOutcome.ValueType


def check_row(row: Message) -> None:
    """Checks how a row's fields go together, which their options can't state."""
    match row:
        case MemberRow() if row.role > ROLE_MEMBER and row.state > MEMBERSHIP_STATE_ACTIVE:
            raise InvalidField("role", "must be MEMBER unless the state is ACTIVE")
        case User():
            _check_standing(row)
        case CommunityRow():
            _check_standing(row.community)
        case Comment() if row.standing != STANDING_DELETED:
            _check_standing(row)
            require(row, "author_id", "text")
            if row.parent_comment_id == row.comment_id:
                raise InvalidField("parent_comment_id", "must be another comment")
        case Post() if row.standing != STANDING_DELETED:
            _check_standing(row)
            require(row, "author_id")
            check_post(row, prefix="")


def _check_standing(row: User | Community | Post | Comment) -> None:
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
