"""The path from a transport to a handler: token, rate, validation, handler, error, metrics.

A call's request stays unread until its token, scope and rate have passed and its caller has a turn.
Every failure leaves this module as an `ApiError`, which the transport turns into its own status.
"""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager, nullcontext, suppress
from time import monotonic
from typing import Any, NamedTuple

from circulo.reasons import Reason
from circulo_core.api import limits
from circulo_core.api.auth import caller
from circulo_core.api.auth.caller import ANYONE, Caller
from circulo_core.api.auth.rates import Rates
from circulo_core.api.auth.tokens import Verifier
from circulo_core.errors import ApiError, InvalidField
from circulo_core.runtime import metrics, tracing
from circulo_core.runtime.deadlines import deadline
from circulo_core.runtime.pacing import BulkPacer, ordinary_calls
from circulo_server.admission import Admission
from circulo_server.call import Call, ClientGone
from circulo_server.endpoint import Endpoint
from circulo_server.request_queues import ReadSlots, Turns
from circulo_server.stream_buffers import Sender, StreamBuffers

logger = logging.getLogger(__name__)

# A caller who gives up sooner than this, the highest latency goal, isn't counted as our failure.
_PATIENCE_SECONDS = 0.8
# Either transport takes a response up to this size even if the client isn't reading.
_WINDOW_BYTES = 65_535


class _Quotas(NamedTuple):
    """Users and back ends have separate quotas, so that users can't delay a back end."""

    turns: Turns
    reads: ReadSlots
    watches: StreamBuffers

    @classmethod
    def of(cls, calls: int, unread_bytes: int) -> "_Quotas":
        reads = ReadSlots(limits.READS_AT_ONCE, limits.SLOW_READS)
        return cls(Turns(calls), reads, StreamBuffers(unread_bytes))


