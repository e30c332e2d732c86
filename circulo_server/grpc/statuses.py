"""Ends a call with an error's status, and leaves nothing behind that holds its request."""

from typing import Any, TypeAlias

import grpc
from google.rpc import code_pb2, status_pb2
from grpc_status import rpc_status

from circulo_core.errors import ApiError
from circulo_server.refusals import details_of, forget_frames

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"


async def refuse(context: Context, error: ApiError) -> None:
    """Aborts the call with the error's status. The handler must return right afterwards.

    Setting the status and returning would send an empty message first, after which clients' retry
    policies no longer apply. So the call is aborted, and gRPC's exception goes no further.
    """
    forget_frames(error)
    status = status_pb2.Status(code=code_pb2.Code.Value(error.reason.code), message=error.message)
    for detail in details_of(error):
        status.details.add().Pack(detail)
    sent = rpc_status.to_status(status)
    try:
        await context.abort(sent.code, sent.details, sent.trailing_metadata)
    except grpc.aio.AbortError as aborted:
        # The context keeps this exception, whose traceback would keep the context.
        forget_frames(aborted)
