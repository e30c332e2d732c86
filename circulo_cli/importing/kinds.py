"""Each kind of file: its columns, the message that a row becomes, and the RPC that takes it."""

import mimetypes
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from google.protobuf.message import Message

from circulo.bulk.v1.standing_pb2 import Standing
from circulo.graph.v1 import imports_pb2 as graph
from circulo.graph.v1.community_pb2 import Community, MembershipState, Role
from circulo.graph.v1.follow_pb2 import FollowState
from circulo.graph.v1.user_pb2 import User
from circulo.interaction.v1 import imports_pb2 as interaction
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.post.v1 import imports_pb2 as post
from circulo.post.v1.moderation_pb2 import AuditAction, AuditEntry, Report, ReportState
from circulo.post.v1.post_pb2 import Media, MediaKind, Post, Visibility
from circulo_cli.importing import cells
from circulo_cli.importing.columns import CUSTOM_PREFIX, Columns
from circulo_cli.importing.dates import EPOCH, AmbiguousDate, Dates
from circulo_cli.importing.options import KindName
from circulo_core.api.limits import field_rules
from circulo_core.api.validation import check_message
from circulo_core.domain.import_rows import check_row
from circulo_core.errors import InvalidField, UsageError
from circulo_core.runtime.clock import DAY

Reader = Callable[[Any], Any]

_TIMES = ("create_time", "update_time", "close_time")
_READERS: dict[str, Reader] = {
    "action": partial(cells.choice, AuditAction),
    "as_admin": cells.boolean,
    "avatar_url": cells.word,
    "custom": cells.custom,
    "description": cells.text,
    "display_name": cells.text,
    "is_appeal": cells.boolean,
    "is_closed": cells.boolean,
    "is_current": cells.boolean,
    "is_hidden": cells.boolean,
    "is_private": cells.boolean,
    "kind": cells.text,
    "media": cells.media,
    "media_kind": partial(cells.choice, MediaKind),
    "media_url": cells.word,
    "mentioned_user_ids": cells.words,
    "posting_role": partial(cells.choice, Role),
    "reason": cells.text,
    "reported_comment": partial(cells.message, Comment),
    "reported_post": partial(cells.message, Post),
    "role": partial(cells.choice, Role),
    "service_custom": cells.custom,
    "standing": partial(cells.choice, Standing),
    "tags": cells.words,
    "text": cells.text,
    "visibility": partial(cells.choice, Visibility),
}


@dataclass(frozen=True)
class Kind:
    columns: Columns
    build: Callable[..., Message]
    request: Any
    states: Any = FollowState


def _community(owner_id: str = "", **values: Any) -> Message:
    return graph.CommunityRow(community=Community(**values), owner_id=owner_id)


def _post(media_url: str = "", media_kind: Any = 0, **values: Any) -> Message:
    row = Post(**values)
    if media_url:
        if re.search(r"[,;|\s]https?://", media_url):
            raise InvalidField(
                "media_url", "has several URLs; put them in `media`, as a JSON array"
            )
        media_kind = media_kind or _media_kind_of(media_url)
        row.media.append(Media(kind=media_kind, url=media_url))
    return row


def _media_kind_of(url: str) -> str:
    major = (mimetypes.guess_type(url.partition("?")[0])[0] or "").partition("/")[0]
    if major not in ("image", "video"):
        raise InvalidField("media_kind", "is required, as media_url doesn't show it")
    return f"MEDIA_KIND_{major.upper()}"


