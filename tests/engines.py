"""Gives a test empty stores on the engines that `CIRCULO_TEST_*` variables name."""

import os
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import cache

import asyncpg
import pytest

from circulo_cli.migrate import migrate
from circulo_core.feedstore.cql_session import CqlSession
from circulo_core.settings import Settings, StoreSettings
from tests.loop import run

SQL_ENGINES = ["sqlite", "postgresql"]
# The last holds feeds in Cassandra, beside PostgreSQL and Redis if they are there.
ENGINES = [*SQL_ENGINES, "cassandra"]
CQL_TABLES = ["entries", "leases", "marks", "delivered"]

GIVEN = {
    setting.name: int(value) if setting.type in (int, bool) else value
    for setting in fields(Settings)
    if (value := os.environ.get(f"CIRCULO_TEST_{setting.name.upper()}"))
}
_KEYSPACE = f"test_{uuid.uuid4().hex}"


def missing(what):
    """A laptop may lack it; CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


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
        yield f"{url}{'&' if '?' in url else '?'}search_path={name}"
    finally:
        psql(url, f"DROP SCHEMA {name} CASCADE")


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


def drop_keyspace():
    if _session.cache_info().currsize:
        cql("DROP KEYSPACE {}")
        run(_session().close())


@contextmanager
def empty_stores(engine):
    """Settings that point a server at them."""
    settings = {}
    with ExitStack() as stack:
        if engine == "postgresql" or (engine == "cassandra" and "database_url" in GIVEN):
            settings["database_url"] = stack.enter_context(empty_database())
            run(migrate(StoreSettings(**settings, call_timeout=60)))
        if engine == "cassandra":
            settings |= scylla_settings() | {"redis_url": GIVEN.get("redis_url", "")}
            empty_keyspace()
        yield settings
