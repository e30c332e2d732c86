import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509

from circulo_core.errors import UsageError
from circulo_core.runtime.file_watch import FileWatch
from circulo_core.runtime.settings import Settings, TlsSettings


class ServerCertificate:
    """The certificate that new connections are served. Open connections keep theirs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._first = _server_configuration(settings)
        self._renewed: Any = None
        self._context = _server_context(settings) if self._first else None
        self._files = watch(settings)

    def credentials(self) -> grpc.ServerCredentials | None:
        if not self._first:
            return None
        return grpc.dynamic_ssl_server_credentials(
            self._first, self._take_renewed, self._settings.tls_mutual
        )

    def ssl_context(self) -> ssl.SSLContext | None:
        """For HTTP. Each handshake switches to the context with the latest certificate."""

        def switch(connection: Any, *_: object) -> None:
            connection.context = self._context

        if self._context:
            self._context.sni_callback = switch
        return self._context

    async def reload(self) -> None:
        with self._files.changes() as has_changed:
            if has_changed:
                self._renewed = _server_configuration(self._settings)
                self._context = _server_context(self._settings)

    def _take_renewed(self) -> Any:
        """gRPC calls this for each new connection, and keeps its certificate if given None."""
        renewed, self._renewed = self._renewed, None
        return renewed


def watch(settings: TlsSettings) -> FileWatch:
    return FileWatch(settings.tls_ca_file, settings.tls_key_file, settings.tls_cert_file)


def _server_configuration(settings: Settings) -> Any:
    authority, key, certificate = _read(settings)
    if settings.tls_mutual and not (authority and certificate):
        raise UsageError("--tls-mutual needs --tls-ca-file, --tls-cert-file and --tls-key-file")
    if not (key and certificate):
        if settings.tls or authority:
            raise UsageError(
                "a server needs --tls-cert-file for TLS; without it, it would serve none"
            )
        return None
    expiry = x509.load_pem_x509_certificate(certificate).not_valid_after_utc
    if expiry < datetime.now(UTC):
        raise UsageError(f"--tls-cert-file expired on {expiry:%Y-%m-%d}")
    trusted = authority if settings.tls_mutual else None
    return grpc.ssl_server_certificate_configuration([(key, certificate)], trusted)


def _server_context(settings: Settings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    if settings.tls_mutual:
        context.load_verify_locations(settings.tls_ca_file)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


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
