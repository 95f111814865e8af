import pytest

from tests.support.maintenance import Shop
from tests.support.providers import PROVIDERS, Provider


@pytest.fixture
def shop(machine, memory):
    return Shop(machine, memory)


@pytest.fixture(params=PROVIDERS)
def provider(request, shop):
    """Each provider in turn, chosen and with its key stored."""
    with Provider(request.param) as server:
        shop.use(server)
        yield server


@pytest.fixture
def openai(shop):
    with Provider("openai") as server:
        shop.use(server)
        yield server
