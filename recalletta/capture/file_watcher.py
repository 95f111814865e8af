"""File events. They are only hints: watches run out and queues overflow, so rescans go on."""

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


class _Handler(events.FileSystemEventHandler):
    def __init__(self, agent: Agent, changed: Callable[[Agent, str], None]) -> None:
        self._agent, self._changed = agent, changed

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        is_lost = isinstance(event, events.EventsLostEvent)
        is_folder = is_lost or (event.is_directory and not self._agent.transcripts.shares_files)
        if is_folder or self._agent.transcripts.is_transcript(path):
            self._changed(self._agent, path)


class Watcher:
    """Calls `changed` with a transcript, or with a folder that may hold some unseen."""

    def __init__(self, changed: Callable[[Agent, str], None]) -> None:
        self._changed = changed
        self._observer = Observer()
        self._watches: dict[str, tuple[int, ObservedWatch | None]] = {}  # by root, with its inode
        self._observer.start()

    def follow(self, roots: Mapping[str, Agent]) -> None:
        """Watch those of the roots that exist by now, and no others."""
        inodes = {root: inode for root in roots if (inode := _inode(root))}
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for root, (inode, watch) in list(self._watches.items()):
            if inodes.get(root) != inode or (watch and watch not in alive):
                del self._watches[root]
                if watch:
                    self._observer.unschedule(watch)
        for root in inodes.keys() - self._watches.keys():
            handler, is_deep = (
                _Handler(roots[root], self._changed),
                not roots[root].transcripts.shares_files,
            )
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
        self._observer.stop()
        self._observer.join(2)


def _inode(path: str) -> int | None:
    try:
        return None if mounts.dead_above(path) else os.stat(path).st_ino
    except OSError:
        return None
