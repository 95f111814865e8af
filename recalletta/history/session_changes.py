"""Reads a session's edits and commits from its tool calls, and finds its folder on this machine."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from recalletta import files, git
from recalletta.config import Config
from recalletta.history import tool_results
from recalletta.history.edits import Edit
from recalletta.model import Message, Session
from recalletta.store import message_ranges, projects, sessions
from recalletta.store.database import Store

_WORD = r"""(?>[^\s"']|"[^"\n]*"|'[^'\n]*')++"""
_COMMITTING = re.compile(rf"\bgit(?> +-[cC] +{_WORD}| +-{_WORD})*+ +(?:commit|revert)(?![\w-])")
# What git prints for a new commit: "[main 1a2b3c4] The subject".
_REPORT = re.compile(r"^(?:Output: )?\[[^\n]{1,300}? ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)
_SIZE = re.compile(r"(\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?)?")


@dataclass(frozen=True)
class CommitCommand:
    """A command that made a commit. If git printed nothing, the hash, subject and size are unknown."""

    call: Message
    during: tuple[int, int]  # when the command started and ended
    hash: str = ""
    subject: str = ""
    size: tuple[int, ...] | None = None  # files changed, insertions, deletions

    def was_running(self, at: int) -> bool:
        """Return whether the command was running at a time of git's, which has only whole seconds."""
        return self.during[0] - 1000 < at <= self.during[1]

    def only_amended(self, at: int) -> bool:
        """Return whether the command only amended a commit, whose author's time `at` predates it."""
        return "--amend" in self.call.text and not self.was_running(at)


@dataclass(frozen=True)
class SessionChanges:
    """The calls with which sessions may have changed files, and their commit commands."""

    edits: list[Edit]  # oldest first
    commit_commands: list[CommitCommand]

    @property
    def files(self) -> set[str]:
        """Return the paths within the repository that an editing tool changed."""
        named = {path for edit in self.edits if edit.call.edits for path in edit.call.files}
        return {path for path in named if path and not re.match(r"/|\w:|\.\./", path)}


def read_changes(
    store: Store, *session_ids: str, latest: int = -1, undone_too: bool = True
) -> SessionChanges:
    """Return these sessions' edits and commit commands, read from their stored tool calls.

    `latest` limits how many of each session's newest calls are read; -1 means all. The calls of undone
    turns did run, so they count by default.
    """
    calls = [
        call
        for session in session_ids
        for call in message_ranges.list_latest_changing_calls(
            store, session, latest, undone_too=undone_too
        )
    ]
    return _to_changes(store, calls)


def read_changes_of_file(store: Store, session: str, paths: set[str]) -> SessionChanges:
    """Return a session's edits of the file with one of these paths, and all its commit commands."""
    names = {path.rpartition("/")[2] for path in paths}

    def is_wanted(command: str) -> bool:
        """Return whether a command commits, or names the file."""
        return _is_committing(command) or any(name in command for name in names)

    calls = message_ranges.list_changing_calls_with(store, session, paths, is_wanted)
    changes = _to_changes(store, calls)
    return replace(changes, edits=[edit for edit in changes.edits if edit.touches(paths)])


def _to_changes(store: Store, calls: list[Message]) -> SessionChanges:
    """Return these calls as edits, oldest first, and the commits that they reported."""
    calls = sorted(calls, key=lambda call: (call.at, call.ordinal))
    commands = (call for call in calls if not call.edits and _is_committing(call.text))
    made = [commit for call in commands for commit in _parse_commits(store, call)]
    return SessionChanges([Edit(call) for call in calls], made)


def _is_committing(command: str) -> bool:
    """Return whether a shell command runs `git commit` or `git revert`."""
    return "git " in command and bool(_COMMITTING.search(command))


def list_with_subagents(store: Store, session: Session) -> list[str]:
    """Return the id of a session, followed by the ids of all the subagents below it."""
    found = [session.id]
    for member in found:
        found += (s.id for s in sessions.list_subagents(store, member) if s.id not in found)
    return found


def get_local_folder(store: Store, config: Config, session: Session) -> str | None:
    """Return the folder in which a session ran, or None if that folder is not on this machine.

    The path of a pulled session counts only if it holds the same project here.
    """
    if session.owner or not (os.path.isabs(session.cwd) and files.is_folder(session.cwd)):
        return None
    if sessions.is_pulled(store, session.id) and not _is_in_session_project(
        store, config, session, session.cwd
    ):
        return None
    return session.cwd


def choose_resume_folder(store: Store, config: Config, session: Session, cwd: str) -> str:
    """Return the folder in which to resume a session.

    That is its own folder, else `cwd` if it is in the same project, else a clone of the project,
    else `cwd`.
    """
    if own := get_local_folder(store, config, session):
        return own
    if _is_in_session_project(store, config, session, cwd):
        return cwd
    return projects.main_folder(store, session.project) or cwd


def _is_in_session_project(store: Store, config: Config, session: Session, path: str) -> bool:
    """Return whether a path belongs to the session's project."""
    project = projects.find_for_folder(store, projects.inspect_folder(config, path))
    return bool(project and project.id == session.project)


def find_checkout(store: Store, config: Config, session: Session, cwd: str) -> git.Checkout | None:
    """Return the session's repository, from its own folder or else from `cwd`, or None.

    `cwd` counts only if it is in the session's project.
    """
    own = get_local_folder(store, config, session)
    if own and (found := projects.inspect_folder(config, own).checkout):
        return found
    is_in = files.is_folder(cwd) and _is_in_session_project(store, config, session, cwd)
    return projects.inspect_folder(config, cwd).checkout if is_in else None


def has_failed(store: Store, edit: Edit) -> bool:
    """Return whether an editing tool's call failed or was stopped, and so changed nothing.

    A shell command never counts, since it may have written to a file before it failed.
    """
    if not edit.call.edits:
        return False
    distance = tool_results.MAX_DISTANCE
    if not message_ranges.list_around_call(store, edit.call, distance, unsuccessful_only=True):
        return False  # the common case, known without reading the other messages
    output = tool_results.find_result(store, edit.call)
    return bool(output and (output.failed or output.stopped))


def _parse_commits(store: Store, call: Message) -> Iterator[CommitCommand]:
    """Yield each commit that a git command reported, or one without details if it was quiet."""
    around = message_ranges.list_around_call(store, call, tool_results.MAX_DISTANCE)
    if not (output := tool_results.pick_result(around, call)):
        return
    # Some agents record a command only when it has ended.
    earlier = [m.at for m in around if m.at < output.at and m.ordinal <= call.ordinal]
    during = max(earlier, default=call.at), output.at
    reports = _REPORT.split(output.text)[1:]
    for name, subject, rest in zip(reports[::3], reports[1::3], reports[2::3], strict=True):
        found = _SIZE.search(rest)
        size = tuple(int(n or 0) for n in found.groups()) if found else None
        yield CommitCommand(call, during, name, " ".join(subject.split()), size)
    if not (reports or output.failed or output.stopped):
        yield CommitCommand(call, during)
