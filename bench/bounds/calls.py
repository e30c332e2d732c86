"""Calls any public RPC with a request's bytes, without the client's retries."""

from typing import Any

import grpc
from google.protobuf import message_factory

from circulo.contract import RPCS, path_of

_TIMEOUT_SECONDS = 120
# A watch never ends by itself.
_WATCH_SECONDS = 1


def request_of(name: str, fields: dict[str, Any]) -> Any:
    return message_factory.GetMessageClass(RPCS[name].input_type)(**fields)


def send(channel: grpc.Channel, name: str, data: bytes) -> Any:
    """The answer, or the last message of a stream."""
    rpc, is_watch = RPCS[name], name.startswith("Watch")
    last = b""
    method: Any = channel.unary_stream if rpc.server_streaming else channel.unary_unary
    answer = method(path_of(rpc))(data, timeout=_WATCH_SECONDS if is_watch else _TIMEOUT_SECONDS)
    try:
        for message in answer if rpc.server_streaming else [answer]:
            last = message
    except grpc.RpcError as error:
        if not (is_watch and last and error.code() is grpc.StatusCode.DEADLINE_EXCEEDED):
            raise
    return message_factory.GetMessageClass(rpc.output_type).FromString(last)
