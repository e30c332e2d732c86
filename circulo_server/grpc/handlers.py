"""The one way from the socket to a servicer. It admits, authorizes, checks and measures each call,
and turns errors into statuses.

Every RPC is registered as if its client streamed, which is the same on the wire. gRPC then leaves
the request unread until its token, scope and rate have passed and its caller has a turn.
"""

import asyncio
import logging
from collections.abc import Hashable, Iterator, Mapping
from contextlib import aclosing, contextmanager, nullcontext, suppress
from functools import partial
from time import monotonic
from typing import Any

import grpc

from circulo.reasons import Reason
from circulo_core.api import limits
from circulo_core.api.auth import caller
from circulo_core.api.auth.caller import ANYONE, Caller
from circulo_core.api.auth.rates import Rates
from circulo_core.api.auth.tokens import Verifier
from circulo_core.api.rpc import Api
from circulo_core.errors import ApiError, InvalidField
from circulo_core.runtime import metrics, tracing
from circulo_core.runtime.bulk_pacing import BulkPacer, ordinary_calls
from circulo_core.runtime.deadlines import deadline
from circulo_server.admission import Admission
from circulo_server.endpoint import Endpoint
from circulo_server.gate import Gate
from circulo_server.grpc.statuses import Context, forget_frames, refuse
from circulo_server.request_queues import ReadSlots, Turns
from circulo_server.stream_buffers import Outbox, Sender

logger = logging.getLogger(__name__)

# A caller who gives up sooner than the slowest ceiling isn't counted against availability.
_PATIENCE = 0.8
# A client takes an answer up to HTTP/2's first window without having to read it.
_WINDOW_BYTES = 65_535


