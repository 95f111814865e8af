"""The project to which an agent's note belongs, and whether the privacy policy lets it be shown.

A note can retell all that its agent saw. So it is treated like a summary of the sessions that it
came from, and is withheld when in doubt.
"""

import os
from collections.abc import Callable
from functools import cache

from recalletta import times
from recalletta.agents.notes import Note
from recalletta.config import Config
from recalletta.model import stable_id
from recalletta.store import erasure, pause_periods, projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.privacy.policy import PathForms

_CAPTURE_DELAY = 600_000  # milliseconds by which a note may be newer than its stored session


def get_main_folder(place: projects.WorkingFolder) -> str:
    """Return the root of a folder's main checkout, or of the folder if it is in no repository."""
    return place.checkout.main if place.checkout else place.root


class NoteOwners:
    """Finds the owners of notes. It caches what it reads, so make a new one for each lookup.

    An owner is a project's id, or the main folder of a place that is no project yet.
    """

    def __init__(self, store: Store, config: Config, is_wanted: Callable[[str], bool]) -> None:
        """Load the present policy and those of the past, and create the empty caches.

        `is_wanted` selects the owners whose notes are judged at all.
        """
        self._store, self._config, self._is_wanted = store, config, is_wanted
        self._lists = policy.from_settings(config)
        self._periods = [(p.policy, *p.times) for p in pause_periods.list_ended(store, b"")]
        present = pause_periods.get_open(store)
        self._periods.append((present.policy, present.started_at, times.MAX_TIME))
        self._find_owner = cache(self._judge)
        self._find_for_folder = cache(self._resolve_folder)
        self._is_excluded = cache(lambda folder: self._lists.excludes(PathForms.from_path(folder)))

    def find(self, agent: str, note: Note) -> str | None:
        """Return a note's owner, or None unless it has exactly one, is wanted and may be shown."""
        if self._lists.exclude and self._is_excluded(os.path.dirname(note.file)):
            return None
        return self._find_owner(agent, note.folders, note.sessions, note.at)

    def _judge(
        self, agent: str, folders: tuple[str, ...], own_ids: tuple[str, ...], at: int
    ) -> str | None:
        """Return the one owner of these folders and sessions, if the policy allows a note of theirs
        that was written at this time.
        """
        ids = [stable_id(agent, own_id) for own_id in own_ids]
        stored = [*filter(None, (sessions.get_own(self._store, session) for session in ids))]
        working_folders = {session.cwd for session in stored}  # these may be gone by now
        owners: set[str | None] = {session.project for session in stored}
        owners.update(self._find_for_folder(f) for f in folders if f not in working_folders)
        if len(owners) != 1 or not (owner := owners.pop()) or not self._is_wanted(owner):
            return None
        # Otherwise a session that we cannot name wrote the note, or has changed it since.
        is_traced = len(stored) == len(ids) and any(
            at <= session.updated_at + _CAPTURE_DELAY for session in stored
        )
        if not is_traced and (not folders or at <= erasure.last_erased_at(self._store, owner)):
            return None
        from recalletta.store import retellings  # slow to load, and most searches meet no note

        policies = [self._lists, *(p for p, start, end in self._periods if start <= at < end)]
        is_allowed = (
            all(each.allows(*folders, *working_folders) for each in policies)
            and all(self._lists.allows_session(session.id, session.cwd) for session in stored)
            and not any(retellings.get_widest_gap(self._store, session) for session in ids)
        )
        return owner if is_allowed else None

    def _resolve_folder(self, folder: str) -> str | None:
        """Return a folder's owner, or None if it is no whole path, or is no project yet and lies in
        a private one.
        """
        if not os.path.isabs(folder):
            return None
        place = projects.inspect_folder(self._config, folder)
        if project := projects.find_for_folder(self._store, place):
            return project.id
        enclosing = projects.find_enclosing(self._store, place)
        return None if enclosing and enclosing.is_private else get_main_folder(place)
