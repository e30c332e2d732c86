"""Parsers of one value, from a cell's text or from JSON. Each raises ValueError with the cause."""

import csv
import json
import re
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.struct_pb2 import Struct

from circulo.post.v1.post_pb2 import Media, MediaKind
from circulo_cli.importing.columns import fold

_TRUE = ("true", "t", "yes", "y", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "0", "0.0")


def text(value: object) -> str:
    if isinstance(value, str):
        # JSON can spell half of a surrogate pair, which no message can hold.
        return value if value.isascii() else value.encode().decode()
    if type(value) is int:
        return str(value)
    raise ValueError("must be a string")


def word(value: object) -> str:
    return text(value).strip()


def boolean(value: object) -> bool:
    spelled = str(value).strip().casefold()
    if spelled not in _TRUE + _FALSE:
        raise ValueError("must be true or false")
    return spelled in _TRUE


def choice(enum: Any, value: object) -> int:
    """Takes `owner` and `ROLE_OWNER` alike."""
    prefix = fold(enum.DESCRIPTOR.name)
    numbers = {fold(name).removeprefix(prefix): number for name, number in enum.items()}
    number: int | None = numbers.get(fold(text(value)).removeprefix(prefix))
    if number is None:
        raise ValueError("must be one of " + ", ".join(list(numbers)[1:]))
    return number


def words(value: object) -> list[str]:
    """A JSON array, a PostgreSQL array, hashtags, or a list with `,`, `;` or `|` between."""
    if isinstance(value, str):
        value = value.strip()
        if value.startswith("["):
            value = _json(value)
        elif value.startswith("{") and value.endswith("}"):
            value = next(csv.reader([value[1:-1].replace("\n", " ")], escapechar="\\"), [])
        else:
            value = [item.strip() for item in re.split("[,;|]| (?=#)", value)]
    if not isinstance(value, list):
        raise ValueError("must be a list")
    return [text(item) for item in value if item != ""]


def json_object(value: object) -> dict[str, Any]:
    value = _json(value) if isinstance(value, str) else value
    if not isinstance(value, dict):
        raise ValueError("must be a JSON object")
    return value


def custom(value: object) -> Struct:
    fields = json_object(value)
    try:
        return ParseDict(fields, Struct())
    except (ParseError, OverflowError, RecursionError):
        raise ValueError("is nested too deeply, or has a number that is too large") from None


def media(value: object) -> list[Media]:
    value = _json(value) if isinstance(value, str) else value
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ValueError("must be a JSON array of objects with kind, url and alt_text")
    return [_media({fold(name): v for name, v in item.items() if v}) for item in value]


def _media(item: dict[str, Any]) -> Media:
    if unknown := item.keys() - {"kind", "url", "alttext"}:
        raise ValueError(f"has the unknown field {min(unknown)!r}")
    return Media(
        kind=MediaKind.ValueType(choice(MediaKind, item.get("kind", "unspecified"))),
        url=word(item.get("url", "")),
        alt_text=text(item.get("alttext", "")),
    )


def _json(value: str) -> object:
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError("isn't JSON") from None
