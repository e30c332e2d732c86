"""Connects commands to a server, and turns failed calls into one-line errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from circulo.client import CirculoError, Client, Unauthenticated
from circulo.client.errors import BadToken
from circulo.reasons import Reason
from circulo.targets import SERVICES, BadTarget
from circulo_core.clients import tls
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import ClientSettings

# The time-out of calls that read or write a whole batch.
LONG_SECONDS = 120


@contextmanager
def connect(settings: ClientSettings) -> Iterator[Client]:
    """The client doesn't retry, because a person would rather hear of a failure at once."""
    try:
        with Client(
            targets={service: settings.target_of(service) for service in SERVICES},
            token=settings.token,
            retries=0,
            credentials=tls.channel_credentials(settings),
            options=tls.channel_options(settings),
        ) as client:
            yield client
    except (BadTarget, BadToken) as error:
        raise UsageError(str(error)) from None
    except CirculoError as error:
        raise UsageError(f"{error}{_way_out(error)}") from None


def _way_out(error: CirculoError) -> str:
    if isinstance(error, Unauthenticated):
        return "; pass --token with one that `circulo token` makes"
    if error.reason == Reason.SCOPE_REQUIRED:
        scope = "service" if "scope `service`" in str(error) else "admin"
        return f"; pass --token with one from `circulo token --scope {scope}`"
    if error.reason == Reason.VIEWER_NOT_FOUND:
        return "; ids are case-sensitive, and `circulo import users` adds users"
    if error.reason:
        return ""
    if "TLS" in str(error):
        return ", and --tls-ca-file, --tls-server-name and --tls-cert-file"
    return f" (--target, or --{error.service}-target)"
