from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

Method = Callable[[Any], Awaitable[Message]]


@dataclass(frozen=True)
class Api:
    """A gRPC service, and a servicer with a method for each RPC (for a stream, a generator)."""

    descriptor: ServiceDescriptor
    servicer: object

    @property
    def is_public(self) -> bool:
        return not self.descriptor.full_name.startswith("circulo.internal.")

    def methods(self) -> dict[str, Method]:
        return {
            f"/{self.descriptor.full_name}/{rpc.name}": getattr(self.servicer, rpc.name)
            for rpc in self.descriptor.methods
        }


def apis(servicer: object, *contracts: ModuleType) -> list[Api]:
    """One `Api` for each gRPC service in these generated `_pb2` modules."""
    return [Api(s, servicer) for c in contracts for s in c.DESCRIPTOR.services_by_name.values()]
