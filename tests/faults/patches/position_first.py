"""The wrong write order: a transcript's position commits before its messages do."""

import time

from recalletta.capture.batch_writer import BatchWriter

_write = BatchWriter.write


def _write_apart(self, batch, *arguments):
    self._store.db.commit()
    self._store.db.execute("BEGIN IMMEDIATE")
    if batch.characters:
        time.sleep(0.1)  # as a slow disk would, so that a few kills are enough
    return _write(self, batch, *arguments)


BatchWriter.write = _write_apart
