import time
from contextlib import contextmanager

import pytest

from recalletta import config, times
from recalletta.capture import pauses
from tests.support.rollouts import Rollout


@pytest.fixture
def session(home):
    return Rollout(home, home / "shop")


@pytest.fixture
def said(memory):
    """A function that reads a rollout, and returns the type and text of each message but tools'."""

    def read(rollout):
        assert memory.read("codex", rollout.path).problem is None
        found = memory.messages(rollout.id)
        return [(m.type, m.text) for m in found if m.type not in ("call", "output")]

    return read


@pytest.fixture
def pause(memory):
    """A context manager that pauses capture."""

    @contextmanager
    def paused():
        time.sleep(0.002)  # so that earlier records are not of the pause's first millisecond
        pauses.pause_until(memory.store, config.load(), times.MAX_TIME)
        yield
        time.sleep(0.002)
        pauses.pause_until(memory.store, config.load(), times.now())

    return paused
