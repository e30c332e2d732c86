from enum import StrEnum, auto
from typing import Self


class Reason(StrEnum):
    """Why a server refused a call: the stable `ErrorInfo.reason`, with its gRPC status code."""

    code: str
    meaning: str

    def __new__(cls, name: str, code: str, meaning: str) -> Self:
        member = str.__new__(cls, name)
        member._value_, member.code, member.meaning = name, code, meaning
        return member

    @staticmethod
    def _generate_next_value_(name: str, *_: object, **__: object) -> str:
        return name

    INVALID_FIELD = auto(), "INVALID_ARGUMENT", "The metadata's `field` is missing or wrong"
    INVALID_TOKEN = auto(), "INVALID_ARGUMENT", "A cursor is damaged, or for another query"
    TOKEN_MISSING = auto(), "UNAUTHENTICATED", "The server has a key, and the call no JWT"
    TOKEN_EXPIRED = auto(), "UNAUTHENTICATED", "Get a new JWT"
    TOKEN_REJECTED = auto(), "UNAUTHENTICATED", "The JWT's signature or claims are wrong"
    SCOPE_REQUIRED = auto(), "PERMISSION_DENIED", "The JWT lacks the scope"
    WRONG_USER = auto(), "PERMISSION_DENIED", "A `user` token named someone else"
    BLOCKED = auto(), "PERMISSION_DENIED", "One of the two has blocked the other"
    BANNED = (
        auto(),
        "PERMISSION_DENIED",
        "The actor, or the invited user, is banned from the community",
    )
    SUSPENDED = auto(), "PERMISSION_DENIED", "The actor is suspended"
    NOT_A_MEMBER = auto(), "PERMISSION_DENIED", "Only members post in a community"
    NOT_THE_AUTHOR = auto(), "PERMISSION_DENIED", "It is someone else's"
    ROLE_REQUIRED = auto(), "PERMISSION_DENIED", "It takes a moderator, owner or admin"
    VIEWER_NOT_FOUND = auto(), "NOT_FOUND", "`viewer_id` is unknown or deleted"
    ACTOR_NOT_FOUND = auto(), "NOT_FOUND", "`actor_id` is unknown or deleted"
    USER_NOT_FOUND = auto(), "NOT_FOUND", "Unknown, deleted or suspended"
    COMMUNITY_NOT_FOUND = auto(), "NOT_FOUND", "Unknown, deleted, or hidden from the caller"
    POST_NOT_FOUND = auto(), "NOT_FOUND", "Absent, or hidden from the caller"
    COMMENT_NOT_FOUND = auto(), "NOT_FOUND", "Absent, or hidden from the caller"
    REPORT_NOT_FOUND = auto(), "NOT_FOUND", "Absent, or not the actor's to resolve"
    REMOVAL_NOT_FOUND = auto(), "NOT_FOUND", "The actor has no such removal to appeal"
    MEMBER_NOT_FOUND = auto(), "NOT_FOUND", "The user isn't an active member"
    REQUEST_NOT_FOUND = auto(), "NOT_FOUND", "The user hasn't asked to follow or join"
    ID_TAKEN = auto(), "ALREADY_EXISTS", "A different request has used the id"
    ID_DELETED = auto(), "ALREADY_EXISTS", "A deleted id is never used again"
    LAST_OWNER = auto(), "FAILED_PRECONDITION", "The community would have no owner"
    ALREADY_RESOLVED = auto(), "FAILED_PRECONDITION", "The report was closed otherwise"
    EVENTS_LOST = auto(), "OUT_OF_RANGE", "Events after the token are gone; export again"
    OVERLOADED = auto(), "RESOURCE_EXHAUSTED", "Back off, then retry"
    RATE_LIMITED = auto(), "RESOURCE_EXHAUSTED", "Wait for its `RetryInfo`"
    DEPENDENCY_UNAVAILABLE = auto(), "UNAVAILABLE", "A store or service is away; retry"
    INTERNAL_ERROR = auto(), "INTERNAL", "A bug; the server's log has the cause"
