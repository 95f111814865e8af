import pytest

from tests.support.repository import Repository


@pytest.fixture
def shop(machine):
    return Repository(machine)
