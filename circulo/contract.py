"""Every public service and RPC, from the generated descriptors."""

from importlib import import_module
from pkgutil import iter_modules

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from circulo.targets import SERVICES

# The service that answers the RPCs of each package of the contract.
_SERVED_BY = {service: service for service in SERVICES} | {"events": "notification"}

APIS: list[ServiceDescriptor] = [
    api
    for package in (import_module(f"circulo.{name}.v1") for name in _SERVED_BY)
    for module in iter_modules(package.__path__, f"{package.__name__}.")
    if module.name.endswith("_pb2")
    for api in import_module(module.name).DESCRIPTOR.services_by_name.values()
]
# RPC names are unique across services.
RPCS: dict[str, MethodDescriptor] = {rpc.name: rpc for api in APIS for rpc in api.methods}


def service_of(rpc: MethodDescriptor) -> str:
    """Which of `SERVICES` answers the RPC."""
    return _SERVED_BY[rpc.full_name.split(".")[1]]


def path_of(rpc: MethodDescriptor) -> str:
    return f"/{rpc.containing_service.full_name}/{rpc.name}"
