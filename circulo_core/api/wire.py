"""Finds the items of a repeated field in a message's bytes, so that they can be parsed one by one.

Parsed, a message can take thirty times its bytes, and protobuf has no way to stop part-way.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from circulo.internal.wire.v1.wire_pb2 import SerializedList
from circulo_core.api import limits
from circulo_core.api.validation import check_message
from circulo_core.errors import InvalidField

M = TypeVar("M", bound=Message)

# Protobuf's wire types, and the sizes of the two that are fixed.
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_COMPACTED_FROM = 16 * 1024


class Span(NamedTuple):
    tag: int
    # The value's byte offsets in the message. The field's tag begins where the previous span ends.
    start: int
    end: int


def spans(data: bytes) -> Iterator[Span]:
    """The top-level fields of a message. Raises DecodeError."""
    at = 0
    while at < len(data):
        tag, start = _varint(data, at)
        if tag & 7 == _DELIMITED:
            length, start = _varint(data, start)
            at = start + length
        elif tag & 7 == _VARINT:
            _, at = _varint(data, start)
        elif tag & 7 in _FIXED_BYTES:
            at = start + _FIXED_BYTES[tag & 7]
        else:
            raise DecodeError
        if at > len(data) or not tag >> 3:
            raise DecodeError
        yield Span(tag, start, at)


def pieces(data: bytes, most_bytes: int) -> Iterator[tuple[int, int]]:
    """Ranges of whole top-level fields, each up to `most_bytes` unless it is a single field."""
    start = end = 0
    for span in spans(data):
        if span.end - start > most_bytes and end > start:
            yield start, end
            start = end
        end = span.end
    yield start, end


def parse(message_type: type[M], data: bytes, limit: int) -> M:
    check_size(message_type.DESCRIPTOR.name, len(data), limit)
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise _damaged(message_type.DESCRIPTOR.name) from None


def compacted(message: M, wire_bytes: int) -> M:
    """The message without unknown fields, or the memory of values that later ones replaced.

    No check sees an unknown field, yet another language's parser may read one as a Struct's entry.
    """
    message.DiscardUnknownFields()
    if wire_bytes < _COMPACTED_FROM:
        return message
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def with_items(response: Message, items: Iterable[bytes]) -> bytes:
    """Serializes an answer whose first field is a list, with these messages in that list."""
    return SerializedList(items=items).SerializeToString() + response.SerializeToString()


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InvalidField(name, f"is {size:,} bytes; the limit is {limit:,}")


class Rows(Generic[M]):
    """The items of a request's repeated message field. Each is parsed anew when it is asked for."""

    def __init__(self, field: FieldDescriptor, data: bytes) -> None:
        assert field.containing_type
        assert field.message_type
        self.name = field.name
        self._row_type: type[M] = message_factory.GetMessageClass(field.message_type)  # type: ignore[assignment]
        self._data = data
        rules = limits.field_rules(field)
        limit, self._required = rules.max_items, tuple(rules.required_fields)
        try:
            found = list(islice(spans(data), 2 * limit + 1))
        except DecodeError:
            raise _damaged(field.containing_type.name) from None
        self._spans = [span for span in found if span.tag == field.number << 3 | _DELIMITED]
        if len(found) > 2 * limit:
            raise InvalidField(self.name, f"has over {2 * limit:,} items; the limit is {limit:,}")
        if len(self) > limit:
            raise InvalidField(self.name, f"has {len(self):,} items; the limit is {limit:,}")

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: int) -> M:
        _, start, end = self._spans[index]
        row = self._row_type.FromString(self._data[start:end])
        row.DiscardUnknownFields()
        return row

    def size(self, index: int) -> int:
        return self._spans[index].end - self._spans[index].start

    def checked(self, index: int) -> M:
        """The row, if it parses and its fields are within their limits."""
        _, start, end = self._spans[index]
        if end - start > limits.REQUEST_BYTES:
            check_size(f"{self.name}[{index}]", end - start, limits.REQUEST_BYTES)
        try:
            row = self[index]
            check_message(row, self._required)
        except DecodeError:
            raise _damaged(f"{self.name}[{index}]") from None
        except InvalidField as error:
            raise InvalidField(f"{self.name}[{index}].{error.field}", error.problem) from None
        return row


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The varint at offset `at`, and the offset after it."""
    if at < len(data) and data[at] < 128:
        return data[at], at + 1
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    raise DecodeError


def _damaged(name: str) -> InvalidField:
    return InvalidField(
        name, "doesn't parse: it is damaged, nested too deeply, or has a string that isn't UTF-8"
    )
