"""The contract's messages as classes of protobuf-py, Connect's own library, which converts JSON.

It is several times faster at that than Google's library, and stricter: Google's reads
`"visibility": true` as the enum's value 1, which is PUBLIC.
"""

from functools import cache
from typing import Any

import protobuf
from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.rpc import error_details_pb2
from protobuf.wkt import FileDescriptorProto, FileDescriptorSet

from circulo.contract import APIS


@cache
def class_of(message_type: Descriptor) -> type[protobuf.Message[Any]]:
    described = _registry().message(message_type.full_name)
    assert described
    return described.type


@cache
def _registry() -> protobuf.Registry:
    files: dict[str, FileDescriptorProto] = {}

    def add(file: FileDescriptor) -> None:
        if file.name not in files:
            for dependency in file.dependencies:
                add(dependency)
            files[file.name] = FileDescriptorProto.from_binary(file.serialized_pb)
            for message in files[file.name].message_type:
                _add_json_names(message, file.message_types_by_name[message.name])

    for file in (error_details_pb2.DESCRIPTOR, *(api.file for api in APIS)):
        add(file)
    return FileDescriptorSet(file=[*files.values()]).to_registry()


def _add_json_names(message: Any, known: Descriptor) -> None:
    """The library needs each field's `json_name`, which Google's generated code leaves out."""
    for field in message.field:
        field.json_name = known.fields_by_name[field.name].json_name
    for nested in message.nested_type:
        _add_json_names(nested, known.nested_types_by_name[nested.name])
