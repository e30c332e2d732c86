"""A real server in the test's process, with a clock and background work that the test can drive."""

import asyncio
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event
from unittest.mock import patch

from sqlalchemy import event, func, inspect, select, text
from sqlalchemy.util import await_, greenlet_spawn
from sqlalchemy.util.concurrency import in_greenlet

from circulo_core.errors import Unavailable
from circulo_core.runtime.settings import Settings
from circulo_core.storage.database import Database
from circulo_core.storage.feedstore import tables as feed_tables
from circulo_server import process
from feed_svc.candidates import key_cache
from tests import engines
from tests.client import Client
from tests.loop import run

# No test may fail because the machine was busy.
PATIENT = {
    "call_timeout": 60,
    "feed_store_timeout": 60,
    "interaction_timeout": 60,
    "max_queue_seconds": 60,
    "drain_seconds": 0,
}
ERASURE_JOBS = (
    "unlinking",
    "post erasure",
    "erasing seen marks",
    "noting deleted posts",
    "interaction erasure",
    "folding counts",
    "notification erasure",
    "indexing posts",
    "indexing names",
)


async def _shared_calls_ended():
    """A read of the interaction log, or a cache's fill, can outlast the request that began it."""
    shared = ("Batcher._work", "Cache._fill")
    while tasks := [t for t in asyncio.all_tasks() if t.get_coro().__qualname__ in shared]:
        await asyncio.wait(tasks)


