"""Settings. Each is a flag of the commands that need it, and a `CIRCULO_*` variable.

A secret setting can also come from a file, whose flag and variable end in `-file` and `_FILE`.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeVar

from circulo.targets import DEFAULT_ADDRESS
from circulo_core.errors import UsageError

T = TypeVar("T")

NEGATIVE_REACTIONS = "dislike,downvote,👎"


def _setting(default: T, help: str, metavar: str | None = None, secret: bool = False) -> T:
    return field(default=default, repr=not secret, metadata={"help": help, "metavar": metavar})


def _target(what: str) -> str:
    unset = "Unset, a server looks in its own process, and a client uses --target."
    return _setting("", f"Address of {what}. {unset}", "HOST:PORT")


def _rate(default: int, what: str) -> int:
    return _setting(default, f"{what} a minute for each user with a `user` token. 0 is no limit.")


def _weight(usual: float, what: str) -> float | None:
    return _setting(None, f"Ranks by the formula, with this weight in place of {usual} for {what}.")


@dataclass(frozen=True)
class ServiceTargets:
    graph_target: str = _target("the graph service")
    post_target: str = _target("the post service")
    fanout_target: str = _target("the fan-out service")
    ranking_target: str = _target("the ranking service or your own model")
    interaction_target: str = _target("the interaction service")
    feed_target: str = _target("the feed service")
    notification_target: str = _target("the notification service")
    search_target: str = _target("the search service")

    def target_of(self, service: str) -> str:
        return str(getattr(self, f"{service}_target"))


@dataclass(frozen=True)
class TlsSettings:
    tls: bool = _setting(False, "Call servers over TLS. Implied by a CA or certificate file.")
    tls_ca_file: str = _setting(
        "", "PEM of the CA of servers' and callers' certificates. Default: public CAs.", "PATH"
    )
    tls_cert_file: str = _setting("", "PEM certificate to serve and call with over TLS.", "PATH")
    tls_key_file: str = _setting("", "PEM private key of --tls-cert-file.", "PATH")
    tls_server_name: str = _setting("", "Name in servers' certificates, if not their host name.")


@dataclass(frozen=True)
class SigningSettings:
    jwt_secret: str = _setting("", "Secret that signs and checks JWTs, 32+ bytes.", secret=True)
    jwt_issuer: str = _setting("", "The `iss` claim to sign and require. Unset, any is accepted.")
    jwt_audience: str = _setting("", "The `aud` claim to sign and require. Unset, JWTs have none.")


@dataclass(frozen=True)
class KeySettings(SigningSettings):
    jwt_other_secret: str = _setting(
        "", "A second secret that only checks JWTs, for rotating --jwt-secret.", secret=True
    )
    jwt_public_key_file: str = _setting("", "PEM file of public keys that check JWTs.", "PATH")
    jwt_jwks_url: str = _setting(
        "", "JWKS of public keys that check JWTs. Needs --jwt-issuer and --jwt-audience.", "URL"
    )

    jwt_scope_claim: str = _setting(
        "", "The claim with a JWT's scopes, such as `roles`. Default: `scope` and `scp`.", "NAME"
    )
    jwt_scope_prefix: str = _setting("", "What a provider puts before a scope, such as `circulo/`.")
    jwt_audience_claim: str = _setting(
        "aud", "The claim that must hold --jwt-audience, such as Cognito's `client_id`.", "NAME"
    )

    @property
    def has_keys(self) -> bool:
        return bool(self.jwt_secret or self.jwt_public_key_file or self.jwt_jwks_url)


@dataclass(frozen=True)
class ClientSettings(TlsSettings, ServiceTargets):
    token: str = _setting("", "JWT to send with each call, as `circulo token` prints.", secret=True)
    target: str = _setting(
        DEFAULT_ADDRESS, "Address of every service that has no --SERVICE-target.", "HOST:PORT"
    )

    def target_of(self, service: str) -> str:
        return super().target_of(service) or self.target


@dataclass(frozen=True)
class StoreSettings:
    data_dir: Path = _setting(Path("circulo-data"), "Folder for SQLite's files.")  # noqa: RUF009
    database_url: str = _setting(
        "", "PostgreSQL (postgresql://…) for all data. Unset, SQLite is used.", "URL", secret=True
    )
    feed_database_url: str = _setting(
        "", "Separate PostgreSQL for stored feeds. Default: the main database.", "URL", secret=True
    )
    database_connections: int = _setting(8, "Most connections per process to each PostgreSQL.")
    scylla_hosts: str = _setting(
        "", "ScyllaDB or Cassandra nodes for stored feeds, in place of SQL.", "HOST[:PORT],…"
    )
    scylla_keyspace: str = _setting("circulo", "ScyllaDB keyspace for stored feeds.")
    scylla_replication: int = _setting(3, "Replication factor of a new ScyllaDB keyspace.")
    scylla_datacenter: str = _setting("", "ScyllaDB datacenter to use, if there are several.")
    scylla_username: str = _setting("", "ScyllaDB role to log in as. Unset, there is no login.")
    scylla_password: str = _setting("", "Password of --scylla-username.", secret=True)
    scylla_tls: bool = _setting(False, "Connect to ScyllaDB over TLS.")
    scylla_ca_file: str = _setting("", "PEM file of ScyllaDB's CA. Implies --scylla-tls.", "PATH")
    scylla_client_file: str = _setting(
        "", "PEM file of a client certificate and key for ScyllaDB. Implies --scylla-tls.", "PATH"
    )
    call_timeout: float = _setting(3.0, "Seconds to wait for a store or another service.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, flag = getattr(self, setting.name), "--" + setting.name.replace("_", "-")
            highest = 10**8 if setting.name == "recent_posts" else 10**6
            if isinstance(value, int | float) and not 0 <= value <= highest:
                raise UsageError(f"{flag} must be from 0 to {highest:,}, not {value}")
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
        DEFAULT_ADDRESS, "Address to serve gRPC on. Without a JWT key, loopback only.", "HOST:PORT"
    )
    http_listen: str = _setting(
        "", "Address to serve HTTP with JSON on, like --listen. By default, none.", "HOST:PORT"
    )
    http_origins: str = _setting(
        "", "Sites whose pages may call over HTTP, as https://app.example. Default: none.", "URL,…"
    )
    console: bool = _setting(False, "Serve the console at / on --http-listen.")
    health_listen: str = _setting(
        "", "An extra address for health checks only, without TLS. By default, none.", "HOST:PORT"
    )
    tls_mutual: bool = _setting(False, "Require callers' certificates, signed by --tls-ca-file.")
    redis_url: str = _setting(
        "", "Optional Redis (redis://…) for wake-ups and shared rate limits.", "URL", secret=True
    )
    redis_prefix: str = _setting(
        "", "Name that sets this deployment's Redis keys apart. Default: the graph database's id."
    )
    feed_store_timeout: float = _setting(
        0.5, "Seconds that a page waits for the feed store before it pulls from all sources."
    )
    interaction_timeout: float = _setting(
        0.5, "Seconds that a page waits for reactions and counts before it goes without them."
    )
    max_streams: int = _setting(10_000, "Most open streams in a process. More are refused.")
    max_in_flight: int = _setting(1_000, "Most public calls in progress. More are refused.")
    max_queue_seconds: float = _setting(1.0, "Seconds of queueing before calls are refused.")
    user_reads_per_minute: int = _rate(1_200, "Reads")
    user_writes_per_minute: int = _rate(600, "Writes")
    user_searches_per_minute: int = _rate(300, "Searches")
    user_streams_per_minute: int = _rate(120, "New streams")
    drain_seconds: float = _setting(1.0, "Seconds to keep accepting calls after SIGTERM.")
    cache_megabytes: int = _setting(256, "MiB of memory for the feed service's caches.")
    recent_posts: int = _setting(
        500_000, "Posts that the feed service holds as columns for ranking, at 81 bytes each."
    )
    negative_reactions: str = _setting(
        NEGATIVE_REACTIONS, "Kinds of reaction that never raise a score or an affinity.", "KIND,…"
    )
    recency_weight: float | None = _weight(0.4, "a post's recency")
    engagement_weight: float | None = _weight(0.3, "a post's reactions and comments")
    affinity_weight: float | None = _weight(0.2, "affinity for a post's author")
    preference_weight: float | None = _weight(0.1, "affinity for tags and media")
