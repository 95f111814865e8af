import threading

from recalletta import agents
from recalletta.capture.ingest import Ingest
from recalletta.daemon.workers import capture
from tests.support.machine import eventually
from tests.support.transcripts import Claude


def test_a_file_that_hangs_does_not_hold_up_the_rest(home, memory, monkeypatch):
    hanging, fine = Claude(home, home).prompt("hangs"), Claude(home, home).prompt("fine")
    release, read = threading.Event(), Ingest.read

    def read_or_hang(self, agent, path, *rest):
        if path == str(hanging.path):
            release.wait()
        return read(self, agent, path, *rest)

    monkeypatch.setattr(Ingest, "read", read_or_hang)
    monkeypatch.setattr(capture, "STUCK_SECONDS", 0.5)
    capturer = capture.Capturer(lambda sessions: None)
    capturer.worker.start()
    for session in (hanging, fine):
        capturer.submit(agents.get_agent("claude"), str(session.path))
    eventually(lambda: capturer.restart_if_stuck() or capturer.stuck_paths)
    eventually(lambda: memory.texts(fine.id) == ["fine"])
    release.set()
    eventually(lambda: not capturer.stuck_paths)
    capturer.worker.stop().join()
    assert capturer.worker.error is None
