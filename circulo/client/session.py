"""What the blocking and the asyncio client share: options, channels, and when to try again."""

import copy
import json
import logging
import random
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any, Self

import grpc
import tenacity
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc.aio import Metadata

from circulo.client.errors import BadToken, CirculoError, error_of
from circulo.contract import RPCS, path_of, service_of
from circulo.interaction.v1.comment_pb2 import CreateCommentRequest
from circulo.post.v1.post_pb2 import CreatePostRequest
from circulo.reasons import Reason
from circulo.targets import (
    DEFAULT_ADDRESS,
    SERVICES,
    BadTarget,
    grpc_target,
    open_channel,
)

logger = logging.getLogger("circulo.client")

# A JWT, or a function that returns the current JWT and is called for each attempt.
Token = str | Callable[[], str] | None

_BY_REQUEST = {rpc.input_type: rpc for rpc in RPCS.values()}
# The status codes that end a stream when a connection or a proxy fails.
_BROKEN_OFF = ("CANCELLED", "DEADLINE_EXCEEDED", "INTERNAL", "UNKNOWN")
_BACKOFF = tenacity.wait_exponential(0.1, max=2) + tenacity.wait_random(0, 0.1)
_OPTIONS = (
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    # A batch of the largest posts exceeds gRPC's default limit of 4 MiB.
    ("grpc.max_receive_message_length", -1),
    # Without pings, a stream would wait for ever on a server that has vanished.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
)


class Session:
    # `grpc` or `grpc.aio`.
    _GRPC: Any

    def __init__(
        self,
        target: str = DEFAULT_ADDRESS,
        *,
        targets: Mapping[str, str] | None = None,
        token: Token = None,
        timeout: float = 10,
        retries: int = 6,
        credentials: grpc.ChannelCredentials | None = None,
        options: Sequence[tuple[str, Any]] = (),
    ) -> None:
        """`targets` overrides `target` by service. `timeout` is seconds for a call with retries."""
        self._targets = dict.fromkeys(SERVICES, target) | dict(targets or {})
        if unknown := self._targets.keys() - {*SERVICES}:
            raise BadTarget(
                f"there is no service {min(unknown)!r}; there are {', '.join(SERVICES)}"
            )
        for each in self._targets.values():
            grpc_target(each)
        self._token, self._timeout, self._retries = token, timeout, retries
        self._credentials, self._options = credentials, [*_OPTIONS, *options]
        self._channels: dict[str, Any] = {}
        self._closed, self._is_view = Event(), False

    def with_options(self, *, token: Token = None, timeout: float | None = None) -> Self:
        """A view that shares this client's connections, and so is cheap to make for each call."""
        view = copy.copy(self)
        view._is_view = True
        view._token = self._token if token is None else token
        view._timeout = self._timeout if timeout is None else timeout
        return view

    def _begin_closing(self) -> list[Any]:
        """Returns the channels to close. A view has none of its own."""
        if self._is_view:
            return []
        self._closed.set()
        return list(self._channels.values())

    def _channel(self, service: str) -> Any:
        """Opens a channel on first use, which for asyncio is inside the event loop."""
        if self._closed.is_set():
            raise ValueError("the client is closed")
        if (target := self._targets[service]) not in self._channels:
            channel = open_channel(self._GRPC, target, self._credentials, self._options)
            self._channels.setdefault(target, channel)
        return self._channels[target]

    def _send(self, request: Message, timeout: float | None = None) -> Any:
        rpc = _rpc_of(request)
        channel = self._channel(service_of(rpc))
        method = (channel.unary_stream if rpc.server_streaming else channel.unary_unary)(
            path_of(rpc),
            type(request).SerializeToString,
            GetMessageClass(rpc.output_type).FromString,
        )
        # gRPC's own call credentials work only over TLS.
        token = self._token() if callable(self._token) else self._token or ""
        if not (isinstance(token, str) and re.fullmatch(r"[\w.=-]*", token, re.ASCII)):
            raise BadToken("the token must be a JWT alone, as `circulo token` prints it")
        metadata = [("authorization", f"Bearer {token}")] if token else []
        return method(request, timeout=timeout, metadata=metadata)

    @contextmanager
    def _explaining(self, request: Message) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failed:
            raise self._error_of(failed, request) from failed

    def _error_of(self, failed: grpc.RpcError, request: Message) -> CirculoError:
        service = service_of(_rpc_of(request))
        return error_of(failed, request, service, self._targets[service])

    def _policy(self, is_resuming: bool = False) -> dict[str, Any]:
        """Retry options for tenacity. A stream that has worked once is retried without limit."""

        def may_pass(error: BaseException) -> bool:
            return isinstance(error, CirculoError) and (
                self._may_resume(error) if is_resuming else error.is_transient
            )

        tries, seconds = self._retries + 1, self._timeout
        limit = tenacity.stop_after_attempt(tries) | tenacity.stop_before_delay(seconds)
        return {
            "retry": tenacity.retry_if_exception(may_pass),
            "wait": _wait,
            "stop": tenacity.stop_never if is_resuming else limit,
            "reraise": True,
        }

    def _seconds_to_resume(self, error: CirculoError) -> float:
        """Raises `error` unless the stream can resume. Jittered, as many streams end at once."""
        if not (resume_field(error.request) and self._may_resume(error)):
            raise error
        logger.info("resuming %s: %s", _rpc_of(error.request).name, error)
        return random.uniform(0.1, 1)

    def _may_resume(self, error: CirculoError) -> bool:
        if error.reason == Reason.TOKEN_EXPIRED:
            return callable(self._token)
        return error.is_transient or (not error.reason and error.code.name in _BROKEN_OFF)

    def _late(self, request: Message) -> CirculoError:
        """The error for a watch whose first message is late. gRPC has no deadline for just that."""
        failed = grpc.aio.AioRpcError(grpc.StatusCode.DEADLINE_EXCEEDED, Metadata(), Metadata())
        return self._error_of(failed, request)


def prepared(given: Message) -> Any:
    """A copy of the request, with an id for any new post or comment so that retries are safe."""
    request = copy.deepcopy(given)
    if isinstance(request, CreatePostRequest):
        request.post.post_id = request.post.post_id or str(uuid.uuid4())
    elif isinstance(request, CreateCommentRequest):
        request.comment.comment_id = request.comment.comment_id or str(uuid.uuid4())
    return request


def note_progress(request: Message, response: Message) -> None:
    if field := resume_field(request):
        setattr(request, field, getattr(response, field))


def resume_field(request: Message) -> str:
    """The name of the token field that resumes a watch, or "" for any other stream."""
    return next((name for name in ("since_token", "resume_token") if hasattr(request, name)), "")


def _rpc_of(request: Any) -> MethodDescriptor:
    if request.DESCRIPTOR not in _BY_REQUEST:
        raise TypeError(f"{request.DESCRIPTOR.name} is no RPC's request")
    return _BY_REQUEST[request.DESCRIPTOR]


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(getattr(error, "retry_after", 0.0), _BACKOFF(state))
