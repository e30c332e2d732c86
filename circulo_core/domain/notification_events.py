"""Builds the events that a service appends to its log when someone is to be notified."""

from collections.abc import Iterable

from circulo.internal.notification.v1.notification_pb2 import NotificationEvent
from circulo.notification.v1.notification_pb2 import NotificationKind


def notices(
    kind: NotificationKind.ValueType,
    user_ids: Iterable[str],
    actor_id: str,
    ref: str,
    now: float,
    is_undone: bool = False,
) -> list[NotificationEvent]:
    """One event for each distinct user except the actor, who isn't told of their own action."""
    return [
        NotificationEvent(
            kind=kind,
            user_id=user_id,
            actor_id=actor_id,
            ref=ref,
            millis=int(now * 1000),
            is_undone=is_undone,
        )
        for user_id in dict.fromkeys(user_ids)
        if user_id and user_id != actor_id
    ]
