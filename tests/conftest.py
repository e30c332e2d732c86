from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from tests import engines
from tests.engines import missing
from tests.server import Server


@pytest.fixture(scope="session", autouse=True)
def _leave_no_keyspace():
    yield
    engines.drop_keyspace()


@pytest.fixture(params=engines.SQL_ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def stores(engine):
    with engines.empty_stores(engine) as settings:
        yield settings


@pytest.fixture
def serve(tmp_path, stores):
    """Starts servers. On an engine that allows it, they share their stores."""
    numbers = count()
    with ExitStack() as stack:

        def start(*services, **options):
            server = Server(tmp_path / f"data{next(numbers)}", services, **stores | options)
            stack.callback(server.close)
            return server

        yield start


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
