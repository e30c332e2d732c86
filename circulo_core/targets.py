"""Turns the address of a server, or of its replicas, into gRPC's name for it."""

import re

from circulo_core.errors import UsageError

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")

CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    # By default gRPC waits up to 120 s to connect again, and 30 s to look a name up again.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
)


def grpc_target(target: str) -> str:
    """Takes `HOST:PORT`, whose host may resolve to many replicas, or several `IPV4:PORT`s."""
    addresses = [
        _ADDRESS.fullmatch(address) for address in target.removeprefix("dns:///").split(",")
    ]
    if all(address and 0 < int(address[2]) < 65_536 for address in addresses):
        if len(addresses) == 1:
            return "dns:///" + target.removeprefix("dns:///")
        if re.fullmatch(r"[\d.:,]+", target):
            return "ipv4:" + target
    raise UsageError(
        f"{target!r} isn't a target; give HOST:PORT, or IPV4:PORT,IPV4:PORT for several replicas"
    )
