"""The privacy policy's core: the pause and the folder lists, and which folders and files they
allow.

Capture, rule learning, providers, injection, MCP, commands, mail, upload and sharing all ask here.
Where it cannot tell, it takes the private side.
"""

import os
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from recalletta import excluded_folders, files, git, times
from recalletta.config import Config, Value
from recalletta.errors import UnknownFolderPrivacy
from recalletta.model import Project
from recalletta.store import meta
from recalletta.store.database import Store
from recalletta.store.privacy import workspaces
from recalletta.text import to_storable

PAUSED_UNTIL = meta.Key[int]("paused_until", 0)

# Everyday command lines name these, and nobody lists them in `capture.only`.
_SYSTEM_FOLDERS = frozenset(
    "bin dev etc lib lib64 nix opt private proc sbin sys tmp usr var Library System".split()  # noqa: SIM905
)
# The most private value of each of these settings.
_SAFEST: dict[str, Value] = {
    "capture.subagents": False,
    "capture.unattended": False,
    "dispatcher.enabled": False,
    "kb.agent_notes": False,
    "llm.capture_disabled": True,
    "maintenance.provider": "none",
    "maintenance.retention_days": 0,
    "messages.enabled": False,
}


class PathForms(NamedTuple):
    """Every form in which a folder list may name an absolute path."""

    folder: str  # canonical: the path itself, or the folder of a file
    places: tuple[str, ...]  # where it really is, and where in the main checkout of a worktree
    links: tuple[str, ...]  # each step of the path as written, if it leads through a link

    @staticmethod
    def from_path(path: str) -> "PathForms":
        """Return the paths by which a folder list may name this one: its real path, its place in a
        worktree's main checkout, and the links that lead to it.
        """
        real = files.canonical(path)
        steps = (
            map(os.path.split, files.folder_and_parents(os.path.normpath(path)))
            if real != path
            else ()
        )
        links = (os.path.join(files.canonical(folder), name) for folder, name in steps)
        return PathForms(real, tuple(git.equivalent_folders(real)), tuple(links))

    def for_child(self, name: str) -> "PathForms":
        """Return this folder's path forms with a plain file's name appended, without reading the
        disk.
        """
        places = tuple(os.path.join(place, name) for place in self.places)
        return PathForms(self.folder, places, self.links)


class Policy(Struct, frozen=True):
    """The pause and the folder lists (`capture.exclude` and `capture.only`). Past policies are
    stored in this form too.
    """

    paused: bool = False
    exclude: tuple[str, ...] = ()
    only: tuple[str, ...] = ()

    @property
    def has_lists(self) -> bool:
        """Return whether either folder list has an entry."""
        return bool(self.exclude or self.only)

    def allows(self, *folders: str) -> bool:
        """Return whether memory is on for a session with these folders open: there is no pause, and
        all are allowed.
        """
        return not self.paused and self.allows_folder(*folders)

    def allows_folder(self, *folders: str) -> bool:
        """Return whether the folder lists allow all these folders, pause or not.

        A folder that cannot be traced is refused, since it may be an excluded one.
        """
        if not self.has_lists:
            return True
        return all(self._passes_lists(f) and not self._why_untraceable(f) for f in folders)

    def require_traceable(self, folder: str) -> None:
        """Raise `UnknownFolderPrivacy` if a folder passes the lists, but may be excluded in a way
        that unreadable git data or an unreadable mount hides.
        """
        if (reason := self._why_untraceable(folder)) and self._passes_lists(folder):
            raise UnknownFolderPrivacy(folder, reason)

    def _passes_lists(self, folder: str) -> bool:
        """Return whether a folder is absolute, is not in `capture.exclude`, and is in
        `capture.only` if that is set, as far as its path can be traced.
        """
        where = PathForms.from_path(folder)
        return os.path.isabs(folder) and not self.excludes(where) and self._is_in_only(where)

    def _why_untraceable(self, folder: str) -> str | None:
        """Return why a folder cannot be compared with the exclusions, or None if it can or there
        are none.
        """
        return git.why_untraceable(files.canonical(folder)) if self.exclude else None

    def allows_session(self, session: str, cwd: str) -> bool:
        """Return whether the folder lists allow every folder that a session of this machine has had
        open.
        """
        return not self.has_lists or self.allows_folder(cwd, *workspaces.load_folders(session))

    def refused_sessions(self, sessions: Iterable[tuple[str, str]]) -> set[str]:
        """Return the ids, among (id, first folder) pairs, of the sessions that have had a folder
        open which the folder lists refuse.
        """
        allows = cache(self.allows_folder)
        with_workspace = workspaces.list_sessions()
        return {
            session
            for session, cwd in sessions
            if not all(
                map(
                    allows,
                    [cwd, *(workspaces.load_folders(session) if session in with_workspace else ())],
                )
            )
        }

    def allows_file(self, where: PathForms) -> bool:
        """Return whether a tool call that names this path may be stored.

        The path must not be excluded. If `capture.only` is set, it must lie in that or in a system
        folder.
        """
        return not self.excludes(where) and (self._is_in_only(where) or _is_system_path(where))

    def excludes(self, where: PathForms) -> bool:
        """Return whether a path lies in an excluded folder, or is reached through one by a link."""
        return any(
            excluded_folders.covers(entry, place, ignore_case=True)
            for place in (*where.places, *where.links)
            for entry in self.exclude
        )

    def _is_in_only(self, where: PathForms) -> bool:
        """Return whether a path lies in a folder of `capture.only`, or that list is empty."""
        return not self.only or any(
            excluded_folders.covers(entry, place) for place in where.places for entry in self.only
        )


