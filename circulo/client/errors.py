"""What a failed call raises: a class for each status code, with the server's reason."""

import re
from typing import Any

import grpc
from google.protobuf.message import Message
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from grpc_status import rpc_status

from circulo.reasons import Reason

_NEVER_CONNECTED = re.compile("(?i)failed to connect|resol|connections to all")
_TLS_TROUBLE = re.compile("(?i)handshake|tls|ssl|peer name|verif|socket closed|reset")


class BadToken(ValueError):
    """The token is malformed, so the call was never sent."""


class CirculoError(Exception):
    code = grpc.StatusCode.UNKNOWN
    # One of `Reason`, or empty if no server gave one.
    reason = ""
    # With `INVALID_FIELD`, the path of the invalid field.
    field = ""
    # With `RATE_LIMITED`, the seconds to wait before retrying.
    retry_after = 0.0
    # The request as sent, with any id that the client generated. Pass it to `client.call` to retry.
    request: Message
    # The service that was called, such as `feed`.
    service = ""

    @property
    def is_transient(self) -> bool:
        is_busy = self.reason in (Reason.OVERLOADED, Reason.RATE_LIMITED)
        return is_busy or self.code is grpc.StatusCode.UNAVAILABLE


class InvalidArgument(CirculoError): ...


class Unauthenticated(CirculoError): ...


class PermissionDenied(CirculoError): ...


class NotFound(CirculoError): ...


class AlreadyExists(CirculoError): ...


class FailedPrecondition(CirculoError): ...


class OutOfRange(CirculoError):
    """The events after a `resume_token` are no longer kept."""


class ResourceExhausted(CirculoError): ...


class Unavailable(CirculoError):
    """A write may have happened all the same."""


class DeadlineExceeded(CirculoError):
    """A write may have happened all the same."""


_BY_CODE_NAME = {kind.__name__: kind for kind in CirculoError.__subclasses__()}


def error_of(failed: Any, request: Message, service: str, target: str) -> CirculoError:
    """Converts a `grpc.RpcError` of the blocking or the asyncio API."""
    code, details = failed.code(), failed.details() or ""
    info, retry = ErrorInfo(), RetryInfo()
    status = rpc_status.from_call(failed)
    for detail in status.details if status else ():
        _ = detail.Unpack(info) or detail.Unpack(retry)
    kind = _BY_CODE_NAME.get(code.name.title().replace("_", ""), CirculoError)
    error = kind(details if info.reason else _without_answer(code, details, service, target))
    error.code, error.reason, error.request = code, info.reason, request
    error.service = service
    error.field = info.metadata.get("field", "")
    error.retry_after = retry.retry_delay.ToMilliseconds() / 1000
    if info.reason == Reason.TOKEN_MISSING:
        error.add_note("Give the client a `token`.")
    return error


def _without_answer(code: grpc.StatusCode, details: str, service: str, target: str) -> str:
    match code:
        case grpc.StatusCode.UNAVAILABLE if not _NEVER_CONNECTED.search(details):
            return f"the connection to {target} was lost: {details}"
        case grpc.StatusCode.UNAVAILABLE if _TLS_TROUBLE.search(details):
            return f"can't connect to the server at {target}; check that both or neither use TLS"
        case grpc.StatusCode.UNAVAILABLE:
            return f"no server answers at {target}; start `circulo serve`, or change the target"
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return f"the server at {target} didn't answer in time"
        case grpc.StatusCode.UNIMPLEMENTED:
            return (
                f"the server at {target} doesn't run the {service} service; give that one's target"
            )
    return f"the server at {target} answered {code.name}: {details}"
