"""What a process offers the `app.py` of each service in it, and what it gets back."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import cast

import grpc
from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from circulo_core.channels import LocalChannel, RemoteChannel
from circulo_core.clock import Clock
from circulo_core.database import Database
from circulo_core.errors import UsageError
from circulo_core.feedstore.sql_store import SqlFeedStore
from circulo_core.feedstore.tables import SCHEMA as FEED_STORE
from circulo_core.jobs import Job, Wakeup
from circulo_core.rpc import Api, Method
from circulo_core.schema import Schema
from circulo_core.settings import Settings


@dataclass(frozen=True)
class Service:
    apis: Sequence[Api]
    jobs: Sequence[Job] = ()


class Runtime:
    def __init__(self, settings: Settings, clock: Clock, resources: AsyncExitStack) -> None:
        self.settings = settings
        self.clock = clock
        self.new_posts = Wakeup()
        self.local_methods: dict[str, Method] = {}
        self.databases: dict[str, Database] = {}
        self._resources = resources

    def channel(self, service: str) -> grpc.aio.Channel:
        """For a generated stub, which uses no more of a channel than ours have."""
        if target := getattr(self.settings, f"{service}_target", ""):
            remote = RemoteChannel(target)
            self._resources.push_async_callback(remote.close)
            return cast(grpc.aio.Channel, remote)
        return cast(grpc.aio.Channel, LocalChannel(self.local_methods))

    async def database(self, schema: Schema) -> Database:
        if schema.name not in self.databases:
            if not self.databases:
                self._hold_data_dir()
            path = self.settings.data_dir / f"{schema.name}.sqlite"
            try:
                self.databases[schema.name] = Database(path, schema)
            except DBAPIError as error:
                raise UsageError(f"can't open {path}: {error.orig}") from error
            self._resources.push_async_callback(self.databases[schema.name].close)
        return self.databases[schema.name]

    async def feed_store(self) -> SqlFeedStore:
        return SqlFeedStore(await self.database(FEED_STORE), self.clock)

    def _hold_data_dir(self) -> None:
        folder = self.settings.data_dir
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._resources.enter_context(FileLock(folder / "lock", timeout=0, thread_local=False))
        except Timeout:
            raise UsageError(
                f"another server holds the data folder {folder}; stop it, or change --data-dir"
            ) from None
        except OSError as error:
            raise UsageError(f"can't use {folder} as the data folder: {error.strerror}") from None
