"""How commands reach a server, and what they say when they can't."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import grpc

from circulo_core.errors import UsageError
from circulo_core.settings import ClientSettings
from circulo_core.targets import CHANNEL_OPTIONS, grpc_target

TIMEOUT = 10


@contextmanager
def connect(settings: ClientSettings, service: str) -> Iterator[grpc.Channel]:
    target = settings.target_of(service)
    with grpc.insecure_channel(grpc_target(target), CHANNEL_OPTIONS) as channel:
        try:
            yield channel
        except grpc.RpcError as error:
            raise UsageError(_explain(cast(grpc.Call, error), service, target)) from None


def _explain(error: grpc.Call, service: str, target: str) -> str:
    metadata: Any = error.trailing_metadata() or ()
    if "grpc-status-details-bin" in dict(metadata):
        return error.details()
    flags = f"--target or --{service}-target"
    match error.code():
        case grpc.StatusCode.UNAVAILABLE:
            return f"no server answers at {target}; start `circulo serve`, or pass {flags}"
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return f"the server at {target} didn't answer in time"
        case grpc.StatusCode.UNIMPLEMENTED:
            return f"the server at {target} doesn't run the {service} service; pass {flags}"
    return f"the server at {target} answered {error.code().name}: {error.details()}"
