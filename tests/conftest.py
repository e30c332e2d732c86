import os
from pathlib import Path

import pytest

from tests.server import Server


def missing(what):
    """A laptop may lack it; CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(**options):
        servers.append(Server(tmp_path / f"data{len(servers)}", **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def net(serve):
    """A server that knows the users v, a, b and c."""
    server = serve()
    server.users("v", "a", "b", "c")
    server.settle()
    return server


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("the public data in ../shared/data")
    return folder
