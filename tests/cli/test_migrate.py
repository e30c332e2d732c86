import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, nullcontext
from urllib.parse import urlsplit

import pytest
from sqlalchemy import text

from circulo.post.v1.post_pb2 import Post
from circulo_cli.commands.migrate import migrate
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import Settings
from circulo_core.storage.database.sqlite import SqliteDatabase
from circulo_core.storage.schema import Schema
from circulo_core.wiring import Runtime
from dev.daemon import free_port
from fanout_svc.store import read_policy
from fanout_svc.tables import SCHEMA
from graph_svc import tables as graph_tables
from post_svc import tables as post_tables
from post_svc.store import partitions
from tests import engines
from tests.client import refused, wait_for
from tests.loop import run
from tests.processes import Process, circulo, one_line_failure
from tests.server import Server

ANY_PORT = ("--listen", "127.0.0.1:0")


@pytest.fixture
def database():
    with engines.empty_database() as url:
        yield url


def flags(settings):
    return {f"CIRCULO_{name.upper()}": str(value) for name, value in settings.items()}


def migrate_twice_at_once(**variables):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: circulo("migrate", **variables), range(2)))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 2
    return sorted([line.split()[0] for line in result.stdout.splitlines()] for result in results)


def test_a_server_refuses_postgresql_until_it_is_migrated(database):
    line = one_line_failure(circulo("serve", *ANY_PORT, "--database-url", database))
    assert "the graph database has no tables; run `circulo migrate`" in line
    assert migrate_twice_at_once(CIRCULO_DATABASE_URL=database) == [["Brought"] * 8, ["Found"] * 8]
    with Process("serve", *ANY_PORT, "--database-url", database) as server:
        assert server.health()


def test_a_server_refuses_a_keyspace_until_it_is_migrated(database):
    keyspace, nowhere = f"test_{uuid.uuid4().hex}", f"127.0.0.1:{free_port()}"
    elsewhere = ("--graph-target", nowhere, "--post-target", nowhere)
    variables = flags(engines.scylla_settings(keyspace) | {"database_url": database})
    too_many = circulo("migrate", "feed", **variables | {"CIRCULO_SCYLLA_REPLICATION": "99"})
    assert "change --scylla-replication" in one_line_failure(too_many)
    line = one_line_failure(circulo("serve", "feed", *ANY_PORT, *elsewhere, **variables))
    assert "the feed store has no tables; run `circulo migrate`" in line
    try:
        assert migrate_twice_at_once(**variables) == [["Brought"] * 8, ["Found"] * 8]
    finally:
        engines.cql(f"DROP KEYSPACE IF EXISTS {keyspace}")


def test_a_newer_schema_is_accepted_unless_it_is_incompatible(database):
    serve = ("serve", "graph", *ANY_PORT, "--database-url", database)
    assert circulo("migrate", "graph", "--database-url", database).stdout.count("\n") == 1
    engines.psql(database, "UPDATE graph_version SET number = 99")
    assert "version 99" in circulo("migrate", "graph", "--database-url", database).stdout
    with Process(*serve) as server:
        server.users("a")
        engines.psql(database, "UPDATE graph_version SET oldest_server = 99")
        wait_for(lambda: not server.health())
        with refused("UNAVAILABLE"):
            server.users("b")
    assert "upgrade Circulo" in one_line_failure(circulo(*serve))


@pytest.mark.parametrize("incompatible", [False, True])
def test_sqlite_migrates_itself_and_a_migration_may_shut_older_servers_out(tmp_path, incompatible):
    def check(schema):
        database = SqliteDatabase(tmp_path / "fanout.sqlite", schema)
        try:
            run(database.check())
        finally:
            run(database.close())

    newer = shutil.copytree(SCHEMA.migrations, tmp_path / "newer")
    last = SCHEMA.version.number
    (newer / "next.py").write_text(
        f"revision, down_revision, incompatible = '{last + 1:04}', '{last:04}', {incompatible}\n"
        "def upgrade(): pass"
    )
    check(SCHEMA)
    check(Schema(SCHEMA.name, SCHEMA.metadata, newer))
    with pytest.raises(UsageError, match="upgrade Circulo") if incompatible else nullcontext():
        check(SCHEMA)


