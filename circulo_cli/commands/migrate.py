import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import fields

from circulo.targets import SERVICES
from circulo_core.errors import Unavailable, UsageError
from circulo_core.runtime.settings import Settings, StoreSettings
from circulo_core.storage.database.postgres import migration_lock
from circulo_core.storage.database.sqlite import SqliteDatabase
from circulo_core.wiring import Runtime
from circulo_server.process import create_services


async def migrate(given: StoreSettings, named: Sequence[str] = ()) -> list[str]:
    """Returns a line to print for each store."""
    settings = Settings(**{s.name: getattr(given, s.name) for s in fields(StoreSettings)})
    lines = []
    async with AsyncExitStack() as resources:
        # The services are created only because that opens their stores.
        runtime = Runtime(settings, SERVICES, time.time, resources)
        create_services(runtime, named or SERVICES)
        if settings.database_url:
            await resources.enter_async_context(migration_lock(settings.database_url))
        for store in runtime.stores.values():
            try:
                found = await store.migrate()
                await store.check()
            except Unavailable:
                raise UsageError(f"can't migrate {store.title}: {store.last_failure}") from None
            if found.number < store.version:
                lines.append(
                    f"Brought {store.title} from version {found.number} to {store.version}"
                )
            else:
                lines.append(f"Found {store.title} up to date, at version {found.number}")
            if isinstance(store, SqliteDatabase):
                lines[-1] += f" (SQLite, in {settings.data_dir})"
    return lines
