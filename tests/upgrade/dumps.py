"""Saves a server's stores as plain SQL and CQL, and loads them again."""

import re
import shutil
import sqlite3
import subprocess
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import asyncpg

from circulo_core.storage.feedstore import cql_tables
from tests import engines
from tests.loop import run

# Comments, psql's own commands, and settings that another version of PostgreSQL may not know.
_NOT_DATA = re.compile(r"^(--|\\|SET |SELECT pg_catalog\.set_config|CREATE SCHEMA ).*\n|^\n", re.M)


def save(settings, folder):
    if settings.database_url:
        (folder / "all.sql").write_text(_dump_postgresql(settings.database_url), "utf-8")
    if settings.scylla_hosts:
        (folder / "keyspace.cql").write_text("".join(_dump_keyspace()), "utf-8")
    for path in settings.data_dir.glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as database:
            (folder / f"{path.stem}.sql").write_text("".join(_dump_sqlite(database)), "utf-8")


def load(folder, data_dir, database_url=""):
    data_dir.mkdir()
    for path in folder.glob("*.sql"):
        script = path.read_text("utf-8")
        if database_url:
            run(_execute(database_url, script))
        else:
            with closing(sqlite3.connect(data_dir / f"{path.stem}.sqlite")) as database:
                database.executescript(f"BEGIN; {script} COMMIT;")


@contextmanager
def loaded_keyspace(folder):
    """Gives the settings of a new keyspace, which holds what `save` wrote."""
    name = f"test_{uuid.uuid4().hex}"
    settings = engines.scylla_settings(name)
    copies = settings.get("scylla_replication", 1)
    replication = {"class": "NetworkTopologyStrategy", "replication_factor": copies}
    engines.cql(f"CREATE KEYSPACE {name} WITH replication = {replication}")
    try:
        for statement in (folder / "keyspace.cql").read_text("utf-8").splitlines():
            engines.cql(statement.replace("{}", name))
        yield settings
    finally:
        engines.cql(f"DROP KEYSPACE {name}")


async def _execute(url, script):
    connection = await asyncpg.connect(url)
    try:
        await connection.execute(script)
    finally:
        await connection.close()


def _dump_postgresql(url):
    """Names lose their schema, so that the dump loads into any."""
    ((schema,),) = engines.psql(url, "SELECT current_schema()")
    program = shutil.which("pg_dump") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"))
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000", f"--schema={schema}"]
    dump = subprocess.check_output([program, *options, engines.given("database_url")])
    return _NOT_DATA.sub("", dump.decode().replace(f"{schema}.", ""))


def _dump_keyspace():
    """A statement to a line. The release's own make the tables: DESCRIBE's suit only one engine."""
    for statements in [[cql_tables.VERSIONS], *cql_tables.MIGRATIONS]:
        for statement in statements:
            yield " ".join(statement.split()) + "\n"
    for table in ["version", *(f"feed_{name}" for name in engines.CQL_TABLES)]:
        for (row,) in engines.cql(f"SELECT JSON * FROM {{}}.{table}"):
            # Any later write must win, even by the tests' clock, which is in the past.
            yield f"INSERT INTO {{}}.{table} JSON $${row}$$ USING TIMESTAMP 1\n"


def _dump_sqlite(database):
    """A full-text table is saved as the shadow tables that hold it, which creating it creates."""
    objects = database.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL")
    objects = objects.fetchall()
    virtual = [name for _, name, sql in objects if sql.startswith("CREATE VIRTUAL")]
    for kind, name, sql in objects:
        if name.rpartition("_")[0] in virtual:
            yield f"DELETE FROM {name};\n"
        else:
            yield " ".join(sql.split()) + ";\n"
        if kind == "table" and name not in virtual:
            columns = database.execute("SELECT name FROM pragma_table_info(?)", [name])
            values = ", ".join(f'quote("{column}")' for (column,) in columns)
            rows = [", ".join(row) for row in database.execute(f"SELECT {values} FROM {name}")]
            if rows:
                yield f"INSERT INTO {name} VALUES\n  (" + "),\n  (".join(rows) + ");\n"