def test_an_upgrade_leaves_adaptive_fan_out_off_where_it_was_off(tmp_path):
    released = shutil.copytree(
        SCHEMA.migrations, tmp_path / "released", ignore=shutil.ignore_patterns("000[3-9]*")
    )
    for schema in (Schema(SCHEMA.name, SCHEMA.metadata, released), SCHEMA):
        database = SqliteDatabase(tmp_path / "fanout.sqlite", schema)
        try:
            assert not run(database.read(read_policy)).adaptive
        finally:
            run(database.close())


def test_a_store_that_cannot_be_reached_is_one_line_without_its_password(tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    for setting, value, cause in (
        ("--database-url", f"postgresql://me:hunter2@{nowhere}/db", "can't reach"),
        ("--database-url", "postgresql://me:hunter2/x@127.0.0.1/db", "doesn't parse"),
        ("--database-url", "mysql://me:hunter2@127.0.0.1/db", "postgresql://"),
        ("--scylla-hosts", nowhere, "can't migrate the feed store"),
        ("--scylla-hosts", "127.0.0.1:cql", "HOST:PORT"),
    ):
        line = one_line_failure(circulo("migrate", "--data-dir", tmp_path, setting, value))
        assert cause in line
        assert "hunter2" not in line


def test_a_database_that_does_not_exist_or_is_not_utf8_is_one_line():
    url, name = engines.given("database_url"), f"test_{uuid.uuid4().hex}"
    other = urlsplit(url)._replace(path=name).geturl()
    assert "does not exist" in one_line_failure(
        circulo("serve", *ANY_PORT, "--database-url", other)
    )
    engines.psql(url, f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    try:
        assert "LATIN1" in one_line_failure(circulo("migrate", "--database-url", other))
    finally:
        engines.psql(url, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("engine", engines.SQL_ENGINES)
def test_what_was_deleted_under_the_first_schema_is_erased_under_the_next(engine, tmp_path):
    post = Post(post_id="p", author_id="a", visibility=1, text="kept", mentioned_user_ids=["gone"])
    first_rows = {
        graph_tables.SCHEMA: [
            "INSERT INTO users (id, display_name, is_deleted) "
            "VALUES ('a', 'Ann', false), ('gone', NULL, true)",
            "INSERT INTO edges VALUES ('a', 3, 'gone', 1, 0, 1)",
            "INSERT INTO tombstones VALUES ('u:gone', 1, true)",
        ],
        post_tables.SCHEMA: [
            "INSERT INTO post_ids VALUES (5, 'p', 'a', :body)",
            "INSERT INTO post_bodies VALUES (5, 0, :body)",
            "INSERT INTO post_timelines VALUES ('u:a', 5)",
            "UPDATE post_log_head SET high_key = 5",
        ],
    }

    def fill(connection, statements):
        if "post_ids" in statements[0]:
            partitions.ensure(connection, [5], time.time())
        for statement in statements:
            connection.execute(text(statement), {"body": post.SerializeToString()})

    async def store_under_the_first_schema(settings):
        async with AsyncExitStack() as resources:
            runtime = Runtime(settings, (), time.time, resources)
            for schema, statements in first_rows.items():
                folder = tmp_path / schema.name
                shutil.copytree(schema.migrations, folder, ignore=lambda _, n: sorted(n)[1:])
                database = runtime.database(Schema(schema.name, schema.metadata, folder))
                await database.migrate()
                await database.write(fill, statements)

    with engines.empty_database() if engine == "postgresql" else nullcontext("") as url:
        settings = Settings(data_dir=tmp_path, database_url=url)
        run(store_under_the_first_schema(settings))
        run(migrate(settings))
        with closing(Server(tmp_path, database_url=url)) as net:
            net.erase()
            (item,) = net.SearchPosts(viewer_id="a", query="kept").items
            assert (item.post.mentioned_user_ids, net.home("a")) == ([], ["p"])
            assert net.SearchUsers(anonymous=True, query="ann").users == [item.author]
            assert net.sql("graph", lambda c: c.scalar(text("SELECT count(*) FROM edges"))) == 0
