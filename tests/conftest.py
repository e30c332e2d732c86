from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from circulo.targets import SERVICES
from dev.daemon import free_port
from dev.engines import running
from tests import engines
from tests.client import wait_for
from tests.engines import missing
from tests.server import Server

pytest.register_assert_rewrite("tests.event_copy", "tests.lost_writes")


@pytest.fixture(scope="session", autouse=True)
def _leave_nothing():
    yield
    engines.drop_everything()


@pytest.fixture
def patient(monkeypatch):
    """For tests that rank, and aren't about the deadline."""
    monkeypatch.setattr("feed_svc.ranking.ranker.DEADLINE", 60)


@pytest.fixture(params=engines.SQL_ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def stores(engine):
    with engines.empty_stores(engine) as settings:
        yield settings


@pytest.fixture
def transport():
    return "grpc"


@pytest.fixture
def serve(tmp_path, stores, transport):
    """Starts servers. On an engine that allows it, they share their stores."""
    numbers = count()
    if transport == "http":
        stores = stores | {"http_listen": "127.0.0.1:0"}
    with ExitStack() as stack:

        def start(*services, **options):
            server = Server(tmp_path / f"data{next(numbers)}", services, **stores | options)
            stack.callback(server.close)
            return server

        yield start


@pytest.fixture
def is_mesh():
    return False


@pytest.fixture
def net(serve, is_mesh):
    """A server that knows the users v, a, b and c. As a mesh, it calls itself over a socket."""
    if is_mesh:
        address = f"127.0.0.1:{free_port()}"
        server = serve(*SERVICES, listen=address, **{f"{s}_target": address for s in SERVICES})
        wait_for(
            lambda: all(remote.is_ready() for remote in server.process.runtime.remotes.values())
        )
    else:
        server = serve()
    # Otherwise a test's many posts would make their source busy, and none would be pushed.
    server.policy(adaptive=False)
    server.users("v", "a", "b", "c")
    server.settle()
    return server


@pytest.fixture(scope="session")
def started():
    """Engines of the tests' own, which they may kill."""
    with running() as started:
        if "postgresql" not in started.daemons:
            missing("PostgreSQL")
        yield started


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("the public data in ../shared/data")
    return folder
