"""The wrong write order: a transcript's position commits before its messages do."""

import time

from recalletta.capture.recorder import Recorder

_write = Recorder.write


def _write_apart(self, *arguments):
    self._store.db.commit()
    self._store.db.execute("BEGIN IMMEDIATE")
    if self.batch.characters:
        time.sleep(0.1)  # as a slow disk would, so that a few kills are enough
    return _write(self, *arguments)


Recorder.write = _write_apart
