import pytest

from tests.support.rules import Teacher


@pytest.fixture
def teacher(machine, memory):
    return Teacher(machine, memory)
