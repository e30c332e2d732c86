"""The pages of RPCs and of messages, from the comments in `protos/`."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2

from circulo.contract import APIS
from circulo_core.api import limits
from circulo_core.api.auth.rules import Rule
from circulo_core.api.validation import field_check
from dev.reference.tables import table

# By the type of a part of a file: the fields that hold its own parts.
_PARTS = {
    "FileDescriptorProto": ("message_type", "enum_type", "service"),
    "DescriptorProto": ("field",),
    "EnumDescriptorProto": ("value",),
    "ServiceDescriptorProto": ("method",),
}


def rpcs() -> list[str]:
    parts = [
        "# RPCs",
        "*Scope* is the least that a [token](../security.md#scopes) needs, and *rate class* is the "
        "[rate limit](../security.md#rate-limits) that a `user` token's calls count against.",
    ]
    for api in APIS:
        parts += [f"## {api.name}", f"`{api.full_name}`. {_comments()[api.full_name]}"]
        for rpc in api.methods:
            parts += [f"### {rpc.name}", " ".join([_comments()[rpc.full_name], *_rpc_rules(rpc)])]
            for title, message in (("Request", rpc.input_type), ("Answer", rpc.output_type)):
                parts += [_fields(title, message)] if message.fields else []
    return parts


def messages() -> list[str]:
    found: dict[str, Any] = {}
    for rpc in (rpc for api in APIS for rpc in api.methods):
        found |= {t.name: t for side in (rpc.input_type, rpc.output_type) for t in _within(side)}
    parts = ["# Messages"]
    for name, kind in sorted(found.items()):
        parts += [f"## {name}", f"`{kind.full_name}`. {_comments()[kind.full_name]}"]
        if hasattr(kind, "fields"):
            parts.append(_fields("Field", kind))
        else:
            rows = ((f"`{v.name}`", _comments()[f"{kind.full_name}.{v.name}"]) for v in kind.values)
            parts.append(table(("Value", ""), rows))
    return parts


def _fields(title: str, message: Any) -> str:
    rows = (
        (f"`{f.name}`", _type_of(f), " ".join([_comments()[f.full_name], *_field_rules(f)]))
        for f in message.fields
    )
    return table((title, "Type", ""), rows)


def _rpc_rules(rpc: Any) -> Iterator[str]:
    if not (rule := Rule.of(rpc)).scopes:
        sys.exit(
            f"{rpc.name} needs the option (rules.v1.scope), and with SCOPE_USER also "
            "(rules.v1.rate) and a `viewer_id` or `actor_id`."
        )
    try:
        for kind in (rpc.input_type, *_within(rpc.input_type)):
            for field in getattr(kind, "fields", ()):
                field_check(field)
    except LookupError as error:
        sys.exit(f"{error}.")
    if rpc.server_streaming:
        yield "Answers with a stream."
    if (size := limits.request_bytes(rpc)) != limits.REQUEST_BYTES:
        yield f"A request may have {size:,} bytes."
    yield f"Scope: `{rule.scopes[0]}`." + f" Rate class: `{rule.rate}`." * bool(rule.rate)


def _field_rules(field: Any) -> Iterator[str]:
    rules = limits.field_rules(field)
    if rules.required:
        yield "Required."
    if rules.required_unless:
        yield f"Required unless `{rules.required_unless}` is set."
    if rules.one_of:
        group = (
            f for f in field.containing_type.fields if limits.field_rules(f).one_of == rules.one_of
        )
        yield f"Give exactly one of {_listed(f.name for f in group)}."
    if rules.required_fields:
        yield f"Needs {_listed(rules.required_fields)}."
    for limit, unit in (
        (rules.max_items, " items"),
        (rules.max_bytes, " bytes"),
        (rules.max_value, ""),
    ):
        if limit:
            yield f"Up to {limit:,}{unit}{' each' * (field.is_repeated and unit == ' bytes')}."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _type_of(field: Any) -> str:
    kind = field.message_type or field.enum_type
    if limits.is_map(field):
        return "map of " + " to ".join(map(_type_of, kind.fields))
    if kind:
        is_ours = kind.full_name in _comments()
        name = f"[{kind.name}](messages.md#{kind.name.lower()})" if is_ours else kind.name
    else:
        name = descriptor_pb2.FieldDescriptorProto.Type.Name(field.type)[5:].lower()
    return f"list of {name}" if field.is_repeated else name


def _within(message: Any, above: tuple[Any, ...] = ()) -> Iterator[Any]:
    for field in message.fields:
        value = field.message_type.fields[1] if limits.is_map(field) else field
        kind = value.message_type or value.enum_type
        if kind and kind.full_name in _comments() and kind not in above:
            yield kind
            if hasattr(kind, "fields"):
                yield from _within(kind, (*above, kind))


@cache
def _comments() -> dict[str, str]:
    """By full name. The generated stubs have none."""
    command = [str(Path(sys.executable).with_name("buf")), "build", "--exclude-imports", "-o", "-"]
    comments: dict[str, str] = {}
    for file in descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(command)).file:
        at = {tuple(each.path): each.leading_comments for each in file.source_code_info.location}
        comments |= {name: " ".join(at[path].split()) for name, path in _paths(file, file.package)}
    return comments


def _paths(part: Any, name: str, path: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    for field in _PARTS.get(part.DESCRIPTOR.name, ()):
        for index, child in enumerate(getattr(part, field)):
            own = (
                f"{name}.{child.name}",
                (*path, part.DESCRIPTOR.fields_by_name[field].number, index),
            )
            yield own
            yield from _paths(child, *own)
