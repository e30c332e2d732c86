"""Ends a call with an error's status, and leaves nothing behind that holds its request."""

from typing import Any, TypeAlias

import grpc
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status

from circulo_core.errors import ApiError, InvalidField, RateLimited

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"


async def refuse(context: Context, error: ApiError) -> None:
    """Aborts the call with the error's status. The handler must return right afterwards.

    Setting the status and returning would send an empty message first, after which clients' retry
    policies no longer apply. So the call is aborted, and gRPC's exception goes no further.
    """
    forget_frames(error)
    status = status_pb2.Status(code=code_pb2.Code.Value(error.reason.code), message=error.message)
    info = error_details_pb2.ErrorInfo(reason=error.reason.name, domain="circulo")
    if isinstance(error, InvalidField):
        info.metadata["field"] = error.field
    status.details.add().Pack(info)
    if isinstance(error, RateLimited):
        retry = error_details_pb2.RetryInfo()
        retry.retry_delay.FromMilliseconds(int(error.retry_seconds * 1000) + 1)
        status.details.add().Pack(retry)
    sent = rpc_status.to_status(status)
    try:
        await context.abort(sent.code, sent.details, sent.trailing_metadata)
    except grpc.aio.AbortError as aborted:
        # The context keeps this exception, whose traceback would keep the context.
        forget_frames(aborted)


def forget_frames(error: BaseException) -> None:
    """Drops the tracebacks of an error and its causes.

    A traceback's frames hold the request, and often the error too, as a batch's results do. Only
    the garbage collector would free such a cycle, and it counts objects rather than bytes.
    """
    causes = error.__cause__, error.__context__
    error.__traceback__ = error.__cause__ = error.__context__ = None
    for cause in filter(None, causes):
        forget_frames(cause)