class Server(Client):
    """Without `run_jobs`, fan-out and polling happen only when the test steps them."""

    def __init__(self, data_dir, services=(), run_jobs=False, **settings):
        self.clock_offset = 0
        self.settings = Settings(
            data_dir=data_dir, **{"listen": "127.0.0.1:0"} | PATIENT | settings
        )
        if not (self.settings.database_url or any(data_dir.glob("*.sqlite"))):
            engines.copy_empty_files(data_dir)
        self._services = services
        self._run_jobs = run_jobs
        self._watchers = []
        self.start()

    def now(self):
        return time.time() + self.clock_offset

    def start(self):
        self._running = process.running(self.settings, self._services, self.now, self._run_jobs)
        self.process = run(self._running.__aenter__())
        self.stores = self.process.runtime.stores
        for engine in {s.engine for s in self.stores.values() if isinstance(s, Database)}:
            event.listen(engine, "before_cursor_execute", self._before_sql)
        if "feed" in self.process.services:
            with suppress(Unavailable):
                self.step("feed policy poll")
        self.connect(self.process.address)
        self.http_url = self.process.http_url

    def close(self):
        self.channel.close()
        run(self._running.__aexit__(None, None, None))

    def restart(self, **settings):
        self.close()
        self.settings = replace(self.settings, **settings)
        self.start()

    def step(self, job_name):
        return run(next(job for job in self.process.jobs if job.name == job_name).step())

    def finish(self, job_name):
        while self.step(job_name):
            pass

    def deliver(self):
        self.finish("community fan-out")
        self.finish("personal fan-out")

    def settle(self):
        """Delivers all, and lets the feed service see that, so that reads rely on the store."""
        self.deliver()
        self.step("feed store poll")

    def forget(self):
        """Lets the time pass for which the feed service remembers feeds."""
        self.clock_offset += key_cache.SECONDS

    def notify(self):
        for source in ("graph", "posts", "interactions"):
            self.finish(f"notifying of {source}")

    def wake_streams(self):
        self.finish("live notifications")
        self.finish("live feeds")

    def index(self):
        self.finish("indexing posts")
        self.finish("indexing names")

    def erase(self):
        for job in ERASURE_JOBS:
            self.finish(job)

    def announce_erasures(self):
        self.erase()
        # Search learns what is due, catches up, and reports. It may have had older work due.
        for _ in range(3):
            self.index()
            self.step("index erasure")
        self.finish("announcing erasures")

    def wake_event_streams(self):
        for log in ("graph", "post", "interaction"):
            self.step(f"live {log} events")

    def sql(self, store, work):
        return run(self.stores[store].write(work))

    def every_row(self):
        """By table, each row as bytes. On SQLite, FTS5's own tables are among them."""

        def dump(connection):
            return {
                table: connection.execute(text(f'SELECT * FROM "{table}"')).all()
                for table in inspect(connection).get_table_names()
            }

        tables = {}
        for name, store in self.stores.items():
            if isinstance(store, Database):
                tables |= self.sql(name, dump)
            else:
                tables |= {
                    f"feed_{t}": engines.cql(f"SELECT * FROM {{}}.feed_{t}")
                    for t in engines.CQL_TABLES
                }
        return {
            table: [
                b" ".join(v if isinstance(v, bytes) else str(v).encode() for v in row)
                for row in rows
            ]
            for table, rows in tables.items()
        }

    @contextmanager
    def without_tables(self, store, *tables):
        def rename(old, new):
            for table in tables:
                statement = text(f"ALTER TABLE {table}{old} RENAME TO {table}{new}")
                self.sql(store, lambda connection, s=statement: connection.execute(s))

        rename("", "_away")
        try:
            yield
        finally:
            rename("_away", "")

    @contextmanager
    def without_internal_calls(self, service):
        """Other services can't reach this one, and its public RPCs go on working."""

        async def fail(_):
            raise Unavailable(f"the {service} service")

        methods = self.process.runtime.local_methods
        with patch.dict(methods, {p: fail for p in methods if f".internal.{service}." in p}):
            yield
            run(_shared_calls_ended())

    def stored(self, table_name):
        if self.settings.scylla_hosts:
            return len(engines.cql(f"SELECT * FROM {{}}.feed_{table_name}"))
        table = feed_tables.metadata.tables[f"feed_{table_name}"]
        return self.sql("feedstore", lambda c: c.scalar(select(func.count()).select_from(table)))

    def copy_feed_store(self):
        if self.settings.scylla_hosts:
            return {t: engines.cql(f"SELECT JSON * FROM {{}}.feed_{t}") for t in engines.CQL_TABLES}
        tables = feed_tables.metadata.sorted_tables
        return self.sql(
            "feedstore", lambda c: {t: c.execute(select(t)).mappings().all() for t in tables}
        )

    def restore_feed_store(self, copy):
        if self.settings.scylla_hosts:
            engines.empty_keyspace()
            for table, rows in copy.items():
                for row in rows:
                    engines.cql(f"INSERT INTO {{}}.feed_{table} JSON ?", *row)
            return

        def restore(connection):
            for table in feed_tables.metadata.sorted_tables:
                connection.execute(table.delete())
                if copy.get(table):
                    connection.execute(table.insert(), copy[table])

        self.sql("feedstore", restore)

    def lose_entries(self, user_id):
        self.forget()
        if self.settings.scylla_hosts:
            return engines.cql("DELETE FROM {}.feed_entries WHERE user_id = ?", user_id)
        theirs = feed_tables.entries.delete().filter_by(user_id=user_id)
        self.sql("feedstore", lambda connection: connection.execute(theirs))

    def empty_feed_store(self):
        self.restore_feed_store({})

    def _before_sql(self, _connection, _cursor, statement, *_):
        for watcher in list(self._watchers):
            watcher(statement)

    @contextmanager
    def watching_sql(self, watcher):
        self._watchers.append(watcher)
        try:
            yield
        finally:
            self._watchers.remove(watcher)

    @contextmanager
    def statements(self):
        """The SQL that runs meanwhile, less transaction control."""
        seen = []

        def note(statement):
            if not statement.startswith(("BEGIN", "COMMIT", "SAVEPOINT", "ROLLBACK")):
                seen.append(statement)

        run(_shared_calls_ended())
        with self.watching_sql(note):
            yield seen
            run(_shared_calls_ended())

    @contextmanager
    def rows_examined(self):
        """Gives a function that tells the work that reads did, in the engine's own unit."""
        if self.settings.database_url:

            def rows_read():
                # Only an idle connection can be made to publish its statistics.
                run(_shared_calls_ended())
                return run(greenlet_spawn(self._postgres_rows_read))

            before = rows_read()
            yield lambda: rows_read() - before
            return
        steps = []
        databases = [store for store in self.stores.values() if isinstance(store, Database)]
        readers = [d._reader.connection.driver_connection for d in databases]

        # From another thread, this would deadlock with a read that is calling the handler.
        async def set_handler(handler):
            for reader in readers:
                reader.set_progress_handler(handler, 1)

        run(set_handler(lambda: steps.append(1)))
        try:
            yield lambda: len(steps)
        finally:
            run(set_handler(None))

    def _postgres_rows_read(self):
        for connection, _ in self.stores["post"].pool.idle:
            connection.execute(text("SELECT pg_stat_force_next_flush()"))
        return connection.scalar(
            text(
                "SELECT sum(pg_stat_get_tuples_returned(oid))::int FROM pg_class "
                "WHERE relnamespace = current_schema()::regnamespace "
                "AND relname ~ '^(post_(time|bod|id)|edges|users)'"
            )
        )

    @contextmanager
    def holding_commit(self):
        """Keeps the next transaction open. Gives an event that is set once it is."""
        held, released = Event(), Event()

        def hold(statement):
            if statement == "COMMIT" and not held.is_set():
                held.set()
                # SQLite commits on a thread, and PostgreSQL on the event loop.
                wait = lambda: released.wait(60)  # noqa: E731
                assert await_(asyncio.to_thread(wait)) if in_greenlet() else wait()

        with self.watching_sql(hold):
            try:
                yield held
            finally:
                released.set()
