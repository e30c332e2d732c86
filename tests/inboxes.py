"""Shorthands for tests of notifications."""

from circulo.internal.notification.v1.notification_pb2 import NotificationEvent
from circulo.notification.v1.notification_pb2 import NOTIFICATION_KIND_REACTION, NotificationKind
from circulo_core.domain.sources import post_ref
from notification_svc import store


def brief(row):
    kind = NotificationKind.Name(row.kind).removeprefix("NOTIFICATION_KIND_").lower()
    about = row.comment.comment_id or row.post.post_id or row.community.community_id
    return f"{kind} {','.join(user.user_id for user in row.actors)} {about}".strip()


def told(net, viewer="v", **fields):
    """The inbox in brief. Its unread rows must be as many as the count says."""
    net.notify()
    rows = net.inbox(viewer, **fields)
    assert net.GetUnreadCount(viewer_id=viewer).count == sum(row.is_unread for row in rows)
    return [brief(row) + "*" * row.is_unread for row in rows]


def mark_read(net, viewer="v"):
    net.notify()
    net.MarkRead(actor_id=viewer, read_token=net.ListNotifications(viewer_id=viewer).read_token)


def crowd(net, count):
    fans = [f"fan{n}" for n in range(count)]
    net.load("ImportUsers", [{"user_id": fan} for fan in fans])
    return fans


def react_in_bulk(net, post_ids, fans):
    """Leaves what calls to SetReaction on v's posts would, in a hundredth of their time."""
    pairs = [(fan, post_id) for fan in fans for post_id in post_ids]
    net.load("ImportReactions", [{"user_id": fan, "post_id": post_id} for fan, post_id in pairs])
    common = {"kind": NOTIFICATION_KIND_REACTION, "user_id": "v", "millis": int(net.now() * 1000)}
    notices = [
        NotificationEvent(actor_id=fan, ref=post_ref(post_id), **common) for fan, post_id in pairs
    ]
    net.sql("notification", lambda connection: store.add(connection, net.now(), notices))


def counts(net):
    net.notify()
    return [(row.actor_count, row.new_actor_count) for row in net.inbox("v")]


def stored_acts(net):
    return len(net.every_row()["notification_acts"])
