"""Prints the event stream as JSON Lines."""

import json
import logging
from collections.abc import Sequence

from google.protobuf.json_format import MessageToDict

from circulo.events.v1.events_pb2 import EventKind
from circulo_cli.client import connect
from circulo_cli.terminal import warn
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import ClientSettings

_PREFIX = "EVENT_KIND_"


def print_events(
    settings: ClientSettings, resume_token: str, kinds: Sequence[str], with_resources: bool
) -> None:
    """Runs until it is interrupted. The last event of each message has the token to resume from."""
    chosen = [_kind(name) for names in kinds for name in names.split(",")]
    # The client logs each reconnection, without which a server that is down would seem quiet.
    logging.basicConfig(format="circulo: %(message)s")
    logging.getLogger("circulo.client").setLevel(logging.INFO)
    with connect(settings) as client:
        messages = client.watch_events(
            resume_token=resume_token.strip(), kinds=chosen, with_resources=with_resources
        )
        warn(f"circulo: watching from --resume-token {next(messages).resume_token}")
        for message in messages:
            lines = [MessageToDict(e, preserving_proto_field_name=True) for e in message.events]
            if lines:
                lines[-1]["resume_token"] = message.resume_token
                # ASCII escapes keep users' text from controlling the terminal.
                print("\n".join(map(json.dumps, lines)), flush=True)


def _kind(given: str) -> EventKind.ValueType:
    name = given.strip().upper().removeprefix(_PREFIX)
    names = sorted(key.removeprefix(_PREFIX) for key, number in EventKind.items() if number)
    if name not in names:
        raise UsageError(f"there is no kind {given!r}; there are {', '.join(names)}")
    return EventKind.Value(_PREFIX + name)
