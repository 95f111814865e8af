import pytest

from recalletta.times import DAY
from tests.support import replicas


@pytest.fixture
def fleet(home, monkeypatch):
    with replicas.fleet(home, monkeypatch) as fleet:
        yield fleet


@pytest.fixture
def ann(fleet):
    """A machine whose clock is ahead."""
    return fleet.add(skew=9 * DAY)


@pytest.fixture
def ben(fleet):
    return fleet.add()
