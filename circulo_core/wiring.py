"""The `Runtime` that each service's `app.py` is given, and the `Service` that it returns.

Nothing here waits for the network, so processes and databases may start in any order.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

import grpc
from filelock import FileLock, Timeout

from circulo.internal.graph.v1.graph_pb2 import GetPageKeyRequest
from circulo.internal.graph.v1.graph_pb2_grpc import GraphInternalServiceStub
from circulo_core.api.rpc import Api, Method
from circulo_core.clients.channels import LocalChannel, RemoteChannel
from circulo_core.errors import UsageError
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.jobs import Job
from circulo_core.runtime.settings import Settings
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database, postgres
from circulo_core.storage.database.sqlite import SqliteDatabase
from circulo_core.storage.feedstore import FeedStore
from circulo_core.storage.feedstore.sql_store import SqlFeedStore
from circulo_core.storage.feedstore.tables import SCHEMA as FEED_STORE
from circulo_core.storage.schema import Schema
from circulo_core.storage.stores import Store

if TYPE_CHECKING:
    from circulo_core.runtime.redis_client import SharedRedis


@dataclass(frozen=True)
class Service:
    apis: Sequence[Api]
    jobs: Sequence[Job] = ()
    # The service is ready while `store` is up and the services in `needs` are ready.
    store: Store | None = None
    needs: Sequence[str] = ()


class Runtime:
    def __init__(
        self, settings: Settings, local: Collection[str], clock: Clock, resources: AsyncExitStack
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.resources = resources
        self.wakeups = defaultdict[str, Wakeup](Wakeup)
        self.local_methods: dict[str, Method] = {}
        self.remotes: dict[str, RemoteChannel] = {}
        self.stores: dict[str, Store] = {}
        self.local = local
        # Each loads its certificates again if their files have changed.
        self.certificate_reloads: list[Callable[[], Awaitable[None]]] = []
        self._pools: dict[str, postgres.Pool] = {}
        self._feed_store: FeedStore | None = None

    def channel(self, service: str) -> grpc.aio.Channel:
        """A channel for a generated stub. The casts are safe, as stubs call only `unary_unary`."""
        if self.settings.target_of(service):
            if service not in self.remotes:
                self.remotes[service] = self._remote(service, self.settings)
            return cast(grpc.aio.Channel, self.remotes[service])
        if service not in self.local:
            raise UsageError(
                f"the {service} service is needed; name it, or pass --{service}-target"
            )
        return cast(grpc.aio.Channel, LocalChannel(service, self.local_methods))

    @cached_property
    def redis(self) -> "SharedRedis | None":
        """The ranking service has no use for Redis."""
        if not self.settings.redis_url or {*self.local} == {"ranking"}:
            return None
        from circulo_core.runtime.redis_client import SharedRedis

        graph = GraphInternalServiceStub(self.channel("graph"))

        async def get_name() -> str:
            if self.settings.redis_prefix:
                return self.settings.redis_prefix
            return str((await graph.GetPageKey(GetPageKeyRequest())).deployment_id)

        redis = SharedRedis(self.settings.redis_url, self.settings.call_timeout, get_name)
        self.resources.push_async_callback(redis.close)
        return redis

    def ranker_at(self, target: str) -> grpc.aio.Channel:
        channel = self._remote("ranking", replace(self.settings, ranking_target=target))
        return cast(grpc.aio.Channel, channel)

    def optional_channel(self, service: str) -> grpc.aio.Channel | None:
        return self.channel(service) if self.is_deployed(service) else None

    def is_deployed(self, service: str) -> bool:
        """Whether the service runs in this process, or this process has been given its target."""
        return service in self.local or bool(self.settings.target_of(service))

    def database(self, schema: Schema, url: str = "") -> Database:
        settings = self.settings
        database: Database
        if url := url or settings.database_url:
            if url not in self._pools:
                self._pools[url] = postgres.Pool(url, settings.database_connections)
                self.resources.push_async_callback(self._pools[url].close)
            database = postgres.PostgresDatabase(self._pools[url], schema, settings.call_timeout)
        else:
            self._hold_data_file(schema.name)
            database = SqliteDatabase(settings.data_dir / f"{schema.name}.sqlite", schema)
        self._register_store(schema.name, database)
        return database

    def feed_store(self) -> FeedStore:
        self._feed_store = self._feed_store or self._open_feed_store()
        return self._feed_store

    def _remote(self, service: str, settings: Settings) -> RemoteChannel:
        channel = RemoteChannel(service, settings)
        self.resources.push_async_callback(channel.close)
        self.certificate_reloads.append(channel.reload_certificates)
        return channel

    def _open_feed_store(self) -> FeedStore:
        settings = self.settings
        if settings.scylla_hosts:
            # The driver takes a third of a second to import.
            from circulo_core.storage.feedstore.cql_session import CqlSession
            from circulo_core.storage.feedstore.cql_store import CqlFeedStore

            session = CqlSession(settings)
            self.certificate_reloads.append(session.reload_certificates)
            self._register_store(FEED_STORE.name, session)
            return CqlFeedStore(session, self.clock)
        is_shared = settings.database_url or settings.feed_database_url
        if not (is_shared or {"feed", "fanout"} <= {*self.local}):
            raise UsageError(
                "feed and fanout can't share SQLite from separate processes; "
                "run them in one, or pass --database-url or --scylla-hosts"
            )
        return SqlFeedStore(self.database(FEED_STORE, settings.feed_database_url), self.clock)

    def _register_store(self, name: str, store: Store) -> None:
        self.stores[name] = store
        self.resources.push_async_callback(store.close)

    def _hold_data_file(self, name: str) -> None:
        folder = self.settings.data_dir
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = FileLock(folder / f"{name}.lock", timeout=0, thread_local=False)
            self.resources.enter_context(lock)
        except Timeout:
            raise UsageError(
                f"another server holds the data folder {folder}; stop it, or change --data-dir"
            ) from None
        except OSError as error:
            raise UsageError(f"can't use {folder} as the data folder: {error.strerror}") from None
