"""A real server in the test's process, with a clock and background work that the test can drive."""

import asyncio
import time
from contextlib import contextmanager
from functools import cache
from threading import Event, Thread

from sqlalchemy import event, func, select

from circulo_cli import node
from circulo_core.feedstore import tables as feed_tables
from circulo_core.settings import Settings
from tests.client import Client


@cache
def _loop():
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


def run(awaitable):
    async def wait():
        return await awaitable

    return asyncio.run_coroutine_threadsafe(wait(), _loop()).result(120)


class Server(Client):
    """Without `run_jobs`, fan-out and polling happen only when the test steps them."""

    def __init__(self, data_dir, run_jobs=False, **settings):
        self.clock_offset = 0
        self._settings = Settings(listen="127.0.0.1:0", data_dir=data_dir, **settings)
        self._run_jobs = run_jobs
        self._start()

    def now(self):
        return time.time() + self.clock_offset

    def _start(self):
        self._running = node.running(self._settings, self.now, self._run_jobs)
        self.node = run(self._running.__aenter__())
        self.connect(self.node.address)

    def close(self):
        self.channel.close()
        run(self._running.__aexit__(None, None, None))

    def restart(self):
        self.close()
        self._start()

    def step(self, job_name):
        return run(next(job for job in self.node.jobs if job.name == job_name).step())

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

    def sql(self, store, work):
        return run(self.node.runtime.databases[store].write(work))

    def stored(self, table_name):
        table = getattr(feed_tables, table_name)
        return self.sql("feedstore", lambda c: c.scalar(select(func.count()).select_from(table)))

    def copy_feed_store(self):
        tables = feed_tables.metadata.sorted_tables
        return self.sql(
            "feedstore", lambda c: {t: c.execute(select(t)).mappings().all() for t in tables}
        )

    def restore_feed_store(self, copy):
        def restore(connection):
            for table in feed_tables.metadata.sorted_tables:
                connection.execute(table.delete())
                if copy.get(table):
                    connection.execute(table.insert(), copy[table])

        self.sql("feedstore", restore)

    def empty_feed_store(self):
        self.restore_feed_store({})

    @contextmanager
    def statements(self):
        """The SQL that runs meanwhile, less transaction control."""
        seen = []

        def note(_connection, _cursor, statement, *_):
            if not statement.startswith(("BEGIN", "COMMIT", "SAVEPOINT", "RELEASE")):
                seen.append(statement)

        connections = [
            connection
            for database in self.node.runtime.databases.values()
            for connection in (database._reader, database._writer)
        ]
        for connection in connections:
            event.listen(connection, "before_cursor_execute", note)
        try:
            yield seen
        finally:
            for connection in connections:
                event.remove(connection, "before_cursor_execute", note)

    @contextmanager
    def rows_examined(self):
        """Gives a function that tells the work that reads did, in steps of SQLite's machine."""
        steps = []
        readers = [
            d._reader.connection.driver_connection for d in self.node.runtime.databases.values()
        ]
        for reader in readers:
            reader.set_progress_handler(lambda: steps.append(1), 1)
        try:
            yield lambda: len(steps)
        finally:
            for reader in readers:
                reader.set_progress_handler(None, 1)

    @contextmanager
    def holding_commit(self, store):
        """Keeps the store's next transaction open. Gives an event that is set once it is."""
        held, released = Event(), Event()

        def hold(_connection, _cursor, statement, *_):
            if statement == "COMMIT":
                held.set()
                assert released.wait(60)

        event.listen(self.node.runtime.databases[store]._writer, "before_cursor_execute", hold)
        try:
            yield held
        finally:
            released.set()