class Dispatcher:
    def __init__(self, admission: Admission, verifier: Verifier | None, rates: Rates) -> None:
        self._admission = admission
        self._verifier = verifier
        self._rates = rates
        self._users = _Quotas.of(limits.USER_CALLS, limits.USER_UNREAD_BYTES)
        self._back_ends = _Quotas.of(limits.CONNECTION_READS, limits.CONNECTION_UNREAD_BYTES)
        self._import_turns = Turns(limits.CONNECTION_IMPORTS)
        self._imports = asyncio.Semaphore(limits.IMPORTS_AT_ONCE)
        self._exports = StreamBuffers(limits.UNREAD_BYTES)

    async def unary(self, endpoint: Endpoint, call: Call) -> bytes:
        began, metadata = monotonic(), self._metadata(call)
        if (seconds := call.seconds_left()) is not None:
            deadline.set(began + seconds)
        try:
            with tracing.served(endpoint.name, metadata, may_begin=endpoint.is_public):
                answer = await self._answer(endpoint, metadata, call)
        except BaseException as error:
            _measure(endpoint, began, error)
            raise
        _measure(endpoint, began, None)
        return answer

    async def stream(self, endpoint: Endpoint, call: Call) -> None:
        began = monotonic()

        async def send_all(request: Any, sender: Sender) -> None:
            nonlocal began
            pacer = BulkPacer()
            async with aclosing(endpoint.handler(request)) as responses:
                async for response in responses:
                    if began:
                        _measure(endpoint, began, None)
                        began = 0
                    data = _serialized(response)
                    del response
                    # Sending waits for the client, so a slow one holds this message and no more.
                    await sender.send(data, is_divisible=endpoint.is_export)
                    del data
                    if endpoint.is_export:
                        await pacer.rest()

        try:
            with suppress(ClientGone):
                with self._admission:
                    who = await self._authorize(endpoint, self._metadata(call))
                    request = await self._read(endpoint, who, call)
                quotas, holder = self._quotas_of(endpoint, who, call)
                buffers = self._exports if endpoint.is_export else quotas.watches
                with self._counting_stream(endpoint, who):
                    async with (
                        buffers.sender(call, holder) as sender,
                        self._admission.stream(who.expiry),
                    ):
                        await send_all(request, sender)
        except Exception as error:
            refusal = _for_the_caller(endpoint, error)
            if began:
                _measure(endpoint, began, refusal)
            raise refusal from None

    def end_streams(self) -> None:
        self._admission.end_streams()

    async def authenticate(self, metadata: Mapping[str, str]) -> Caller:
        if self._verifier is None:
            return ANYONE
        return await self._verifier.caller(metadata.get("authorization", ""))

    async def _authorize(self, endpoint: Endpoint, metadata: Mapping[str, str]) -> Caller:
        who, rule = await self.authenticate(metadata), endpoint.rule
        rule.check_scope(who)
        if rule.is_rate_limited(who):
            await self._rates.count(who.subject, rule.rate)
        caller.current.set(who)
        return who

    async def _answer(self, endpoint: Endpoint, metadata: Mapping[str, str], call: Call) -> bytes:
        try:
            with self._admission if endpoint.is_public else nullcontext():
                who = await self._authorize(endpoint, metadata)
                if endpoint.rule.is_rate_limited(who):
                    return await self._answer_user(endpoint, who, call)
                if endpoint.is_import:
                    return await self._answer_import(endpoint, who, call)
                return await self._handle(endpoint, await self._read(endpoint, who, call))
        except Exception as error:
            raise _for_the_caller(endpoint, error) from None

    async def _handle(self, endpoint: Endpoint, request: Any) -> bytes:
        if endpoint.is_import or not endpoint.is_public:
            return _serialized(await endpoint.handler(request))
        with ordinary_calls:
            return _serialized(await endpoint.handler(request))

    async def _answer_user(self, endpoint: Endpoint, who: Caller, call: Call) -> bytes:
        """A user's turn lasts until their client has taken the answer."""
        turns, answer = self._users.turns, b""
        await self._take_turn(endpoint, turns, who.subject)
        try:
            request = await _valid_request(endpoint, who, self._users.reads, call)
            answer = await self._handle(endpoint, request)
            return answer
        finally:
            if len(answer) > _WINDOW_BYTES:
                call.when_done(lambda: turns.give_back(who.subject))
            else:
                turns.give_back(who.subject)

    async def _answer_import(self, endpoint: Endpoint, who: Caller, call: Call) -> bytes:
        """An import's turn lasts to its end, because it holds its request's bytes until then."""
        connection = call.connection()
        await self._take_turn(endpoint, self._import_turns, connection)
        try:
            async with self._imports:
                rows = await _valid_request(endpoint, who, self._back_ends.reads, call)
                return await self._handle(endpoint, rows)
        finally:
            self._import_turns.give_back(connection)

    async def _read(self, endpoint: Endpoint, who: Caller, call: Call) -> Any:
        """Reads and validates the request, in a turn that lasts only that long."""
        quotas, holder = self._quotas_of(endpoint, who, call)
        await self._take_turn(endpoint, quotas.turns, holder)
        try:
            return await _valid_request(endpoint, who, quotas.reads, call)
        finally:
            quotas.turns.give_back(holder)

    async def _take_turn(self, endpoint: Endpoint, turns: Turns, holder: str) -> None:
        if not turns.try_to_take(holder):
            with self._admission.standing_aside() if endpoint.is_public else nullcontext():
                await turns.take(holder)

    def _quotas_of(self, endpoint: Endpoint, who: Caller, call: Call) -> tuple[_Quotas, str]:
        """The quotas that a call counts against, and whose share of them it uses."""
        if endpoint.rule.is_rate_limited(who):
            return self._users, who.subject
        return self._back_ends, call.connection()

    def _metadata(self, call: Call) -> Mapping[str, str]:
        return call.metadata() if self._verifier or tracing.tracer else {}

    @contextmanager
    def _counting_stream(self, endpoint: Endpoint, who: Caller) -> Iterator[None]:
        with self._rates.stream(who.subject) if who.is_user else nullcontext():
            metrics.STREAMS.add(1, endpoint.labels)
            try:
                yield
            finally:
                metrics.STREAMS.add(-1, endpoint.labels)


async def _valid_request(endpoint: Endpoint, who: Caller, reads: ReadSlots, call: Call) -> Any:
    if (data := await reads.read(call)) is None:
        raise InvalidField(endpoint.request_name, "is required")
    return await endpoint.request(data, who)


def _serialized(response: Any) -> bytes:
    """A handler returns a message, or bytes that it has serialized itself."""
    return response if isinstance(response, bytes) else bytes(response.SerializeToString())


def _for_the_caller(endpoint: Endpoint, error: Exception) -> ApiError:
    """Logs an unexpected error, and hides it from the caller."""
    if isinstance(error, ApiError):
        return error
    logger.error("%s failed", endpoint.name, exc_info=error)
    return ApiError(Reason.INTERNAL_ERROR, "the server's log has the cause")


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
        is_our_fault = now - began > _PATIENCE_SECONDS
    outcome = {"code": code, "failed": str(is_our_fault).lower()}
    metrics.RPC_DURATION.record(now - began, endpoint.labels | outcome)
