"""Checks any message against `limits`, by walking its fields."""

import json
import re
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.field_mask_pb2 import FieldMask
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp

from circulo_core.api import limits
from circulo_core.errors import InvalidField

# Raises InvalidField with the path below the checked value; each level adds its own name.
Check = Callable[[Any], None]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_PLAIN_ID = re.compile(f"[!-~]{{1,{limits.ID_BYTES}}}")
_YEAR_2200 = 7_258_118_400


def check_request(request: Message) -> None:
    """Checks every field, and that the ids at the top of the request are there."""
    check_fields(request)
    anonymous = getattr(request, "anonymous", None)
    required, alternatives = _top_ids(request.DESCRIPTOR)
    for name in required:
        if name == "viewer_id" and anonymous is not None:
            if anonymous == bool(getattr(request, name)):
                raise InvalidField(name, "is required, or else `anonymous: true`; not both")
        # An admin's list may span all communities.
        elif not (name == "community_id" and _is_admins_list(request)):
            require(request, name)
    if alternatives and sum(bool(getattr(request, name)) for name in alternatives) != 1:
        first, *others = alternatives
        raise InvalidField(first, f"or {' or '.join(others)} is required, and only one of them")


def check_fields(message: Message) -> None:
    for field, value in message.ListFields():
        try:
            field_check(field)(value)
        except InvalidField as error:
            raise InvalidField(field.name + error.field, error.problem) from None


def require(message: Message, *names: str, prefix: str = "") -> None:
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
    """Raises KeyError for a string or list that has no limit."""
    check = _value_check(field)
    if field.is_repeated:
        return partial(_check_list, limits.LIST_LENGTHS[field.name], check)
    return check


def _is_admins_list(request: Message) -> bool:
    return hasattr(request, "page_token") and getattr(request, "as_admin", False)


@cache
def _top_ids(descriptor: Descriptor) -> tuple[list[str], list[str]]:
    """The ids that a request needs, and those of which it needs one."""
    names = [field.name for field in descriptor.fields if field.name.endswith("_id")]
    has_choice = "post_id" in names and "comment_id" in names
    alternatives = [n for n in names if has_choice and n not in ("viewer_id", "actor_id")]
    return [
        n for n in names if n not in (*alternatives, "parent_comment_id", "only_user_id")
    ], alternatives


def _value_check(field: FieldDescriptor) -> Check:
    if field.type == field.TYPE_STRING:
        if field.name.endswith(("_id", "_ids")) and field.name not in limits.TEXT_BYTES:
            return _check_id
        return partial(_check_text, limits.TEXT_BYTES[field.name])
    if field.enum_type:
        return partial(_check_enum, {value.number: value.name for value in field.enum_type.values})
    if field.message_type:
        well_known: dict[str, Check] = {"Struct": _check_custom, "Timestamp": _check_time}
        return well_known.get(field.message_type.name, _check_nested)
    return _check_number


def _check_list(limit: int, check: Check, values: Collection[Any]) -> None:
    if len(values) > limit:
        raise InvalidField("", f"has {len(values):,} items; the limit is {limit:,}")
    for index, value in enumerate(values):
        try:
            check(value)
        except InvalidField as error:
            raise InvalidField(f"[{index}]{error.field}", error.problem) from None


def _check_nested(message: Message) -> None:
    try:
        check_fields(message)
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


def _check_number(value: float) -> None:
    if not 0 <= value < float("inf"):
        raise InvalidField("", "must not be negative" if value < 0 else "must be finite")


def _check_time(time: Timestamp) -> None:
    if not (0 <= time.seconds < _YEAR_2200 and 0 <= time.nanos < 10**9):
        raise InvalidField("", "must be a time from 1970 to 2199")


def _check_custom(custom: Struct) -> None:
    # Protobuf takes under 6 times the bytes of JSON, so this spares the walk of a huge value.
    if custom.ByteSize() > 8 * limits.CUSTOM_BYTES or _json_size(custom) > limits.CUSTOM_BYTES:
        raise InvalidField("", f"is over the limit of {limits.CUSTOM_BYTES:,} bytes of JSON")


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
            return {name: _plain(item, depth + 1) for name, item in fields.items()}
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
