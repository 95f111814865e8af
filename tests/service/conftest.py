import uuid

import pytest

from tests.service.account import Account
from tests.support.service import Service


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("service"))
    yield service
    if service.log.exists():
        with service:  # closes its clients
            pass


@pytest.fixture
def service(home, _shared):
    """One process for all tests, each with users of its own. It starts in a scratch HOME."""
    return _shared.start()


@pytest.fixture
def own_service(home, tmp_path):
    """For a test that kills or damages it."""
    with Service(tmp_path / "service") as service:
        yield service


@pytest.fixture
def alice(service):
    return Account(service, f"alice-{uuid.uuid4().hex}")


@pytest.fixture
def bob(service):
    return Account(service, f"bob-{uuid.uuid4().hex}")
