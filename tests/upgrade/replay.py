"""Asks a server a recorded question. The release that is recorded and today's code both run it."""

from datetime import UTC, datetime

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message_factory import GetMessageClass

from tests.client import RPCS, reason_of, request_type
from tests.server import Server

# The network is written before this moment, and is questioned after it.
SAVED_AT = datetime(2026, 6, 15, 12, tzinfo=UTC).timestamp()
_MOST_ROUNDS = 1_000
# One job makes work for another, and this is longer than any such chain.
_QUIET_ROUNDS = 5


class ServerInThePast(Server):
    """Its clock moves only when told to, so a fixture's leases, logs and inboxes never age."""

    def now(self):
        return SAVED_AT + self.clock_offset

    def finish_all_jobs(self):
        # Counts are cached for a few seconds, and the jobs change some.
        self.clock_offset += 10
        quiet = 0
        for _ in range(_MOST_ROUNDS):
            busy = [job.name for job in self.process.jobs if self.step(job.name)]
            quiet = 0 if busy else quiet + 1
            if quiet == _QUIET_ROUNDS:
                return
        raise AssertionError(f"these jobs never end: {busy}")


def answer(server, rpc, request, keep=lambda field: True):
    """The whole answer as JSON: every page, or a stream's messages so far, or the refusal.

    `keep` says which fields to compare.
    """
    try:
        messages = list(_messages(server, rpc, ParseDict(request, request_type(rpc)())))
    except grpc.RpcError as error:
        return {"refused": error.code().name, "reason": reason_of(error)}
    whole = messages[0]
    for message in messages[1:]:
        whole.MergeFrom(message)
    if rpc == "ListAuditEntries":
        # Some of the questions are themselves audited.
        earlier = [entry for entry in whole.entries if entry.create_time.seconds < SAVED_AT]
        whole = type(whole)(entries=earlier)
    _prune(whole, keep)
    return as_json(whole)


def pruned(rpc, recorded, keep):
    """A recorded answer, with only the fields that `keep` says to compare."""
    if "refused" in recorded:
        return recorded
    message = ParseDict(recorded, GetMessageClass(RPCS[rpc].output_type)())
    _prune(message, keep)
    return as_json(message)


def as_json(message):
    return MessageToDict(message, preserving_proto_field_name=True)


def _messages(server, rpc, request):
    if not RPCS[rpc].server_streaming:
        yield (page := server.send(rpc, request.SerializeToString()))
        while getattr(page, "next_page_token", ""):
            request.page_token = page.next_page_token
            yield (page := server.send(rpc, request.SerializeToString()))
        return
    with server.send(rpc, request.SerializeToString()) as stream:
        yield stream.first
        if not rpc.startswith("Watch"):
            yield from stream.call
        elif not getattr(stream.first, "items", None):
            yield next(stream)


def _prune(message, keep):
    """Tokens and scores are a release's own business."""
    for field, value in message.ListFields():
        kind = field.message_type
        if field.name.endswith(("_token", "score", "terms")) or not keep(field):
            message.ClearField(field.name)
        elif kind and kind.full_name.startswith("circulo.") and not kind.GetOptions().map_entry:
            for each in [value] if hasattr(value, "ListFields") else value:
                _prune(each, keep)
