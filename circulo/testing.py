"""Disposable servers for your own tests. pytest finds the fixtures once Circulo is installed."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from circulo.client import Client


@contextmanager
def running_server(*flags: str) -> Iterator[str]:
    """Runs an empty server with these flags of `circulo serve`, and yields its address."""
    # A developer's own settings might point the test server at a database that matters.
    environment = {
        k: v for k, v in os.environ.items() if not k.upper().startswith(("CIRCULO_", "OTEL_"))
    }
    with TemporaryDirectory(prefix="circulo-") as folder:
        command = [sys.executable, "-P", "-m", "circulo_cli", "serve", "--listen", "127.0.0.1:0"]
        command += ["--data-dir", folder, *flags]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=environment
        ) as server:
            try:
                assert server.stdout
                if not (serving := re.search(r" on (\S+:\d+)", server.stdout.readline())):
                    raise RuntimeError("Circulo didn't start; its standard error has the cause")
                yield serving[1]
            finally:
                server.kill()


@pytest.fixture
def circulo_address() -> Iterator[str]:
    """HOST:PORT of a real, empty Circulo server that lasts for one test."""
    with running_server() as address:
        yield address


@pytest.fixture
def circulo_client(circulo_address: str) -> Iterator["Client"]:
    """A client of the server at `circulo_address`."""
    # Imported late, because pytest loads this module for every project in the environment.
    from circulo.client import Client

    with Client(circulo_address) as client:
        yield client