def _is_system_path(where: PathForms) -> bool:
    """Return whether a path is in a system or scratch folder, or is no file path at all, like
    /api/users.
    """
    top = os.sep.join(where.places[0].split(os.sep)[:2])
    if top == os.sep or not files.is_folder(top):
        return True
    is_at_home = files.is_within(where.folder, files.canonical("~"))
    return top[1:] in _SYSTEM_FOLDERS and not (is_at_home or git.find_checkout(where.folder))


def load(store: Store, config: Config) -> Policy:
    """Return the policy that is in force now, from the settings and the store's pause."""
    return from_settings(config, paused=paused_until(store) is not None)


def from_settings(config: Config, *, paused: bool = False) -> Policy:
    """Return the policy with the settings' folder lists, without reading the pause from the store.

    The exclusions are widened to renamed folders, link targets and git folders. This saves the
    excluded folders' identities, so that a later rename is recognised.
    """
    exclude = excluded_folders.record_home_and_resolve(config.capture_exclude)
    if exclude:
        exclude |= excluded_folders.track_renames(exclude)
    exclude = exclude.union(*map(excluded_folders.link_targets, exclude))
    exclude = exclude.union(*map(excluded_folders.separate_git_folders, exclude))
    return Policy(
        paused,
        _sorted_storable(exclude),
        _sorted_storable(excluded_folders.record_home_and_resolve(config.capture_only)),
    )


def _sorted_storable(entries: Iterable[str]) -> tuple[str, ...]:
    """Return folder list entries in order, as text that can be stored."""
    return tuple(sorted(map(to_storable, entries)))


def may_store_text_of(own: Project | None, other: Project) -> bool:
    """Return whether a session of the project `own` may store text from `other`'s folders.

    `own` must have every privacy flag that `other` has. None counts as having no flag.
    """
    is_local, is_isolated = own.privacy_rank if own else (False, False)
    return other.local_only <= is_local and other.isolated <= is_isolated


def loosens_privacy(name: str, before: Value | None, after: Value) -> bool:
    """Return whether this change to a setting lets more be captured, sent or deleted."""
    if before == after:
        return False
    if isinstance(after, tuple):
        if not isinstance(before, tuple):  # a list with a fault may have held anything
            return True
        if name.startswith("redact."):
            return not {*before} <= {*after}
        old = excluded_folders.record_home_and_resolve(before)
        new = excluded_folders.record_home_and_resolve(after)
        if name == "capture.exclude":
            return not old <= new
        if name == "capture.only":
            return bool(old) and not (new and new <= old)
        return True
    return name.endswith("_endpoint") or after != _SAFEST.get(name, after)


def paused_until(store: Store) -> int | None:
    """Return when the pause ends (`times.MAX_TIME` for never), or None if there is no pause."""
    until = PAUSED_UNTIL.get(store)
    return until if until > times.now() else None
