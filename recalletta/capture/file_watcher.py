"""Watches the agents' roots for file events.

Events are only hints: watches run out and queues overflow, so the daemon also rescans.
"""

import logging
import os
from collections.abc import Callable, Mapping

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from recalletta import mounts
from recalletta.agents.base import Agent

# Leaving out opening and closing keeps our own reading from waking us.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,  # names the root, after the queue has overflowed
]

log = logging.getLogger(__name__)


class _EventHandler(events.FileSystemEventHandler):
    """Passes on the file events in one root that may concern a transcript."""

    def __init__(self, agent: Agent, changed: Callable[[Agent, str], None]) -> None:
        self._agent, self._changed = agent, changed

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Report the event's path if it is a transcript, or a folder that may hold unseen ones."""
        path = os.fsdecode(event.dest_path or event.src_path)
        is_lost = isinstance(event, events.EventsLostEvent)
        is_folder = is_lost or (event.is_directory and not self._agent.transcripts.shares_files)
        if is_folder or self._agent.transcripts.is_transcript(path):
            self._changed(self._agent, path)


class FileWatcher:
    """Calls `changed` with each changed transcript, or with a folder that may hold unseen ones."""

    def __init__(self, changed: Callable[[Agent, str], None]) -> None:
        """Start the observer thread, with no roots yet. It calls `changed` with an agent and a
        path.
        """
        self._changed = changed
        self._observer = Observer()
        self._watches: dict[str, tuple[int, ObservedWatch | None]] = {}  # by root, with its inode
        self._observer.start()

    def watch_roots(self, roots: Mapping[str, Agent]) -> None:
        """Watch exactly those of the roots that exist now, and report each new or replaced one as
        changed.

        A root that cannot be watched is logged and left to the rescans.
        """
        inodes = {root: inode for root in roots if (inode := _get_inode(root))}
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for root, (inode, watch) in list(self._watches.items()):
            if inodes.get(root) != inode or (watch and watch not in alive):
                del self._watches[root]
                if watch:
                    self._observer.unschedule(watch)
        for root in inodes.keys() - self._watches.keys():
            handler = _EventHandler(roots[root], self._changed)
            is_deep = not roots[root].transcripts.shares_files
            try:
                watch = self._observer.schedule(
                    handler, root, recursive=is_deep, event_filter=_CHANGES
                )
            except OSError as error:
                watch = None
                log.warning("cannot watch %s, so it is only rescanned: %s", root, error)
            self._watches[root] = inodes[root], watch
            self._changed(roots[root], root)

    def close(self) -> None:
        """Stop watching, and wait up to 2 seconds for the watcher's thread to end."""
        self._observer.stop()
        self._observer.join(2)


def _get_inode(path: str) -> int | None:
    """Return a path's inode, or None if it is missing or on a dead mount."""
    try:
        return None if mounts.find_dead_mount(path) else os.stat(path).st_ino
    except OSError:
        return None
