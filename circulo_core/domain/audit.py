"""Entries of the audit trail, which the post service stores for all services."""

import uuid
from typing import Any

from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_EXPORT, AuditAction, AuditEntry
from circulo_core.api.auth import caller


def audit_entry(action: AuditAction.ValueType, **fields: Any) -> AuditEntry:
    """The random `entry_id` lets the audit trail ignore an entry that is sent twice."""
    return AuditEntry(entry_id=str(uuid.uuid4()), action=action, **fields)


def export_entry(only_user_id: str) -> AuditEntry:
    actor_id = caller.current.get().subject
    return audit_entry(AUDIT_ACTION_EXPORT, actor_id=actor_id, as_admin=True, user_id=only_user_id)
