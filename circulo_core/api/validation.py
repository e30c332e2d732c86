"""Checks any message against the rules that its fields have in the protos."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from math import inf
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.field_mask_pb2 import FieldMask
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp

from circulo.rules.v1.rules_pb2 import FieldRules
from circulo_core.api import limits
from circulo_core.errors import InvalidField

# Raises InvalidField with a path relative to the checked value; each caller prepends its own name.
Check = Callable[[Any], None]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_PLAIN_ID = re.compile(f"[!-~]{{1,{limits.ID_BYTES}}}")
_YEAR_2200 = 7_258_118_400


class _Requirement(NamedTuple):
    """At least one of `names` must be set. If none is, the error names `field`."""

    field: str
    names: set[str]
    problem: str = "is required"
    is_exclusive: bool = False


def check_message(message: Message, required_here: Sequence[str] = ()) -> None:
    """Checks values, then required fields. `required_here` adds to the message's own rules."""
    given = set()
    for field, value in message.ListFields():
        given.add(field.name)
        try:
            field_check(field)(value)
        except InvalidField as error:
            raise InvalidField(field.name + error.field, error.problem) from None
    for requirement in _requirements(message.DESCRIPTOR):
        count = len(given & requirement.names)
        if not count or (count > 1 and requirement.is_exclusive):
            raise InvalidField(requirement.field, requirement.problem)
    for name in required_here:
        if name not in given:
            raise InvalidField(name, "is required")


def require(message: Message, *names: str, prefix: str = "") -> None:
    """For fields that are required only in some cases, which no option can state."""
    for name in names:
        if not getattr(message, name):
            raise InvalidField(prefix + name, "is required")


def check_batch_size(answer_bytes: int) -> None:
    if answer_bytes > limits.BATCH_BYTES:
        raise InvalidField(
            "post_ids",
            f"name posts of over the limit of {limits.BATCH_BYTES:,} bytes; ask for fewer",
        )


def masked_paths(mask: FieldMask, mutable: Collection[str]) -> list[str]:
    if mask.paths and all(path in mutable for path in mask.paths):
        return list(dict.fromkeys(mask.paths))
    choices = ", ".join(mutable)
    if wrong := [path for path in mask.paths if path not in mutable]:
        raise InvalidField("update_mask", f"can't name {wrong[0]!r}; it takes {choices}")
    raise InvalidField("update_mask", f"is required; it takes {choices}")


@cache
def field_check(field: FieldDescriptor) -> Check:
    """Raises LookupError for a string or list that has no limit."""
    rules = limits.field_rules(field)
    if not field.is_repeated:
        return _value_check(field, rules)
    if not rules.max_items:
        raise LookupError(f"{field.full_name} needs the option (rules.v1.field).max_items")
    if field.message_type and limits.is_map(field):
        return partial(
            _check_map, rules.max_items, _value_check(field.message_type.fields[1], rules)
        )
    return partial(_check_list, rules.max_items, _value_check(field, rules))


@cache
def _requirements(descriptor: Descriptor) -> list[_Requirement]:
    found = []
    rules = {field: limits.field_rules(field) for field in descriptor.fields}
    for field, own in rules.items():
        if own.required or own.required_unless:
            found.append(_Requirement(field.name, {field.name, own.required_unless}))
        elif own.required_fields and not field.is_repeated:
            found.append(_Requirement(f"{field.name}.{own.required_fields[0]}", {field.name}))
        elif own.one_of:
            first, *others = (each for each in rules if rules[each].one_of == own.one_of)
            names = " or ".join(each.name for each in others)
            problem = f"or {names} is required, and only one of them"
            if others[0].type == field.TYPE_BOOL:
                problem = f"is required, or else `{names}: true`; not both"
            if field is first:
                group = {each.name for each in (first, *others)}
                found.append(_Requirement(field.name, group, problem, is_exclusive=True))
    return found


def _value_check(field: FieldDescriptor, rules: FieldRules) -> Check:
    if field.type == field.TYPE_STRING:
        if rules.max_bytes:
            return partial(_check_text, rules.max_bytes)
        if field.name.endswith(("_id", "_ids")):
            return _check_id
        raise LookupError(f"{field.full_name} needs the option (rules.v1.field).max_bytes")
    if field.enum_type:
        return partial(_check_enum, {value.number: value.name for value in field.enum_type.values})
    if field.message_type:
        custom = partial(_check_custom, rules.max_bytes or limits.CUSTOM_BYTES)
        well_known: dict[str, Check] = {"Struct": custom, "Timestamp": _check_time}
        nested = partial(_check_nested, tuple(rules.required_fields))
        return well_known.get(field.message_type.name, nested)
    return partial(_check_number, rules.may_be_negative, rules.max_value or inf)


