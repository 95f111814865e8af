import queue

import pytest
from watchdog.events import EventsLostEvent

from recalletta.agents import AGENTS
from recalletta.capture.file_watcher import FileWatcher


@pytest.mark.parametrize("agent", ["codex", "opencode"])
def test_an_overflow_has_the_root_looked_through_again(agent, home):
    changed = queue.SimpleQueue()
    watcher = FileWatcher(lambda _, path: changed.put(path))
    try:
        watcher.watch_roots({str(home): AGENTS[agent]})
        assert changed.get_nowait() == str(home)
        (emitter,) = watcher._observer.emitters
        emitter.queue_event(EventsLostEvent(str(home), is_directory=True))
        assert changed.get(timeout=30) == str(home)
    finally:
        watcher.close()
