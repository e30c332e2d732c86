"""Entries of the audit trail, which the post service keeps for all."""

import uuid
from typing import Any

from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_EXPORT, AuditAction, AuditEntry
from circulo_core.api.auth import caller


def audit_entry(action: AuditAction.ValueType, **fields: Any) -> AuditEntry:
    """Its id lets it be sent twice and kept once."""
    return AuditEntry(entry_id=str(uuid.uuid4()), action=action, **fields)


def export_entry(only_user_id: str) -> AuditEntry:
    actor_id = caller.current.get().subject
    return audit_entry(AUDIT_ACTION_EXPORT, actor_id=actor_id, as_admin=True, user_id=only_user_id)
