"""Turns a response's bytes into protobuf's JSON."""

import json
from typing import Any

from google.protobuf.descriptor import Descriptor

from circulo_core.api import wire
from circulo_core.runtime.pacing import Pacer
from circulo_server.http.message_classes import class_of

# A larger response is converted in pieces, with other calls served in between.
PIECE_BYTES = 64_000


async def to_json(message_type: Descriptor, data: bytes) -> bytes:
    convert = class_of(message_type).from_binary
    if len(data) <= PIECE_BYTES:
        return convert(data).to_json().encode()
    # By field, the JSON of its value, or of each run of a list's items.
    values: dict[str, list[str]] = {}
    pacer = Pacer()
    for start, end in wire.pieces(data, PIECE_BYTES):
        for name, value in json.loads(convert(data[start:end]).to_json()).items():
            values.setdefault(name, []).append(_dumped(value))
        await pacer.rest()
    members = [f'"{name}":{_joined(parts)}' for name, parts in values.items()]
    return f"{{{','.join(members)}}}".encode()


def _dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _joined(parts: list[str]) -> str:
    """Only a list or a map has several parts, whose brackets are taken off and put back once."""
    first = parts[0]
    return first if len(parts) == 1 else first[0] + ",".join(p[1:-1] for p in parts) + first[-1]
