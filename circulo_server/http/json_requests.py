"""Turns a request's JSON into protobuf's bytes, in bounded steps.

Unlike a binary request, a JSON one may hold no unknown field, because a misspelled `visibility`
would publish a private post.
"""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor
from protobuf import message_from_json_value

from circulo.internal.wire.v1.wire_pb2 import SerializedList
from circulo_core.api import limits
from circulo_core.errors import InvalidField
from circulo_core.runtime.pacing import BulkPacer
from circulo_server.http.message_classes import class_of

_LONGEST_CAUSE = 500


async def to_protobuf(rpc: MethodDescriptor, data: bytes) -> bytes:
    request_type = rpc.input_type
    fields = _loaded(request_type.name, data or b"{}")
    if limits.request_bytes(rpc) == limits.REQUEST_BYTES:
        return _converted(request_type, request_type.name, _with_camel_case_mask(fields))
    # A request that may be larger is one list of rows, which are converted one by one.
    (field,) = request_type.fields
    rows = fields.pop(field.name) if isinstance(fields.get(field.name), list) else []
    _converted(request_type, request_type.name, fields)
    return b"".join([part async for part in _converted_rows(field, rows)])


async def _converted_rows(field: FieldDescriptor, rows: list[Any]) -> AsyncIterator[bytes]:
    assert field.message_type
    if len(rows) > (limit := limits.field_rules(field).max_items):
        raise InvalidField(field.name, f"has {len(rows):,} items; the limit is {limit:,}")
    pacer = BulkPacer()
    for index, row in enumerate(rows):
        data = _converted(field.message_type, f"{field.name}[{index}]", row)
        yield SerializedList(items=[data]).SerializeToString()
        await pacer.rest()


def _loaded(name: str, data: bytes) -> dict[str, Any]:
    if len(data) > limits.JSON_MARKS and sum(map(data.count, b",[{")) > limits.JSON_MARKS:
        problem = f"has over the limit of {limits.JSON_MARKS:,} commas and opening brackets"
        raise InvalidField(name, f"{problem}; send fewer rows at a time")
    try:
        fields = json.loads(data)
    except RecursionError:
        raise InvalidField(name, "is nested too deeply") from None
    except ValueError as error:
        raise InvalidField(name, f"isn't valid JSON: {_cause(error)}") from None
    if not isinstance(fields, dict):
        raise InvalidField(name, "must be a JSON object")
    return fields


def _with_camel_case_mask(fields: dict[str, Any]) -> dict[str, Any]:
    """Protobuf takes a field's name in both spellings, except in a mask."""
    for name in fields.keys() & {"update_mask", "updateMask"}:
        if not isinstance(mask := fields[name], str | None):
            raise InvalidField("update_mask", 'must be one string in JSON, such as "text,tags"')
        fields[name] = mask and re.sub("_([a-z])", lambda at: at[1].upper(), mask.replace(" ", ""))
    return fields


def _converted(message_type: Descriptor, name: str, value: Any) -> bytes:
    if not isinstance(value, dict):
        raise InvalidField(name, "must be a JSON object")
    if _count_values(value) > limits.JSON_VALUES:
        raise InvalidField(name, f"has over the limit of {limits.JSON_VALUES:,} JSON values")
    try:
        return message_from_json_value(class_of(message_type), value).to_binary()
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InvalidField(name, f"doesn't fit the contract: {_cause(error)}") from None


def _count_values(value: dict[str, Any]) -> int:
    """Stops counting once it is past the limit."""
    found: list[Any] = [value]
    for each in found:
        if len(found) > limits.JSON_VALUES:
            break
        if isinstance(each, dict | list):
            found += each.values() if isinstance(each, dict) else each
    return len(found)


def _cause(error: Exception) -> str:
    """A cause may quote the request, which can be long and can hold half of a surrogate pair."""
    cause = " ".join(str(error).split()).rstrip(".")
    if len(cause) > _LONGEST_CAUSE:
        cause = f"{cause[: _LONGEST_CAUSE // 2]} … {cause[-_LONGEST_CAUSE // 2 :]}"
    return cause.encode(errors="backslashreplace").decode()
