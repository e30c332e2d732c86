import errno
import socket
from ipaddress import ip_address

from circulo_core.errors import UsageError


def check_listen(flag: str, address: str, has_keys: bool) -> None:
    """Refuses a bad address early: gRPC would log a page of text, or bind only some of its IPs."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65_536):
        example = port if port.isdecimal() and int(port) < 65_536 else "50051"
        raise UsageError(f"{flag} takes HOST:PORT, such as 127.0.0.1:{example}, not {address!r}")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UsageError(f"{flag} names the host {host!r}, which doesn't resolve") from None
    if not (has_keys or all(ip_address(place[0]).is_loopback for *_, place in found)):
        raise UsageError(
            f"won't listen on {address}: without authentication anyone who reaches it could act "
            f"as any user. Pass --jwt-secret, or {flag} 127.0.0.1:{port}"
        )
    for family, *_, place in found:
        try:
            socket.create_server(place, family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise UsageError(
                    f"{address} is in use; stop what listens there, or pass another {flag}"
                ) from None
