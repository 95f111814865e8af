import pytest

from tests.service.memory.assistant import Assistant


@pytest.fixture
def palui(alice):
    return Assistant(alice)
