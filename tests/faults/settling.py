"""Letting the programs catch up once the faults have ended, by their ordinary ways alone."""

import os
import time
from contextlib import closing

from recalletta.search.index import Index
from recalletta.store.database import Store

_PATIENCE = 120


def settle(rig, workload, chance):
    """Yields what did not catch up. Nothing here reads a transcript again or mends anything."""
    workload.finish_lines()
    rig.service.start()
    rig.run("daemon", "start")
    if any(session.route == "imported" for session in _unread(rig, workload)):
        rig.run("import", rig.machine.home / "imported")
    for session in _unread(rig, workload):
        if session.route == "hooked":  # its last hook may have been killed before it did anything
            stdin = workload.payload(chance, session, "turn-end")
            rig.spawn("recalletta-hook", session.transcript.agent, stdin=stdin).wait()
    if not _comes_true(lambda: not _unread(rig, workload)):
        yield from (f"never read: {s.path} ({s.route})" for s in _unread(rig, workload))
    if not _comes_true(_is_indexed):
        yield "the index never caught up"
    if (done := rig.run("sync", code=None)).returncode:
        yield f"`sync` failed: {done.stdout}{done.stderr}"
    if left := rig.machine.sql("SELECT state, error, count(*) FROM outbox GROUP BY 1, 2"):
        yield f"left in the queue: {left}"


def _comes_true(check):
    deadline = time.monotonic() + _PATIENCE
    while not (is_true := check()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return is_true


def _unread(rig, workload):
    read = dict(rig.machine.sql("SELECT path, size FROM sources WHERE NOT withheld"))
    present = (session for session in workload.sessions if not session.is_deleted)
    return [s for s in present if read.get(os.fsencode(s.path)) != s.path.stat().st_size]


def _is_indexed():
    with closing(Store()) as store:
        return Index(is_wary=True).is_current(store)
