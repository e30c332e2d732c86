"""The largest and most awkward values that the limits allow."""

import random
from collections.abc import Iterator
from typing import Any

from circulo.contract import RPCS
from circulo_core.api import limits

Fields = dict[str, Any]


def _fields(message: Any) -> Iterator[Any]:
    for field in message.fields:
        yield field
        if field.message_type and field.message_type.full_name.startswith("circulo."):
            yield from _fields(field.message_type)


# By a field's name. Those that the cases use have the same limit in every message.
RULES = {f.name: limits.field_rules(f) for rpc in RPCS.values() for f in _fields(rpc.input_type)}
# One character that normalization turns into eighteen.
_LIGATURE = "\ufdfa"


def long_id(name: str) -> str:
    return f"{name}-".ljust(limits.ID_BYTES, "x")


def long_ids(name: str, count: int) -> list[str]:
    return [long_id(f"{name}{n}") for n in range(count)]


def ligatures(field: str) -> str:
    return _LIGATURE * (RULES[field].max_bytes // len(_LIGATURE.encode()))


def accents(field: str) -> str:
    """Combining marks in the reverse of their canonical order, which normalization must sort."""
    count = (RULES[field].max_bytes - 1) // 4
    return "a" + "\u0301" * count + "\u0316" * count


def words(count: int, seed: int) -> str:
    """Five bytes for each word, and nearly all different. The first is in every such text."""
    return "every " + random.Random(seed).randbytes(2 * (count - 1)).hex(" ", 2)


def url(field: str) -> str:
    return "https://example.org/".ljust(RULES[field].max_bytes, "x")


def dense_custom(limit: int = limits.CUSTOM_BYTES) -> Fields:
    """The most values that fit."""
    return {"k": [0] * ((limit - len('{"k":[]}') + 1) // 2)}


def nested_custom(depth: int) -> Fields:
    return {"k": nested_custom(depth - 1) if depth > 1 else 0}


def tags() -> list[str]:
    return [f"{n:03}{ligatures('tags')[1:]}" for n in range(RULES["tags"].max_items)]


def profile(custom: Fields) -> Fields:
    """The fields that a user and a community share."""
    return {
        "display_name": ligatures("display_name"),
        "avatar_url": url("avatar_url"),
        "custom": custom,
    }


def post_content(text: str, mentioned: list[str]) -> Fields:
    media = {"kind": "MEDIA_KIND_IMAGE", "url": url("url"), "alt_text": accents("alt_text")}
    return {
        "text": text,
        "media": [media] * RULES["media"].max_items,
        "tags": tags(),
        "mentioned_user_ids": mentioned,
        "custom": dense_custom(),
    }
