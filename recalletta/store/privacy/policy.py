"""The privacy policy: what may be captured, who may be shown it, and what may leave the machine.

Capture, rule learning, providers, injection, MCP, commands, mail, upload and sharing all ask here.
Where it cannot tell, it takes the private side.
"""

import os
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from recalletta import files, folder_patterns, git, times
from recalletta.config import Config, Value
from recalletta.errors import UnknownFolder
from recalletta.model import Project
from recalletta.store.database import Store
from recalletta.store.meta import Key
from recalletta.store.privacy import workspaces
from recalletta.text import storable

# Everyday command lines name these, and nobody lists them in `capture.only`.
_SYSTEM_FOLDERS = frozenset(
    "bin dev etc lib lib64 nix opt private proc sbin sys tmp usr var Library System".split()  # noqa: SIM905
)
_SAFEST: dict[str, Value] = {
    "capture.subagents": False,
    "capture.unattended": False,
    "dispatcher.enabled": False,
    "llm.capture_disabled": True,
    "maintenance.provider": "none",
    "maintenance.retention_days": 0,
    "messages.enabled": False,
}


class Location(NamedTuple):
    """Every spelling under which a folder list may name an absolute path."""

    folder: str  # canonical: the path itself, or the folder of a file
    places: tuple[str, ...]  # where it really is, and where in the main checkout of a worktree
    links: tuple[str, ...]  # each step of the path as written, if it leads through a link

    @staticmethod
    def of(path: str) -> "Location":
        real = files.canonical(path)
        steps = map(os.path.split, files.upwards(os.path.normpath(path))) if real != path else ()
        links = (os.path.join(files.canonical(folder), name) for folder, name in steps)
        return Location(real, tuple(git.equivalents(real)), tuple(links))

    def of_file(self, name: str) -> "Location":
        """The location of something in this folder that is neither a folder nor a link."""
        places = tuple(os.path.join(place, name) for place in self.places)
        return Location(self.folder, places, self.links)


class Policy(Struct, frozen=True):
    """The pause and the folder lists. Past policies are stored in this form too."""

    paused: bool = False
    exclude: tuple[str, ...] = ()
    only: tuple[str, ...] = ()

    @property
    def has_lists(self) -> bool:
        return bool(self.exclude or self.only)

    def allows(self, *folders: str) -> bool:
        """Whether memory is on for a session that has all of these folders open."""
        return not self.paused and self.allows_folder(*folders)

    def allows_folder(self, *folders: str) -> bool:
        """`allows`, whether or not there is a pause. An unknown folder may be an excluded one."""
        if not self.has_lists:
            return True
        return all(self._seems_allowed(f) and not self._why_untraceable(f) for f in folders)

    def check_known(self, folder: str) -> None:
        """Raise `UnknownFolder` if a folder is refused only until git or a mount can be read."""
        if (reason := self._why_untraceable(folder)) and self._seems_allowed(folder):
            raise UnknownFolder(folder, reason)

    def _seems_allowed(self, folder: str) -> bool:
        where = Location.of(folder)
        return os.path.isabs(folder) and not self.excludes(where) and self._is_in_only(where)

    def _why_untraceable(self, folder: str) -> str | None:
        return git.why_untraceable(files.canonical(folder)) if self.exclude else None

    def allows_session(self, session: str, cwd: str) -> bool:
        """`allows_folder` for a session of this machine, with every folder that it has had open."""
        return not self.has_lists or self.allows_folder(cwd, *workspaces.of(session))

    def refused(self, sessions: Iterable[tuple[str, str]]) -> set[str]:
        """Of many sessions, each with its first folder, those that `allows_session` refuses."""
        allows, noted = cache(self.allows_folder), workspaces.sessions()
        return {
            session
            for session, cwd in sessions
            if not all(map(allows, [cwd, *(workspaces.of(session) if session in noted else ())]))
        }

    def allows_file(self, where: Location) -> bool:
        """Whether a tool call that names this path may be stored."""
        return not self.excludes(where) and (self._is_in_only(where) or _is_system_path(where))

    def excludes(self, where: Location) -> bool:
        """Whether a path lies in an excluded folder, or is reached through one."""
        return any(
            folder_patterns.covers(entry, place, ignore_case=True)
            for place in (*where.places, *where.links)
            for entry in self.exclude
        )

    def _is_in_only(self, where: Location) -> bool:
        return not self.only or any(
            folder_patterns.covers(entry, place) for place in where.places for entry in self.only
        )


def _is_system_path(where: Location) -> bool:
    """Whether a path is in a system or scratch folder, or is no path at all, as /api/users."""
    top = os.sep.join(where.places[0].split(os.sep)[:2])
    if top == os.sep or not files.is_folder(top):
        return True
    is_at_home = files.is_within(where.folder, files.canonical("~"))
    return top[1:] in _SYSTEM_FOLDERS and not (is_at_home or git.locate(where.folder))


def current(store: Store, config: Config) -> Policy:
    return of_settings(config, paused=paused_until(store) is not None)


def of_settings(config: Config, *, paused: bool = False) -> Policy:
    """The policy without a look at the store, which alone knows of a pause."""
    exclude = folder_patterns.resolve(config.capture_exclude)
    if exclude:
        exclude |= folder_patterns.renamed(exclude)
    exclude = exclude.union(*map(folder_patterns.link_targets, exclude))
    exclude = exclude.union(*map(folder_patterns.git_folders, exclude))
    return Policy(paused, _sorted(exclude), _sorted(folder_patterns.resolve(config.capture_only)))


def _sorted(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(map(storable, entries)))


def may_hold(own: Project | None, other: Project) -> bool:
    """Whether a session of one project may store text that it read in another's folder."""
    is_local, is_isolated = own.privacy if own else (False, False)
    return other.local_only <= is_local and other.isolated <= is_isolated


def is_loosened(name: str, before: Value | None, after: Value) -> bool:
    """Whether this change to a setting lets more be captured, sent or lost."""
    if before == after:
        return False
    if isinstance(after, tuple):
        if not isinstance(before, tuple):  # a list with a fault may have held anything
            return True
        if name.startswith("redact."):
            return not {*before} <= {*after}
        old, new = folder_patterns.resolve(before), folder_patterns.resolve(after)
        if name == "capture.exclude":
            return not old <= new
        if name == "capture.only":
            return bool(old) and not (new and new <= old)
        return True
    return name.endswith("_endpoint") or after != _SAFEST.get(name, after)


PAUSED_UNTIL = Key[int]("paused_until", 0)


def paused_until(store: Store) -> int | None:
    """When the pause ends (`times.LATEST` for never), or None if there is none."""
    until = PAUSED_UNTIL.get(store)
    return until if until > times.now() else None
