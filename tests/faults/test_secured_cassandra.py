"""A node that asks for a password, TLS and a client certificate."""

import subprocess

import pytest

from dev import engines
from tests.client import wait_for
from tests.engines import missing
from tests.processes import Process, circulo, one_line_failure

SECURED = """
authenticator: PasswordAuthenticator
client_encryption_options:
  enabled: true
  optional: false
  require_client_auth: true
  ssl_context_factory:
    class_name: org.apache.cassandra.security.PEMBasedSslContextFactory
  keystore: {0}
  truststore: {0}.crt
"""


def self_signed(path):
    """Writes the key and certificate to `path`, and the certificate alone to `path`.crt."""
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", path, "-out", f"{path}.crt"]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    path.write_text(path.read_text() + path.with_suffix(".crt").read_text())
    return path


@pytest.mark.long
def test_credentials_and_tls(tmp_path):
    own, stranger = self_signed(tmp_path / "own"), self_signed(tmp_path / "stranger")
    node = engines.cassandra(tmp_path, SECURED.format(own)) or missing("cassandra")
    right = {
        "--data-dir": tmp_path / "data",
        "--scylla-hosts": node.address,
        "--scylla-replication": 1,
        "--scylla-username": "cassandra",
        "--scylla-password": "cassandra",
        "--scylla-ca-file": f"{own}.crt",
        "--scylla-client-file": own,
        "--call-timeout": 30,
        "--feed-store-timeout": 30,
    }

    def flags(changes=()):
        return [f"{flag}={value}" for flag, value in (right | dict(changes)).items()]

    def migrate(changes=()):
        return circulo("migrate", *flags(changes)[:-1])

    node.start()
    try:
        node.wait_until_ready()
        # The node makes its first role just after it begins to listen.
        wait_for(lambda: migrate().returncode == 0)
        line = one_line_failure(migrate({"--scylla-password": "hunter2"}))
        assert "--scylla-password" in line
        assert "hunter2" not in line
        untrusted = migrate({"--scylla-ca-file": f"{stranger}.crt"})
        assert "certificate verify failed" in one_line_failure(untrusted)
        with Process("serve", "--listen", "127.0.0.1:0", *flags()) as net:
            net.users("a")
            assert not net.GetHomeFeed(viewer_id="a").degradations
    finally:
        node.stop()
