import json
import logging

import grpc
import pytest
import trustme

from circulo.targets import SERVICES
from circulo_server.logs import JsonFormatter
from dev.daemon import free_port
from tests.client import Client, refused, wait_for
from tests.processes import Process, circulo, one_line_failure
from tests.tokens import SECRET, token


def test_commands_take_a_token_that_was_signed_with_a_secret_from_a_file(tmp_path):
    (tmp_path / "secret").write_text(SECRET + "\n")
    from_file = {"CIRCULO_JWT_SECRET_FILE": str(tmp_path / "secret")}
    admin = circulo("token", "--scope", "admin", **from_file).stdout.strip()
    user = circulo("token", "--scope", "user", "--sub", "ann", **from_file).stdout
    (tmp_path / "token").write_text(user)
    serve = ("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path)
    with Process(*serve, "--jwt-secret-file", tmp_path / "secret") as server:
        at = ("--target", server.address)
        load = ("import", "users", "-", *at)
        assert "pass --token" in one_line_failure(circulo("feed", "ann", *at))
        as_user = ("--token-file", tmp_path / "token")
        assert "scope `admin`" in one_line_failure(circulo(*load, *as_user, stdin="user_id\nann"))
        assert circulo(*load, stdin="user_id\nann", CIRCULO_TOKEN=admin).returncode == 0
        assert "No posts" in circulo("feed", "ann", *at, *as_user).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--jwt-secret", "hunter2"], "at least 32 bytes"),
        (["serve", "--jwt-secret-file", "hunter2"], "can't read --jwt-secret-file"),
        (["serve", "--database-url-file", "/dev/null"], "is empty"),
        (["serve", "--jwt-secret", "hunter2", "--jwt-secret-file", "/dev/null"], "not both"),
        (["token", "--scope", "user", "--jwt-secret", SECRET], "--sub"),
        (["feed", "ann", "--token", "Bearer hunter2"], "a JWT alone"),
        (["feed", "ann", "--tls-ca-file", __file__], "can't load --tls-ca-file"),
    ],
)
def test_a_mistake_with_a_secret_is_one_line_without_it(arguments, cause):
    line = one_line_failure(circulo(*arguments))
    assert cause in line
    assert "hunter2" not in line


def test_help_shows_no_secret():
    secrets = ("JWT_SECRET", "DATABASE_URL", "REDIS_URL", "SCYLLA_PASSWORD")
    shown = circulo("serve", "--help", **{f"CIRCULO_{name}": "hunter2" for name in secrets}).stdout
    assert "--jwt-secret-file" in shown
    assert "hunter2" not in shown


def test_a_log_line_has_an_exceptions_place_and_not_its_text(net, monkeypatch, caplog):
    monkeypatch.setattr("post_svc.drafts.draft", lambda post, *_: {}[post.text])
    caplog.handler.setFormatter(JsonFormatter())
    with caplog.at_level(logging.ERROR), refused("INTERNAL"):
        net.post("a", "p", text="my diary")
    line = json.loads(caplog.text)
    assert (line["level"], line["error"]) == ("ERROR", "KeyError")
    assert any("post_svc/posts.py" in frame for frame in line["stack"])
    assert "diary" not in caplog.text


@pytest.mark.parametrize("is_mutual", [False, True])
def test_services_and_commands_speak_tls(serve, tmp_path, is_mutual):
    authority = trustme.CA()
    issued = authority.issue_cert("circulo.test")
    files = {
        "ca": authority.cert_pem,
        "key": issued.private_key_pem,
        "cert": issued.cert_chain_pems[0],
    }
    tls = {"tls_server_name": "circulo.test"}
    for name, pem in files.items():
        tls[f"tls_{name}_file"] = str(tmp_path / name)
        pem.write_to_path(tmp_path / name)
    address, probes = (f"127.0.0.1:{free_port()}" for _ in range(2))
    targets = {f"{service}_target": address for service in SERVICES}
    own = {
        "listen": address,
        "health_listen": probes,
        "tls_mutual": is_mutual,
        "jwt_secret": SECRET,
    }
    serve(*SERVICES, run_jobs=True, **own, **tls, **targets)

    def client(*pems):
        credentials = grpc.ssl_channel_credentials(*(pem.bytes() for pem in pems))
        name = [("grpc.ssl_target_name_override", "circulo.test")]
        return Client(address, token("service"), name, credentials)

    wait_for(Client(probes).health)
    with refused("UNIMPLEMENTED"):
        Client(probes, token("service")).users("a")
    trusted = client(*files.values())
    trusted.users("a")
    # Past the hundred calls at which a server probes its own queue.
    assert trusted.posts("a", "p", 110) == trusted.home("a")
    strangers = [Client(address, token("service")), client(trustme.CA().cert_pem)]
    if is_mutual:
        strangers.append(client(files["ca"]))
    else:
        assert client(files["ca"]).home("a")
    for stranger in strangers:
        with refused("UNAVAILABLE"):
            stranger.home("a")

    command = ("feed", "a", "--target", address, "--token", token("user", "a"))
    variables = {f"CIRCULO_{name.upper()}": value for name, value in tls.items()}
    assert "text of p109" in circulo(*command, **variables).stdout
    for wrong in ({}, {**variables, "CIRCULO_TLS_SERVER_NAME": "other.test"}):
        assert "--tls" in one_line_failure(circulo(*command, **wrong))
