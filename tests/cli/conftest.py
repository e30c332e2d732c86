import pytest


@pytest.fixture
def engine():
    """Commands are clients, whatever the server stores its data in."""
    return "sqlite"
