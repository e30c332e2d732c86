"""Finds the field that kept a request's JSON from being read, and says what it takes.

The library's own errors seldom name the field, so its parts are tried one by one.
"""

from bisect import bisect_left
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from protobuf import message_from_json_value

from circulo_core.api import limits
from circulo_core.errors import InvalidField
from circulo_server.http.message_classes import class_of

_LONGEST_NAME = 64
_WELL_KNOWN = {
    "google.protobuf.Duration": 'a duration such as "1.5s"',
    "google.protobuf.FieldMask": 'one string of names, such as "text,tags"',
    "google.protobuf.Struct": f"an object of valid values, up to {limits.CUSTOM_DEPTH} levels deep",
    "google.protobuf.Timestamp": 'a time such as "2027-01-01T12:00:00Z"',
}


def converted(message_type: Descriptor, value: Any) -> bytes | None:
    """The serialized message, or None if the value doesn't fit it."""
    try:
        return message_from_json_value(class_of(message_type), value).to_binary()
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None


def refuse_two_spellings(message_type: Descriptor, value: dict[str, Any], path: str = "") -> None:
    """For a value that fits the message. The library would keep whichever spelling came last."""
    for name, part in value.items():
        field = message_type.fields_by_name.get(name) or message_type.fields_by_camelcase_name[name]
        if name != field.name and field.name in value:
            raise InvalidField(_inside(path, field.name), f"is given twice, once as {name}")
        inner = field.message_type
        if part and inner and inner.full_name not in _WELL_KNOWN and not limits.is_map(field):
            place = _inside(path, field.name)
            for index, item in enumerate(part) if field.is_repeated else [(None, part)]:
                refuse_two_spellings(inner, item, place if index is None else f"{place}[{index}]")


def fault_in(message_type: Descriptor, value: Any, path: str = "") -> InvalidField:
    """For a value that doesn't fit the message. `path` is the value's place in the request."""
    fields = {name: f for f in message_type.fields for name in (f.name, f.json_name)}
    for name, part in value.items() if isinstance(value, dict) else ():
        if not (field := fields.get(name)):
            shown = name[:_LONGEST_NAME].encode(errors="backslashreplace").decode()
            known = ", ".join(message_type.fields_by_name) or "none"
            return InvalidField(
                _inside(path, shown), f"is no field; {message_type.name} has {known}"
            )
        if converted(message_type, {name: part}) is None:
            return _fault_in_field(field, part, _inside(path, field.name))
    return InvalidField(path or message_type.name, "must be a JSON object")


def _fault_in_field(field: FieldDescriptor, value: Any, path: str) -> InvalidField:
    assert field.containing_type
    if limits.is_map(field):
        return InvalidField(path, "must be an object, with values of the field's type")
    if field.is_repeated:
        if not isinstance(value, list):
            return InvalidField(path, "must be a list")
        # Halving finds the first bad item of a long list in a few tries.
        owner = field.containing_type
        index = bisect_left(
            range(len(value)),
            True,
            key=lambda i: converted(owner, {field.name: value[: i + 1]}) is None,
        )
        value, path = value[index], f"{path}[{index}]"
    if field.message_type and field.message_type.full_name not in _WELL_KNOWN:
        return fault_in(field.message_type, value, path)
    return InvalidField(path, f"must be {_expected(field)}")


def _expected(field: FieldDescriptor) -> str:
    if field.message_type:
        return _WELL_KNOWN[field.message_type.full_name]
    if field.enum_type:
        return "one of " + ", ".join(value.name for value in field.enum_type.values[1:])
    return {
        field.CPPTYPE_STRING: "a string in quotes, with no half of a surrogate pair",
        field.CPPTYPE_BOOL: "true or false",
        field.CPPTYPE_DOUBLE: "a number",
        field.CPPTYPE_FLOAT: "a number",
    }.get(field.cpp_type, "a whole number that fits the field")


def _inside(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
