"""Every public service and RPC, from the generated descriptors."""

from importlib import import_module
from pkgutil import iter_modules

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from circulo.targets import SERVICES

APIS: list[ServiceDescriptor] = [
    api
    for package in (import_module(f"circulo.{service}.v1") for service in SERVICES)
    for module in iter_modules(package.__path__, f"{package.__name__}.")
    if module.name.endswith("_pb2")
    for api in import_module(module.name).DESCRIPTOR.services_by_name.values()
]
# RPC names are unique across services.
RPCS: dict[str, MethodDescriptor] = {rpc.name: rpc for api in APIS for rpc in api.methods}


def service_of(rpc: MethodDescriptor) -> str:
    """Which of `SERVICES` answers the RPC."""
    return rpc.full_name.split(".")[1]


def path_of(rpc: MethodDescriptor) -> str:
    return f"/{rpc.containing_service.full_name}/{rpc.name}"