class Interceptor:
    def __init__(self, admission: Admission, verifier: Verifier | None, rates: Rates) -> None:
        self._admission = admission
        self._verifier = verifier
        self._rates = rates
        self._gate = Gate()
        # Users have everything apart from back ends, so that they can't hold a back end up.
        self._user_turns = Turns(limits.USER_CALLS)
        self._user_reads = ReadSlots(limits.READS_AT_ONCE, limits.SLOW_READS)
        self._user_watches = Outbox(limits.USER_UNREAD_BYTES)
        self._connection_turns = Turns(limits.CONNECTION_READS)
        self._back_end_reads = ReadSlots(limits.READS_AT_ONCE, limits.SLOW_READS)
        self._back_end_watches = Outbox(limits.CONNECTION_UNREAD_BYTES)
        self._import_turns = Turns(limits.CONNECTION_IMPORTS)
        self._imports = asyncio.Semaphore(limits.IMPORTS_AT_ONCE)
        self._exports = Outbox(limits.UNREAD_BYTES)

    def serve(self, server: grpc.aio.Server, api: Api) -> None:
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            rpc.name: grpc.stream_stream_rpc_method_handler(
                partial(self._stream, Endpoint(api, rpc))
            )
            if rpc.server_streaming
            else grpc.stream_unary_rpc_method_handler(partial(self._unary, Endpoint(api, rpc)))
            for rpc in api.descriptor.methods
        }
        name = api.descriptor.full_name
        # Public calls wait in gRPC's one general queue. A registered method has its own.
        if api.is_public:
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
        else:
            server.add_registered_method_handlers(name, handlers)

    async def require_token(self, context: Context) -> None:
        await self._caller(self._metadata(context))

    async def _unary(self, endpoint: Endpoint, _: object, context: Context) -> bytes:
        began, metadata = monotonic(), self._metadata(context)
        if (seconds := context.time_remaining()) is not None:
            deadline.set(began + seconds)
        try:
            with (
                tracing.served(endpoint.name, metadata, may_begin=endpoint.is_public),
                _without_surprises(endpoint),
                self._admission if endpoint.is_public else nullcontext(),
            ):
                who = await self._authorize(endpoint, metadata)
                if _is_user(endpoint, who):
                    answer = await self._answer_user(endpoint, who, context)
                elif endpoint.is_import:
                    answer = await self._answer_import(endpoint, who, context)
                else:
                    answer = await self._answer(endpoint, await self._read(endpoint, who, context))
        except BaseException as error:
            _measure(endpoint, began, error)
            if not isinstance(error, ApiError):
                forget_frames(error)
                raise
            await refuse(context, error)
            return b""
        _measure(endpoint, began, None)
        return answer

    async def _answer(self, endpoint: Endpoint, request: Any) -> bytes:
        if endpoint.is_import or not endpoint.is_public:
            response = await endpoint.method(request)
        else:
            with ordinary_calls:
                async with self._gate:
                    response = await endpoint.method(request)
        return response if isinstance(response, bytes) else bytes(response.SerializeToString())

    async def _answer_user(self, endpoint: Endpoint, who: Caller, context: Context) -> bytes:
        """A user's turn lasts until their client has taken the answer."""
        await self._take_turn(endpoint, self._user_turns, who.subject)
        answer = b""
        try:
            request = await _request(endpoint, who, self._user_reads, context)
            answer = await self._answer(endpoint, request)
            return answer
        finally:
            if len(answer) > _WINDOW_BYTES:
                context.add_done_callback(lambda _: self._user_turns.give_back(who.subject))  # type: ignore[arg-type]
            else:
                self._user_turns.give_back(who.subject)

    async def _answer_import(self, endpoint: Endpoint, who: Caller, context: Context) -> bytes:
        """An import's turn lasts to its end, because it holds its request's bytes until then."""
        connection = context.peer()
        await self._take_turn(endpoint, self._import_turns, connection)
        try:
            async with self._imports:
                rows = await _request(endpoint, who, self._back_end_reads, context)
                return await self._answer(endpoint, rows)
        finally:
            self._import_turns.give_back(connection)

    async def _stream(self, endpoint: Endpoint, _: object, context: Context) -> None:
        began = monotonic()

        # Its frame, and so its message, is freed even while the status waits for a stalled client.
        async def send_all(request: Any, sender: Sender) -> None:
            nonlocal began
            pacer = BulkPacer()
            async with aclosing(endpoint.method(request)) as responses:
                async for response in responses:
                    if began:
                        _measure(endpoint, began, None)
                        began = 0
                    data = response.SerializeToString()
                    del response
                    # It waits for the client, so a slow one holds this message and no more.
                    await sender.send(data, is_divisible=endpoint.is_export)
                    del data
                    if endpoint.is_export:
                        await pacer.rest()

        try:
            with _without_surprises(endpoint):
                with self._admission:
                    who = await self._authorize(endpoint, self._metadata(context))
                    request = await self._read(endpoint, who, context)
                outbox, holder = self._outbox_of(endpoint, who, context)
                with self._holding_stream(endpoint, who):
                    async with (
                        outbox.sender(context, holder) as sender,
                        self._admission.stream(who.expiry),
                    ):
                        await send_all(request, sender)
        except ApiError as error:
            if began:
                _measure(endpoint, began, error)
            await refuse(context, error)
        except asyncio.CancelledError as error:
            forget_frames(error)
            raise

    async def _authorize(self, endpoint: Endpoint, metadata: Mapping[str, str]) -> Caller:
        who, rule = await self._caller(metadata), endpoint.rule
        rule.check_scope(who)
        if _is_user(endpoint, who):
            await self._rates.count(who.subject, rule.rate)
        caller.current.set(who)
        return who

    async def _read(self, endpoint: Endpoint, who: Caller, context: Context) -> Any:
        """Reads the request in a turn that lasts only that long."""
        if _is_user(endpoint, who):
            turns, reads, holder = self._user_turns, self._user_reads, who.subject
        else:
            turns, reads, holder = self._connection_turns, self._back_end_reads, context.peer()
        await self._take_turn(endpoint, turns, holder)
        try:
            return await _request(endpoint, who, reads, context)
        finally:
            turns.give_back(holder)

    async def _take_turn(self, endpoint: Endpoint, turns: Turns, holder: Hashable) -> None:
        if endpoint.is_public and turns.must_wait(holder):
            with self._admission.standing_aside():
                await turns.take(holder)
        else:
            await turns.take(holder)

    def _outbox_of(self, endpoint: Endpoint, who: Caller, context: Context) -> tuple[Outbox, str]:
        if _is_user(endpoint, who):
            return self._user_watches, who.subject
        return self._exports if endpoint.is_export else self._back_end_watches, context.peer()

    async def _caller(self, metadata: Mapping[str, str]) -> Caller:
        if self._verifier is None:
            return ANYONE
        return await self._verifier.caller(metadata.get("authorization", ""))

    def _metadata(self, context: Context) -> Mapping[str, Any]:
        is_needed = self._verifier or tracing.tracer
        return dict(context.invocation_metadata() or ()) if is_needed else {}

    @contextmanager
    def _holding_stream(self, endpoint: Endpoint, who: Caller) -> Iterator[None]:
        with self._rates.stream(who.subject) if who.is_user else nullcontext():
            metrics.STREAMS.add(1, endpoint.labels)
            try:
                # The client may leave during a write.
                with suppress(grpc.aio.InternalError):
                    yield
            finally:
                metrics.STREAMS.add(-1, endpoint.labels)


def _is_user(endpoint: Endpoint, who: Caller) -> bool:
    """The tokens that services sign have no `service` scope either, but their RPCs have no rate."""
    return bool(endpoint.rule.rate) and who.is_user


async def _request(endpoint: Endpoint, who: Caller, reads: ReadSlots, context: Context) -> Any:
    if (data := await reads.read(context)) is None:
        raise InvalidField(endpoint.request_name, "is required")
    return await endpoint.request(data, who)


@contextmanager
def _without_surprises(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except ApiError:
        raise
    except Exception:
        logger.exception("%s failed", endpoint.name)
        raise ApiError(Reason.INTERNAL_ERROR, "the server's log has the cause") from None


def _measure(endpoint: Endpoint, began: float, error: BaseException | None) -> None:
    """A stream is measured up to its first message."""
    if not metrics.is_on:
        return
    now, code, is_our_fault = monotonic(), "OK", False
    if isinstance(error, ApiError):
        code, is_our_fault = error.reason.code, error.is_our_fault
    elif error:
        # The client's own clock runs out a little before ours does.
        code = "DEADLINE_EXCEEDED" if now > deadline.get() - 0.05 else "CANCELLED"
        is_our_fault = now - began > _PATIENCE
    outcome = {"code": code, "failed": str(is_our_fault).lower()}
    metrics.RPC_DURATION.record(now - began, endpoint.labels | outcome)
