"""Every field of every public request, but for maps."""

from itertools import filterfalse

from google.protobuf.descriptor import FieldDescriptor

from circulo.contract import RPCS
from circulo_core.api.limits import is_map


def fields_of(descriptor, path=()):
    for field in filterfalse(is_map, descriptor.fields):
        yield (*path, field)
        if field.message_type and field.message_type.name not in ("Struct", "Timestamp"):
            yield from fields_of(field.message_type, (*path, field))


def with_value(path, value):
    for field in reversed(path):
        value = {field.name: [value] if field.is_repeated else value}
    return value


def each_field(wanted):
    for name, rpc in RPCS.items():
        for path in fields_of(rpc.input_type):
            if wanted(path[-1]):
                yield name, path, ".".join(f.name + "[0]" * f.is_repeated for f in path)


def is_message(name):
    return lambda field: field.message_type and field.message_type.name == name


def is_string(field):
    return field.type == FieldDescriptor.TYPE_STRING


def is_id(field):
    return field.name.endswith(("_id", "_ids")) and field.name != "source_ids"


def nested(depth):
    return {"k": nested(depth - 1)} if depth > 1 else {"k": 1}
