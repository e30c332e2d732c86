"""Settings. Each is a flag of the commands that need it, and a `CIRCULO_*` variable.

A secret one can also come from a file, whose flag and variable end in `-file` and `_FILE`.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeVar

from circulo.targets import DEFAULT_ADDRESS
from circulo_core.errors import UsageError

T = TypeVar("T")


def _setting(default: T, help: str, metavar: str | None = None, secret: bool = False) -> T:
    return field(default=default, repr=not secret, metadata={"help": help, "metavar": metavar})


def _target(what: str) -> str:
    return _setting("", f"Where {what} runs, if elsewhere.", "HOST:PORT")


@dataclass(frozen=True)
class ServiceTargets:
    graph_target: str = _target("the graph service")
    post_target: str = _target("the post service")
    fanout_target: str = _target("fan-out")
    ranking_target: str = _target("the ranking service, or your own model,")
    interaction_target: str = _target("the interaction service")
    feed_target: str = _target("the feed service")
    notification_target: str = _target("the notification service")
    search_target: str = _target("the search service")

    def target_of(self, service: str) -> str:
        return str(getattr(self, f"{service}_target"))


@dataclass(frozen=True)
class TlsSettings:
    tls: bool = _setting(False, "Call servers over TLS. A CA or a certificate also turns it on.")
    tls_ca_file: str = _setting("", "PEM of the authority that signs servers and callers.", "PATH")
    tls_cert_file: str = _setting("", "PEM of the certificate to serve and call with.", "PATH")
    tls_key_file: str = _setting("", "PEM of its private key.", "PATH")
    tls_server_name: str = _setting("", "The name in servers' certificates, if not their host.")


@dataclass(frozen=True)
class SigningSettings:
    jwt_secret: str = _setting("", "Signs and checks tokens. 32 bytes or more.", secret=True)
    jwt_issuer: str = _setting("", "The `iss` that tokens have.")
    jwt_audience: str = _setting("", "The `aud` that tokens have.")


@dataclass(frozen=True)
class KeySettings(SigningSettings):
    jwt_other_secret: str = _setting("", "Also accepted, during a rotation.", secret=True)
    jwt_public_key_file: str = _setting("", "PEM of public keys that check tokens.", "PATH")
    jwt_jwks_url: str = _setting("", "Where an identity provider lists such keys.", "URL")

    @property
    def has_keys(self) -> bool:
        return bool(self.jwt_secret or self.jwt_public_key_file or self.jwt_jwks_url)


@dataclass(frozen=True)
class ClientSettings(TlsSettings, ServiceTargets):
    token: str = _setting("", "A JWT, as `circulo token` prints.", secret=True)
    target: str = _setting(DEFAULT_ADDRESS, "Where all other services run.", "HOST:PORT")

    def target_of(self, service: str) -> str:
        return super().target_of(service) or self.target


@dataclass(frozen=True)
class StoreSettings:
    data_dir: Path = _setting(Path("circulo-data"), "Folder for the SQLite files.")  # noqa: RUF009
    database_url: str = _setting("", "postgresql://… in place of SQLite.", "URL", secret=True)
    feed_database_url: str = _setting("", "Another PostgreSQL for feeds.", "URL", secret=True)
    database_connections: int = _setting(8, "The most that a process opens to a database.")
    scylla_hosts: str = _setting("", "ScyllaDB or Cassandra for feeds.", "HOST[:PORT],…")
    scylla_keyspace: str = _setting("circulo", "Its keyspace.")
    scylla_replication: int = _setting(3, "Copies of each row, when the keyspace is created.")
    scylla_datacenter: str = _setting("", "Its datacenter, if it has several.")
    scylla_username: str = _setting("", "Its role.")
    scylla_password: str = _setting("", "That role's password.", secret=True)
    scylla_tls: bool = _setting(False, "Connect to it over TLS.")
    scylla_ca_file: str = _setting("", "PEM of the authority to trust. Turns TLS on.", "PATH")
    scylla_client_file: str = _setting("", "PEM of a certificate and key for it.", "PATH")
    call_timeout: float = _setting(3.0, "Seconds to wait for a store or another service.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, flag = getattr(self, setting.name), "--" + setting.name.replace("_", "-")
            if isinstance(value, int | float) and not 0 <= value <= 1e6:
                raise UsageError(f"{flag} must be from 0 to 1,000,000, not {value}")
            if value == 0 and setting.name.endswith(("_timeout", "_connections", "_in_flight")):
                raise UsageError(f"{flag} must be above 0")
            is_database = value and setting.name.endswith("database_url")
            if is_database and not value.startswith(("postgresql://", "postgres://")):
                raise UsageError(f"{flag} must begin with postgresql://; SQLite needs no URL")
        if self.feed_database_url and self.scylla_hosts:
            raise UsageError("feeds go in --feed-database-url or in --scylla-hosts, not in both")
        if bool(self.scylla_username) != bool(self.scylla_password):
            raise UsageError("--scylla-username and --scylla-password go together")


@dataclass(frozen=True)
class Settings(TlsSettings, KeySettings, ServiceTargets, StoreSettings):
    listen: str = _setting(
        DEFAULT_ADDRESS, "Where to listen. Without a key, loopback only.", "HOST:PORT"
    )
    health_listen: str = _setting(
        "", "Another port, for health alone and without TLS.", "HOST:PORT"
    )
    tls_mutual: bool = _setting(False, "Require of callers a certificate from --tls-ca-file.")
    redis_url: str = _setting("", "redis://… for wake-ups and rate limits.", "URL", secret=True)
    feed_store_timeout: float = _setting(0.5, "Seconds that a page waits for stored feeds.")
    interaction_timeout: float = _setting(0.5, "Seconds that a page waits for its counts.")
    max_streams: int = _setting(10_000, "Open streams past which new ones are refused.")
    max_in_flight: int = _setting(1_000, "Calls in progress past which new ones are refused.")
    max_queue_seconds: float = _setting(1.0, "How long calls may queue before some are refused.")
    user_reads_per_minute: int = _setting(1_200, "For each user's own tokens. 0 means no limit.")
    user_writes_per_minute: int = _setting(600, "Likewise.")
    user_searches_per_minute: int = _setting(300, "Likewise.")
    user_streams_per_minute: int = _setting(120, "Likewise, of streams that they open.")
    drain_seconds: float = _setting(1.0, "How long to go on serving after SIGTERM.")
    cache_megabytes: int = _setting(256, "Memory for the feed service's caches.")
    recency_weight: float = _setting(0.4, "Weight of a post's recency in its score.")
    engagement_weight: float = _setting(0.3, "Weight of its reactions and comments.")
    affinity_weight: float = _setting(0.2, "Weight of the viewer's affinity with its author.")
    preference_weight: float = _setting(0.1, "Weight of the viewer's taste for its content.")
