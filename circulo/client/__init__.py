"""The Python client, and the messages that its callers build most. See `docs/client.md`."""

from google.protobuf.field_mask_pb2 import FieldMask

from circulo.client.aio import Asyncio
from circulo.client.blocking import Blocking
from circulo.client.errors import (
    AlreadyExists,
    CirculoError,
    DeadlineExceeded,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    OutOfRange,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
)
from circulo.client.rpcs import Rpcs
from circulo.events.v1.events_pb2 import Event, EventKind
from circulo.feed.v1.feed_pb2 import Degradation, FeedFilter, FeedItem, FeedOrder
from circulo.graph.v1.community_pb2 import Community, MembershipState, Role
from circulo.graph.v1.follow_pb2 import FollowState
from circulo.graph.v1.user_pb2 import User
from circulo.interaction.v1.comment_pb2 import Comment, CommentItem
from circulo.notification.v1.notification_pb2 import Notification, NotificationKind
from circulo.post.v1.moderation_pb2 import ReportState
from circulo.post.v1.post_pb2 import Media, MediaKind, Post, Visibility
from circulo.reasons import Reason

__all__ = [
    "AlreadyExists",
    "AsyncClient",
    "CirculoError",
    "Client",
    "Comment",
    "CommentItem",
    "Community",
    "DeadlineExceeded",
    "Degradation",
    "Event",
    "EventKind",
    "FailedPrecondition",
    "FeedFilter",
    "FeedItem",
    "FeedOrder",
    "FieldMask",
    "FollowState",
    "InvalidArgument",
    "Media",
    "MediaKind",
    "MembershipState",
    "NotFound",
    "Notification",
    "NotificationKind",
    "OutOfRange",
    "PermissionDenied",
    "Post",
    "Reason",
    "ReportState",
    "ResourceExhausted",
    "Role",
    "Unauthenticated",
    "Unavailable",
    "User",
    "Visibility",
]


class Client(Rpcs, Blocking):
    """`client.follow(actor_id="ann", user_id="bob")`"""


class AsyncClient(Rpcs, Asyncio):
    """`await client.follow(actor_id="ann", user_id="bob")`"""
