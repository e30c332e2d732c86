import ssl
from datetime import UTC, datetime
from pathlib import Path

import grpc
from cryptography import x509

from circulo_core.errors import UsageError
from circulo_core.runtime.settings import Settings, TlsSettings


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    authority, key, certificate = _read(settings)
    if settings.tls_mutual and not (authority and certificate):
        raise UsageError("--tls-mutual needs --tls-ca-file, --tls-cert-file and --tls-key-file")
    if not (key and certificate):
        if settings.tls or authority:
            raise UsageError(
                "a server needs --tls-cert-file for TLS; without it, it would serve none"
            )
        return None
    if (expiry := x509.load_pem_x509_certificate(certificate).not_valid_after_utc) < datetime.now(
        UTC
    ):
        raise UsageError(f"--tls-cert-file expired on {expiry:%Y-%m-%d}")
    trusted = authority if settings.tls_mutual else None
    return grpc.ssl_server_credentials([(key, certificate)], trusted, settings.tls_mutual)


def channel_credentials(settings: TlsSettings) -> grpc.ChannelCredentials | None:
    is_on = settings.tls or settings.tls_ca_file or settings.tls_cert_file
    return grpc.ssl_channel_credentials(*_read(settings)) if is_on else None


def channel_options(settings: TlsSettings) -> list[tuple[str, str]]:
    name = settings.tls_server_name
    return [("grpc.ssl_target_name_override", name)] if name else []


def _read(settings: TlsSettings) -> tuple[bytes | None, bytes | None, bytes | None]:
    """Checks the files first, because gRPC wouldn't say what is wrong with them."""
    paths = settings.tls_ca_file, settings.tls_key_file, settings.tls_cert_file
    if bool(settings.tls_cert_file) != bool(settings.tls_key_file):
        raise UsageError("--tls-cert-file and --tls-key-file go together")
    context, flags = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "--tls-ca-file"
    try:
        if settings.tls_ca_file:
            context.load_verify_locations(settings.tls_ca_file)
        flags = "--tls-cert-file with --tls-key-file"
        if settings.tls_cert_file:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    except OSError as error:
        cause = (
            "not PEM, encrypted, or no pair" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise UsageError(f"can't load {flags}: {cause}") from None
    authority, key, certificate = (Path(path).read_bytes() if path else None for path in paths)
    return authority, key, certificate
