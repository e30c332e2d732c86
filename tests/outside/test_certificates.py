"""Certificates that are renewed while a mesh runs."""

import ssl

import grpc
import pytest
import trustme

from circulo_core.errors import UsageError
from dev.daemon import free_port
from tests.client import Client, refused, wait_for
from tests.http_calls import send
from tests.tokens import SECRET, token


def issue(folder):
    """Writes a new authority's files, and gives credentials that only fit those."""
    authority = trustme.CA()
    issued = authority.issue_cert("circulo.test")
    files = {
        "ca": authority.cert_pem,
        "key": issued.private_key_pem,
        "cert": issued.cert_chain_pems[0],
    }
    for name, pem in files.items():
        pem.write_to_path(folder / name)
    return grpc.ssl_channel_credentials(*(pem.bytes() for pem in files.values()))


@pytest.mark.parametrize("engine", ["sqlite"])
def test_servers_and_their_calls_to_each_other_take_up_renewed_certificates(serve, tmp_path):
    def start(*services, **targets):
        files = {f"tls_{name}_file": str(tmp_path / name) for name in ("ca", "key", "cert")}
        tls = {"tls_server_name": "circulo.test", "tls_mutual": True, **files}
        return serve(*services, jwt_secret=SECRET, call_timeout=10, **tls, **targets)

    def client(server, credentials):
        name = [("grpc.ssl_target_name_override", "circulo.test")]
        return Client(server.address, token("service"), name, credentials)

    old = issue(tmp_path)
    graph = start("graph", listen=f"127.0.0.1:{free_port()}")
    post = start("post", graph_target=graph.address)
    client(graph, old).users("a")
    connected = client(post, old)
    connected.post("a", "before")

    (tmp_path / "key").write_text("half written")
    with pytest.raises(UsageError, match="can't load --tls-cert-file"):
        post.step("reloading certificates")
    client(post, old).post("a", "meanwhile")

    new = issue(tmp_path)
    for server in (graph, post):
        server.step("reloading certificates")
    client(graph, new).users("b")
    with refused("UNAVAILABLE"):
        client(graph, old).users("c")
    connected.post("a", "on an open connection")
    # The restart ends the connection that post made with its old certificate.
    graph.restart()
    wait_for(post.process.runtime.remotes["graph"].is_ready)
    assert client(post, new).post("b", "after").author_id == "b"


@pytest.mark.parametrize(("engine", "transport"), [("sqlite", "http")])
def test_http_has_the_same_mutual_tls_and_takes_up_renewed_certificates(serve, tmp_path):
    def caller(with_certificate=True):
        context = ssl.create_default_context(cafile=tmp_path / "ca")
        context.check_hostname = False
        if with_certificate:
            context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
        return context

    def is_answered(context):
        path = "/circulo.graph.v1.GraphAdminService/GetGraphShape"
        try:
            return send(net.http_url, path, tls=context).status == 200
        except OSError:
            return False

    issue(tmp_path)
    files = {f"tls_{name}_file": str(tmp_path / name) for name in ("ca", "key", "cert")}
    net, old = serve("graph", tls_mutual=True, **files), caller()
    assert net.http_url.startswith("https://")
    assert [is_answered(each) for each in (old, caller(False), None)] == [True, False, False]
    issue(tmp_path)
    net.step("reloading certificates")
    old.load_verify_locations(tmp_path / "ca")
    assert [is_answered(each) for each in (caller(), caller(False), old)] == [True, False, False]
