"""Workers wait for hooks, but not for ever, and never with the write lock."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from recalletta.daemon import priority


@pytest.fixture
def clock(memory, monkeypatch):
    """A clock that only sleeping moves."""
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(priority, "time", clock)
    monkeypatch.setattr(priority, "_ended_at", 0.0)
    return clock


def test_a_worker_pauses_for_a_hook_and_works_on_if_it_hangs(clock):
    with closing(priority.WorkerStore()) as store:
        assert clock.now == 1
        with priority.pause_workers():
            assert store.value("SELECT 1") == store.value("SELECT 1")
        assert clock.now == pytest.approx(1 + priority.MAX_PAUSE_SECONDS, abs=0.02)


def test_a_worker_does_not_pause_with_the_write_lock(clock):
    with closing(priority.WorkerStore()) as store, store.transaction(), priority.pause_workers():
        store.value("SELECT 1")
    assert clock.now == 1