_PAIRS = Columns(("actor_id", "user_id"), ("create_time", "standing"))
# In the order in which they depend on each other.
KINDS = {
    KindName.users: Kind(
        Columns(
            ("user_id",),
            ("display_name", "avatar_url", "is_private", "custom", "service_custom", "standing"),
            own_id="user_id",
        ),
        User,
        graph.ImportUsersRequest,
    ),
    KindName.follows: Kind(
        Columns(
            ("follower_id", "followee_id"), ("state", "create_time", "standing"), may_be_bare=True
        ),
        graph.FollowRow,
        graph.ImportFollowsRequest,
    ),
    KindName.blocks: Kind(_PAIRS, graph.PairRow, graph.ImportBlocksRequest),
    KindName.mutes: Kind(_PAIRS, graph.PairRow, graph.ImportMutesRequest),
    KindName.communities: Kind(
        Columns(
            ("community_id",),
            (
                *("display_name", "description", "avatar_url", "owner_id", "is_closed"),
                *("is_hidden", "posting_role", "custom", "service_custom", "standing"),
            ),
            own_id="community_id",
        ),
        _community,
        graph.ImportCommunitiesRequest,
    ),
    KindName.members: Kind(
        Columns(("community_id", "user_id"), ("role", "state", "create_time", "standing")),
        graph.MemberRow,
        graph.ImportMembersRequest,
        states=MembershipState,
    ),
    KindName.posts: Kind(
        Columns(
            ("post_id", "author_id", "create_time"),
            (
                *("community_id", "visibility", "text", "media_url", "media_kind", "media"),
                *("tags", "mentioned_user_ids", "custom", "update_time", "standing"),
            ),
            own_id="post_id",
        ),
        _post,
        post.ImportPostsRequest,
    ),
    KindName.comments: Kind(
        Columns(
            ("comment_id", "post_id", "author_id", "create_time", "text"),
            ("parent_comment_id", "mentioned_user_ids", "update_time", "standing"),
            own_id="comment_id",
        ),
        Comment,
        interaction.ImportCommentsRequest,
    ),
    KindName.reactions: Kind(
        Columns(("user_id", "post_id"), ("comment_id", "kind", "create_time", "standing")),
        interaction.ReactionRow,
        interaction.ImportReactionsRequest,
    ),
    KindName.audit: Kind(
        Columns(
            ("entry_id", "action", "create_time"),
            (
                *("actor_id", "as_admin", "user_id", "community_id", "post_id", "comment_id"),
                *("report_id", "role", "reason", "is_current"),
            ),
            own_id="entry_id",
        ),
        AuditEntry,
        post.ImportAuditEntriesRequest,
    ),
    KindName.reports: Kind(
        Columns(
            ("report_id", "reporter_id", "user_id", "create_time"),
            (
                *("post_id", "comment_id", "community_id", "reason", "state", "close_time"),
                *("is_appeal", "is_current", "reported_post", "reported_comment"),
            ),
            own_id="report_id",
        ),
        Report,
        post.ImportReportsRequest,
        states=ReportState,
    ),
}


class RowBuilder:
    def __init__(self, kind: Kind, columns: Columns, dates: Dates) -> None:
        self._maps_custom = any(
            (to or "").startswith(CUSTOM_PREFIX) for to in columns.chosen.values()
        )
        self._build = kind.build
        self._required = field_rules(
            kind.request.DESCRIPTOR.fields_by_name["rows"]
        ).required_fields[:]
        self._readers: dict[str, Reader] = {
            **_READERS,
            "state": partial(cells.choice, kind.states),
            **dict.fromkeys(_TIMES, lambda value: _as_timestamp(dates.read(str(value).strip()))),
        }

    def build(self, line: int, values: Mapping[str, Any]) -> Message:
        """Raises InvalidField, naming the column."""
        read = {}
        for column, value in (_with_custom_fields(values) if self._maps_custom else values).items():
            reader = self._readers.get(column, cells.word)
            is_blank = type(value) is str and reader is not cells.text and not value.strip()
            if value is None or is_blank:
                continue
            try:
                read[column] = reader(value)
            except ValueError as error:
                raise InvalidField(column, f"{_quote(value)} {error}") from None
            except AmbiguousDate as error:
                raise UsageError(f"line {line}, column {column}: {_quote(value)} {error}") from None
        try:
            row = self._build(**read)
            check_message(row, self._required)
            check_row(row)
        except InvalidField as error:
            column = error.field.removeprefix("community.")
            if column.startswith("media[") and "media" not in read:
                column = "media_url"
            raise InvalidField(column, error.problem) from None
        return row


def _as_timestamp(time: datetime) -> dict[str, int]:
    """Protobuf takes a datetime too, but converts it three times as slowly."""
    elapsed = time - EPOCH
    return {"seconds": elapsed.days * DAY + elapsed.seconds, "nanos": elapsed.microseconds * 1000}


def _with_custom_fields(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Moves the columns that `--map` has named `custom.NAME` into `custom`."""
    if not (mapped := [column for column in values if column.startswith(CUSTOM_PREFIX)]):
        return values
    rest = {column: value for column, value in values.items() if column not in mapped}
    try:
        custom = cells.json_object(rest.get("custom") or {})
    except ValueError as error:
        raise InvalidField("custom", f"{_quote(rest['custom'])} {error}") from None
    for column in (column for column in mapped if values[column] not in (None, "")):
        if (name := column.removeprefix(CUSTOM_PREFIX)) in custom:
            raise InvalidField("custom", f"already has {name!r}, which --map would replace")
        custom[name] = values[column]
    return {**rest, "custom": custom or None}


def _quote(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
