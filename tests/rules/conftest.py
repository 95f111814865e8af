import pytest

from tests.support.maintenance import Shop
from tests.support.rules import Teacher


@pytest.fixture
def teacher(machine, memory):
    return Teacher(machine, memory)


@pytest.fixture
def shop(machine, memory):
    return Shop(machine, memory)
