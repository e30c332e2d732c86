"""Turns a request's JSON into protobuf's bytes, in bounded steps.

Unlike a binary request, a JSON one may hold no unknown field, because a misspelled `visibility`
would publish a private post.
"""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor

from circulo.internal.wire.v1.wire_pb2 import SerializedList
from circulo_core.api import limits
from circulo_core.errors import InvalidField
from circulo_core.runtime.pacing import BulkPacer
from circulo_server.http.json_faults import converted, fault_in, refuse_two_spellings

_BETWEEN_ROWS = re.compile(r"\s*(,)\s*|\s*\]\s*\}\s*\Z")
# Most rows are parsed from a copy of this many characters. The others take a second try.
_USUAL_ROW = 16_384


async def to_protobuf(rpc: MethodDescriptor, data: bytes) -> bytes:
    request_type, name = rpc.input_type, rpc.input_type.name
    try:
        text = data.decode("utf-8-sig") or "{}"
        if limits.request_bytes(rpc) > limits.REQUEST_BYTES:
            # Such a request is one list of rows. Parsed whole, it could take a second.
            (field,) = request_type.fields
            if opening := re.match(rf'\s*\{{\s*"{field.name}"\s*:\s*\[\s*(?=[^\s\]])', text):
                return b"".join([row async for row in _rows(field, text, opening.end())])
            if len(data) > limits.REQUEST_BYTES:
                raise InvalidField(name, f'must begin with {{"{field.name}": [')
        fields = _DECODER.decode(text)
    except RecursionError:
        raise InvalidField(name, "is nested too deeply") from None
    except ValueError as error:
        raise InvalidField(name, f"isn't valid JSON: {error}") from None
    return _converted(request_type, _with_camel_case_mask(fields))


async def _rows(field: FieldDescriptor, text: str, at: int) -> AsyncIterator[bytes]:
    """Yields each row from the offset `at` on, as a serialized request with that row alone."""
    assert field.message_type
    pacer, limit = BulkPacer(), limits.field_rules(field).max_items
    for index in range(limit):
        row, length = _row_at(text, at, path := f"{field.name}[{index}]")
        yield SerializedList(items=[_converted(field.message_type, row, path)]).SerializeToString()
        if not (after := _BETWEEN_ROWS.match(text, at + length)):
            raise json.JSONDecodeError("Expecting `,`, or `]}` and the end", text, at + length)
        if not after[1]:
            return
        at = after.end()
        await pacer.rest()
    raise InvalidField(field.name, f"has over the limit of {limit:,} items")


def _row_at(text: str, at: int, path: str) -> tuple[Any, int]:
    with suppress(json.JSONDecodeError):
        return _DECODER.raw_decode(text[at : at + _USUAL_ROW])
    try:
        return _DECODER.raw_decode(text[at : at + limits.REQUEST_BYTES])
    except json.JSONDecodeError as error:
        is_long = len(text) - at > limits.REQUEST_BYTES
        cause = json.JSONDecodeError(error.msg, text, at + error.pos)
        too_long = f", or is over the limit of {limits.REQUEST_BYTES:,} characters" * is_long
        raise InvalidField(path, f"isn't valid JSON{too_long}: {cause}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"an object has {name[:64]!a} twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _with_camel_case_mask(fields: Any) -> Any:
    """Protobuf takes a field's name in both spellings, except in a mask."""
    for name in fields.keys() & {"update_mask", "updateMask"} if isinstance(fields, dict) else ():
        if isinstance(mask := fields[name], str):
            fields[name] = re.sub("_([a-z])", lambda at: at[1].upper(), mask.replace(" ", ""))
    return fields


def _converted(message_type: Descriptor, value: Any, path: str = "") -> bytes:
    if _count_values(value) > limits.JSON_VALUES:
        problem = f"has over the limit of {limits.JSON_VALUES:,} JSON values"
        raise InvalidField(path or message_type.name, problem)
    if (data := converted(message_type, value)) is None:
        raise fault_in(message_type, value, path)
    refuse_two_spellings(message_type, value, path)
    return data


def _count_values(value: Any) -> int:
    """Stops counting once it is past the limit."""
    found: list[Any] = [value]
    for each in found:
        if len(found) > limits.JSON_VALUES:
            break
        if isinstance(each, dict | list):
            found += each.values() if isinstance(each, dict) else each
    return len(found)
