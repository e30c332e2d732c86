"""What every transport does with an `ApiError` before it ends the call."""

from google.protobuf.message import Message
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo

from circulo_core.errors import ApiError, InvalidField, RateLimited


def details_of(error: ApiError) -> list[Message]:
    info = ErrorInfo(reason=error.reason.name, domain="circulo")
    if isinstance(error, InvalidField):
        info.metadata["field"] = error.field
    if isinstance(error, RateLimited):
        retry = RetryInfo()
        retry.retry_delay.FromMilliseconds(int(error.retry_seconds * 1000) + 1)
        return [info, retry]
    return [info]


def forget_frames(error: BaseException) -> None:
    """Drops the tracebacks of an error and its causes.

    A traceback's frames hold the request, and often the error too, as a batch's results do. Only
    the garbage collector would free such a cycle, and it counts objects rather than bytes.
    """
    causes = error.__cause__, error.__context__
    error.__traceback__ = error.__cause__ = error.__context__ = None
    for cause in filter(None, causes):
        forget_frames(cause)
