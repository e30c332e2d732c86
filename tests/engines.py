"""Gives a test empty stores on the engines that `CIRCULO_TEST_*` variables name."""

import os
import shutil
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import asyncpg
import pytest

from circulo_cli.commands.migrate import migrate
from circulo_core.runtime.settings import Settings, StoreSettings
from circulo_core.storage.feedstore.cql_session import CqlSession
from tests.loop import run

SQL_ENGINES = ["sqlite", "postgresql"]
# The last holds feeds in Cassandra, beside PostgreSQL and Redis if they are there.
ENGINES = [*SQL_ENGINES, "cassandra"]
CQL_TABLES = ["entries", "leases", "marks", "delivered", "seen"]

GIVEN = {
    setting.name: int(value) if setting.type in (int, bool) else value
    for setting in fields(Settings)
    if (value := os.environ.get(f"CIRCULO_TEST_{setting.name.upper()}"))
}
_KEYSPACE = f"test_{uuid.uuid4().hex}"
_kept = ExitStack()


def missing(what):
    """A laptop may lack it; CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


def program(name):
    """Debian keeps PostgreSQL's programs and PgBouncer off an ordinary user's PATH."""
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(name)


def given(setting):
    return GIVEN.get(setting) or missing(f"CIRCULO_TEST_{setting.upper()}, or its engine,")


def psql(url, statement):
    async def fetch():
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(statement)]
        finally:
            await connection.close()

    return run(fetch())


@contextmanager
def empty_database():
    """The URL of a new PostgreSQL schema."""
    url, name = given("database_url"), f"test_{uuid.uuid4().hex}"
    psql(url, f"CREATE SCHEMA {name}")
    try:
        yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name}"
    finally:
        psql(url, f"DROP SCHEMA {name} CASCADE")


@cache
def _shared_schema():
    """Migrating takes longer than most tests, so a test process does it once."""
    url = _kept.enter_context(empty_database())
    run(migrate(StoreSettings(database_url=url, call_timeout=60)))
    listed = psql(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    first_rows = {t: psql(url, f"SELECT json_agg(t)::text FROM {t} t")[0][0] for (t,) in listed}
    steps = [
        f"DELETE FROM {t}; "
        f"INSERT INTO {t} SELECT * FROM json_populate_recordset(NULL::{t}, '{rows}');"
        if rows
        else f"IF pg_relation_size('{t}') > 0 THEN TRUNCATE {t}; END IF;"
        for t, rows in first_rows.items()
    ]
    partitions = """FOR part IN SELECT inhrelid::regclass FROM pg_inherits
        WHERE inhparent = 'post_bodies'::regclass LOOP EXECUTE 'DROP TABLE ' || part; END LOOP;"""
    return url, f"DO $$ DECLARE part text; BEGIN {partitions} {' '.join(steps)} END $$"


@contextmanager
def _migrated_database():
    url, empty_again = _shared_schema()
    try:
        yield url
    finally:
        psql(url, empty_again)


@cache
def _migrated_files():
    folder = Path(_kept.enter_context(TemporaryDirectory()))
    run(migrate(StoreSettings(data_dir=folder)))
    return folder


def copy_empty_files(data_dir):
    shutil.copytree(_migrated_files(), data_dir, dirs_exist_ok=True)


def scylla_settings(keyspace=_KEYSPACE):
    given("scylla_hosts")
    scylla = {name: value for name, value in GIVEN.items() if name.startswith("scylla_")}
    return {**scylla, "scylla_keyspace": keyspace, "call_timeout": 60}


@cache
def _session():
    """Creating tables takes seconds, so a test process makes one keyspace and empties it."""
    session = CqlSession(StoreSettings(**scylla_settings()))
    run(session.migrate())
    return session


def cql(statement, *parameters):
    return run(_session().execute(statement, [parameters]))[0]


def empty_keyspace():
    for table in CQL_TABLES:
        if cql(f"SELECT * FROM {{}}.feed_{table} LIMIT 1"):
            cql(f"TRUNCATE {{}}.feed_{table}")


def drop_everything():
    _kept.close()
    if _session.cache_info().currsize:
        cql("DROP KEYSPACE {}")
        run(_session().close())


@contextmanager
def empty_stores(engine):
    """Settings that point a server at them."""
    settings = {}
    with ExitStack() as stack:
        if engine == "postgresql" or (engine == "cassandra" and "database_url" in GIVEN):
            settings["database_url"] = stack.enter_context(_migrated_database())
        if engine == "cassandra":
            settings |= scylla_settings() | {"redis_url": GIVEN.get("redis_url", "")}
            empty_keyspace()
        yield settings
