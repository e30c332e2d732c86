"""The services, and how a channel is opened to a server or to its replicas."""

import re
from collections.abc import Iterable
from typing import Any

DEFAULT_ADDRESS = "127.0.0.1:50051"
# In dependency order: each service comes after the services that it requires.
SERVICES = ("graph", "post", "fanout", "ranking", "interaction", "feed", "notification", "search")

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")

CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    # By default gRPC waits up to 120 s to connect again, and 30 s to look a name up again.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
)


class BadTarget(ValueError):
    pass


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
    raise BadTarget(
        f"{target!r} isn't a target; give HOST:PORT, or IPV4:PORT,IPV4:PORT for several replicas"
    )


def open_channel(
    api: Any, target: str, credentials: Any, options: Iterable[tuple[str, Any]]
) -> Any:
    """`api` is `grpc` or `grpc.aio`. Of two options with one name, the later counts."""
    name, merged = grpc_target(target), [*dict([*CHANNEL_OPTIONS, *options]).items()]
    if credentials:
        return api.secure_channel(name, credentials, merged)
    return api.insecure_channel(name, merged)