def _check_length(limit: int, values: Collection[Any]) -> None:
    if len(values) > limit:
        raise InvalidField("", f"has {len(values):,} items; the limit is {limit:,}")


def _check_list(limit: int, check: Check, values: Collection[Any]) -> None:
    _check_length(limit, values)
    for index, value in enumerate(values):
        try:
            check(value)
        except InvalidField as error:
            raise InvalidField(f"[{index}]{error.field}", error.problem) from None


def _check_map(limit: int, check: Check, values: Mapping[str, Any]) -> None:
    _check_length(limit, values)
    # A map has no order, so sorting gives the same request the same error every time.
    for key, value in sorted(values.items()):
        try:
            _check_id(key)
        except InvalidField as error:
            raise InvalidField("", f"has a key that {error.problem}") from None
        try:
            check(value)
        except InvalidField as error:
            raise InvalidField(f"[{key}]{error.field}", error.problem) from None


def _check_nested(required_here: Sequence[str], message: Message) -> None:
    try:
        check_message(message, required_here)
    except InvalidField as error:
        raise InvalidField("." + error.field, error.problem) from None


def _check_id(value: str) -> None:
    if _PLAIN_ID.fullmatch(value):
        return
    _check_text(limits.ID_BYTES, value)
    if _CONTROL.search(value):
        raise InvalidField("", "must not contain control characters")
    if value != value.strip():
        raise InvalidField("", "must not begin or end with a space")


def _check_text(limit: int, value: str) -> None:
    # Unset strings aren't visited, so an empty one is an item of a list.
    if not value:
        raise InvalidField("", "must not be empty")
    if (size := len(value.encode())) > limit:
        raise InvalidField("", f"is {size:,} bytes; the limit is {limit:,}")
    _refuse_nul(value)


def _refuse_nul(value: str) -> None:
    if "\x00" in value:
        raise InvalidField("", "must not contain U+0000")


def _check_enum(names: dict[int, str], value: int) -> None:
    if value == 0 or value not in names:
        raise InvalidField("", "must be one of " + ", ".join(list(names.values())[1:]))


def _check_number(may_be_negative: bool, highest: float, value: float) -> None:
    if value < 0 and not may_be_negative:
        raise InvalidField("", "must not be negative")
    if not -inf < value < inf:
        raise InvalidField("", "must be finite")
    if value > highest:
        raise InvalidField("", f"is over the limit of {highest:,}")


def _check_time(time: Timestamp) -> None:
    if not (0 <= time.seconds < _YEAR_2200 and 0 <= time.nanos < 10**9):
        raise InvalidField("", "must be a time from 1970 to 2199")


def _check_custom(limit: int, custom: Struct) -> None:
    # A Struct is under 6 times the size of its JSON, so a huge one is refused without walking it.
    if custom.ByteSize() > 8 * limit or _json_size(custom) > limit:
        raise InvalidField("", f"is over the limit of {limit:,} bytes of JSON")


def _json_size(custom: Struct) -> int:
    plain = _plain(Value(struct_value=custom), depth=1)
    return len(json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode())


def _plain(value: Value, depth: int) -> object:
    kind = value.WhichOneof("kind")
    if kind in ("struct_value", "list_value") and depth > limits.CUSTOM_DEPTH:
        raise InvalidField("", f"is nested over the limit of {limits.CUSTOM_DEPTH} levels")
    match kind:
        case "struct_value":
            fields = value.struct_value.fields
            _refuse_nul("".join(fields))
            return {name: _plain(item, depth + 1) for name, item in sorted(fields.items())}
        case "list_value":
            return [_plain(item, depth + 1) for item in value.list_value.values]
        case "number_value":
            number = value.number_value
            if not abs(number) < 2**53:
                raise InvalidField("", "has a number that isn't below 2^53; send it as a string")
            return int(number) if number.is_integer() else number
        case "string_value":
            _refuse_nul(value.string_value)
            return value.string_value
        case "bool_value":
            return value.bool_value
        case "null_value" if value.null_value == 0:
            return None
    raise InvalidField("", "has a value of no kind")
