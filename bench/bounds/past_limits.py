"""Makes, from a valid request, one that is just past each limit that applies to it."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor

from bench.bounds.content import dense_custom, nested_custom
from circulo_core.api import limits

# No request has a field of this number.
_PADDING_TAG = bytes([15 << 3 | 2])


class Excess(NamedTuple):
    what: str
    data: bytes
    limit: int


def past_limits(rpc: MethodDescriptor, valid: Any) -> Iterator[Excess]:
    limit = limits.request_bytes(rpc)
    yield Excess("the request's size", _padded(valid.SerializeToString(), limit + 1), limit)
    # One row shows a field's limit as well as thousands do.
    shortened = type(valid)()
    shortened.CopyFrom(valid)
    for field, value in shortened.ListFields():
        if field.is_repeated:
            del value[1:]
    for path, changed, limit in _excesses(shortened):
        yield Excess(path, changed.SerializeToString(), limit)


def _excesses(valid: Any) -> Iterator[tuple[str, Any, int]]:
    """Copies of a message, each with the path of the one field that is too large, and its limit."""
    for field in valid.DESCRIPTOR.fields:
        for path, value, limit in _values(field, getattr(valid, field.name)):
            changed = deepcopy(valid)
            changed.ClearField(field.name)
            changed.MergeFrom(type(valid)(**{field.name: value}))
            yield field.name + path, changed, limit


def _values(field: FieldDescriptor, valid: Any) -> Iterator[tuple[str, Any, int]]:
    if not field.is_repeated:
        yield from _single_values(field, valid)
        return
    length = limits.field_rules(field).max_items
    if field.message_type and limits.is_map(field):
        empty: Any = {} if field.message_type.fields[1].message_type else 0
        yield "", {str(number): empty for number in range(length + 1)}, length
        return
    items = deepcopy(valid)
    item = items[0] if items else items.add() if field.message_type else _any_scalar(field)
    # An empty message keeps the request itself within its limit.
    yield "", [{} if field.message_type else item] * (length + 1), length
    for path, value, limit in _single_values(field, item):
        yield f"[0]{path}", [value], limit


def _single_values(field: FieldDescriptor, valid: Any) -> Iterator[tuple[str, Any, int]]:
    if field.type == field.TYPE_STRING:
        limit = limits.field_rules(field).max_bytes or limits.ID_BYTES
        yield "", "x" * (limit + 1), limit
    elif field.message_type and field.message_type.name == "Struct":
        limit = limits.field_rules(field).max_bytes or limits.CUSTOM_BYTES
        yield "", {"kk": dense_custom(limit)["k"] + [0]}, limit
        yield "", nested_custom(limits.CUSTOM_DEPTH + 1), limits.CUSTOM_DEPTH
    elif field.message_type:
        for path, changed, limit in _excesses(valid):
            yield f".{path}", changed, limit


def _any_scalar(field: FieldDescriptor) -> str | int:
    return "x" if field.type == field.TYPE_STRING else 1


def _padded(data: bytes, size: int) -> bytes:
    """Adds an unknown field, whose length is written in four bytes."""
    padding = size - len(data) - 5
    length = [padding >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21)]
    return data + _PADDING_TAG + bytes(length) + bytes(padding)
