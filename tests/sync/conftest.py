import pytest

from tests.service.account import Account
from tests.sync import proxy
from tests.sync.laptop import Laptop


@pytest.fixture
def key(service):
    return Account(service, "dev").key


@pytest.fixture
def network(service):
    with proxy.before(service) as network:
        yield network


@pytest.fixture
def laptop(tmp_path):
    """Makes a machine with a clone of its own, not logged in."""
    made = []

    def make():
        made.append(Laptop(tmp_path.resolve() / f"laptop-{len(made)}"))
        return made[-1]

    yield make
    for machine in made:
        machine.kill_daemon()


@pytest.fixture
def a(laptop, network, key):
    return laptop().join(network.url, key)


@pytest.fixture
def b(laptop, network, key):
    return laptop().join(network.url, key)
