"""What Circulo relies on in SQLite, ScyllaDB's driver, gRPC's reflection and OpenTelemetry."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from cassandra.policies import RetryPolicy
from cassandra.query import SimpleStatement
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from circulo_core.storage.feedstore.cql_tables import MIGRATIONS
from tests.client import refused
from tests.engines import missing, program
from tests.processes import Process, circulo, one_line_failure


@pytest.fixture
def engine():
    return "sqlite"


def with_sqlite(version):
    """The variable that has Python load a release of SQLite that `.ci/run` has installed.

    Python's module may link to `sqlite3_serialize`, which Circulo never calls, and 3.36 supplies.
    """
    folder = Path(os.environ.get("OLD_SQLITES", ""))
    libraries = [folder / each / "lib/libsqlite3.so.0" for each in (version, "3.36")]
    if not all(library.exists() for library in libraries):
        missing(f"SQLite {version}")
    return {"LD_PRELOAD": ":".join(map(str, libraries))}


def test_an_old_sqlite_is_refused_at_the_start(tmp_path):
    serve = ("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path)
    line = one_line_failure(circulo(*serve, **with_sqlite("3.34")))
    assert "has SQLite 3.34" in line
    assert "needs 3.35" in line


def test_the_oldest_sqlite_that_is_accepted_runs_the_demo():
    result = circulo("demo", "--exit", **with_sqlite("3.35"))
    assert (result.returncode, result.stderr) == (0, "")
    assert "Home feed of ada" in result.stdout


def test_every_expiring_table_drops_its_rows_on_scylladb_without_a_repair():
    statements = [statement for migration in MIGRATIONS for statement in migration]
    expiring = [s.split()[5] for s in statements if "gc_grace_seconds" in s]
    assert len(expiring) == 4
    for table in expiring:
        assert f"ALTER TABLE {table} WITH tombstone_gc = {{'mode': 'timeout'}}" in statements


def test_no_allowed_release_of_the_driver_sends_a_lease_twice():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert "scylla-driver>=3.29.14" in project["project"]["dependencies"]
    lease = SimpleStatement("INSERT", is_idempotent=False)
    decision, _ = RetryPolicy().on_request_error(lease, None, OSError(), 0)
    assert decision == RetryPolicy.RETHROW


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_is_served_in_both_versions(net, version):
    service = f"grpc.reflection.{version}.ServerReflection"
    reflect = net.channel.stream_stream(
        f"/{service}/ServerReflectionInfo",
        ServerReflectionRequest.SerializeToString,
        ServerReflectionResponse.FromString,
    )
    (answer,) = reflect(iter([ServerReflectionRequest(list_services="")]))
    listed = {each.name for each in answer.list_services_response.service}
    assert {service, "circulo.feed.v1.FeedService"} <= listed
    describe = [program("grpcurl"), "-plaintext", net.address, "describe", service]
    assert "rpc ServerReflectionInfo" in subprocess.check_output(describe, text=True)


def test_spans_follow_the_conventions_and_carry_tracestate_to_other_services(tmp_path):
    def serve(*arguments):
        listen = ("--listen", "127.0.0.1:0", "--data-dir", tmp_path, "--drain-seconds", "0")
        return Process("serve", *arguments, *listen, OTEL_TRACES_EXPORTER="console")

    def spans_of(server):
        server.process.terminate()
        printed = server.process.stdout.read().replace("\n}\n{", "\n},{")
        return {(span["name"], span["kind"]): span for span in json.loads(f"[{printed}]")}

    with serve("graph") as graph, serve("post", "--graph-target", graph.address) as post:
        graph.users("a")
        options = post.options()
        options["metadata"] += [
            ("traceparent", f"00-{'2' * 32}-{'1' * 16}-01"),
            ("tracestate", "vendor=state"),
        ]
        post.options = lambda: options
        post.post("a", "p")
        with refused("NOT_FOUND"):
            post.GetPost(viewer_id="a", post_id="none")
        of_post, of_graph = spans_of(post), spans_of(graph)

    method = "circulo.post.v1.PostService/GetPost"
    assert of_post[method, "SpanKind.SERVER"]["attributes"] == {
        "rpc.system.name": "grpc",
        "rpc.method": method,
        "rpc.status_code": "NOT_FOUND",
        "error.type": "POST_NOT_FOUND",
    }
    assert of_post["write post", "SpanKind.CLIENT"]["attributes"] == {
        "db.system.name": "sqlite",
        "db.operation.name": "write",
        "db.namespace": "post",
    }
    facts = "circulo.internal.graph.v1.GraphInternalService/GetFacts"
    assert of_post[facts, "SpanKind.CLIENT"]["attributes"]["rpc.status_code"] == "OK"
    assert "state" in of_graph[facts, "SpanKind.SERVER"]["context"]["trace_state"]
