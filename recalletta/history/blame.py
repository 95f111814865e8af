"""Traces each line of a file to the tool call and the session that wrote or committed it."""

import os
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import PurePath

from recalletta import git, times
from recalletta.config import Config
from recalletta.git.history import Commit, FileHistory
from recalletta.history import commits, session_changes
from recalletta.history.commits import LinkEvidence
from recalletta.history.edits import MIN_DISTINCTIVE_LENGTH, Edit, squeeze
from recalletta.history.session_changes import CommitCommand
from recalletta.model import Message
from recalletta.store import blame_sessions, projects, sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import to_storable

_MAX_EDITORS = 300  # the latest sessions whose editing tools named the file
_MAX_NEAREST = 20  # sessions around a commit's time, which may have used the shell
_NEIGHBOUR_LINES = 10  # lines searched on each side of a line that is too short to identify
_WEAK_SPAN = 8 * times.HOUR  # how long before a commit an edit may be linked by time alone
_NO_MAKER: tuple[None, LinkEvidence] = None, "text"


@dataclass(frozen=True)
class Trace:
    """A tool call that is linked to a line, and the evidence for the link."""

    call: Message
    evidence: LinkEvidence
    commit: Commit | None
    wrote: bool  # the call holds the line; otherwise it only committed it, or edited the file


def list_path_aliases(
    store: Store, config: Config, where: projects.WorkingFolder, names: set[str]
) -> dict[str | None, set[str]]:
    """Return the paths under which sessions may have recorded a file, by project id.

    `names` are the file's present and earlier paths in the repository. The key None has the
    absolute paths in every worktree, which hold for a session of any project.
    """
    roots = {where.root}
    if where.checkout:
        roots |= {where.checkout.main, *git.list_worktrees(where.checkout)}
    paths = {os.path.join(root, name) for root in roots for name in names}
    found: dict[str | None, set[str]] = {None: set(map(to_storable, paths))}
    folders = {folder for root in roots for folder in (root, *map(str, PurePath(root).parents))}
    for folder in folders:
        place = projects.inspect_folder(config, folder)
        if place.root == folder and (project := projects.find_for_folder(store, place)):
            below = (PurePath(p) for p in paths if PurePath(p).is_relative_to(folder))
            relative = (to_storable(path.relative_to(folder).as_posix()) for path in below)
            found.setdefault(project.id, set(found[None])).update(relative)
    return found


def trace_lines(
    store: Store,
    scope: Scope,
    checkout: git.Checkout | None,
    file: FileHistory,
    names: dict[str | None, set[str]],
    wanted: set[int],
) -> dict[int, list[Trace]]:
    """Map each wanted line's index to the tool calls that wrote it or committed it.

    If no writer is known, the last edit to the file before the commit is given too, unless another
    session made the commit. `names` are the file's paths by project, from `list_path_aliases`.
    """
    lines = file.lines or []
    involved = dict.fromkeys(lines[index].commit for index in sorted(wanted))
    moments = {t for c in involved for t in ((c.at, c.committed_at) if c else [times.now()])}
    edits: list[Edit] = []
    made: list[CommitCommand] = []
    for session, project in _find_candidate_sessions(store, scope, names, moments).items():
        aliases = names.get(project, names[None])
        changes = session_changes.read_changes_of_file(store, session, aliases)
        edits += (edit for edit in changes.edits if not session_changes.has_failed(store, edit))
        made += changes.commit_commands
    edits.sort(key=lambda edit: (edit.call.at, edit.call.ordinal))
    made_by = (
        commits.match_commit_commands(checkout, made, [*filter(None, involved)]) if checkout else {}
    )

    @cache
    def get_top_id(session: str) -> str:
        """Return the id of the top-level session above a subagent, or the id itself for any other."""
        found = sessions.get(store, session)
        return sessions.top_level_session(store, found).id if found else session

    traces: dict[int, list[Trace]] = {}
    for commit in involved:
        maker, evidence = made_by.get(commit.hash if commit else "", _NO_MAKER)
        own = [
            edit
            for edit in edits
            if maker and get_top_id(edit.call.session) == get_top_id(maker.call.session)
            if edit.call.at <= maker.call.at
        ]
        before = _CommitEdits(
            [e for e in edits if _could_be_in_commit(e, commit) or e in own], own, file, commit
        )
        if maker and commit and maker.only_amended(commit.at) and not own:
            maker = None  # the lines were committed before this session came to them
        near = next(reversed(own), None) if maker else before.find_latest_edit()
        for index in (index for index in wanted if lines[index].commit == commit):
            found = traces[index] = []
            if writer := before.find_writer(index):
                found.append(
                    Trace(writer.call, evidence if writer in own else "text", commit, True)
                )
            if maker and writer not in own:
                found.append(Trace(maker.call, evidence, commit, False))
            if near and not writer:
                found.append(Trace(near.call, "time", commit, False))
    return traces


def _find_candidate_sessions(
    store: Store, scope: Scope, names: dict[str | None, set[str]], moments: set[int]
) -> dict[str, str]:
    """Return the sessions that edited the file or ran near one of the times, as id: project."""
    found: dict[str, str] = {}
    for project, paths in names.items():
        in_project = replace(scope, project=project)
        found |= blame_sessions.list_editors(store, in_project, paths, _MAX_EDITORS)
        if project:
            for at in moments:
                found |= blame_sessions.list_nearest_in_time(store, in_project, at, _MAX_NEAREST)
    return found


def _could_be_in_commit(edit: Edit, commit: Commit | None) -> bool:
    """Return whether an edit was early enough to be in a commit. Always True with no commit.

    An amend may include later edits, but a file written whole by then had the lines already.
    """
    return not commit or edit.call.at < (commit.at if edit.is_whole else commit.committed_at) + 1000


class _CommitEdits:
    """The edits that a commit may include, oldest first. `own` are those of the committing session."""

    def __init__(
        self, edits: list[Edit], own: list[Edit], file: FileHistory, commit: Commit | None
    ) -> None:
        """Store the edits and the file's lines, and find the time of the file's previous commit.

        A `commit` of None stands for the uncommitted lines, as of now.
        """
        self._edits = edits
        self._own = own
        self._lines = file.lines or []
        self._commit = commit
        self._included: dict[Edit, bool] = {}
        self._at = commit.at if commit else times.now()
        hashes = [change.hash for change in file.changes]
        older = hashes.index(commit.hash) + 1 if commit and commit.hash in hashes else 0
        # The time of the previous commit to the file, which should hold any earlier edits.
        self._floor = next((c.at + 1000 for c in file.changes[older:] if c.at <= self._at), 0)

    def find_writer(self, index: int) -> Edit | None:
        """Return the edit that wrote the line at an index, or None if none is known to have.

        A line too short to identify goes with the nearest distinctive line of the same commit.
        """
        text = squeeze(self._lines[index].text)
        if len(text) < MIN_DISTINCTIVE_LENGTH and (
            distinctive := self._find_distinctive_neighbour(index)
        ):
            beside = self._find_writer_of_text(distinctive)
            if beside and (not text or beside.adds(text)):
                return beside
        return self._find_writer_of_text(text) if any(map(str.isalnum, text)) else None

    def find_latest_edit(self) -> Edit | None:
        """Return the last edit before the commit, or None if there is none in the 8 hours before.

        An edit from before the file's previous commit does not count.
        """
        earliest = max(self._floor, self._at - _WEAK_SPAN)
        return next((e for e in self._edits[::-1] if earliest <= e.call.at < self._at + 1000), None)

    def _includes(self, edit: Edit) -> bool:
        """Return whether the commit includes an edit, given that they have a line in common.

        That line is enough if the edit came between the file's previous commit and this one. Any
        other edit probably went into another commit, so more of the two must agree.
        """
        if edit in self._own or self._floor <= edit.call.at < self._at + 1000:
            return True
        if self._commit and self._at - edit.call.at > commits.MAX_COMMIT_DELAY:
            return False
        if edit not in self._included:
            matches = [edit.adds(line) for line in self._distinctive_lines]
            self._included[edit] = commits.is_same_change([edit], self._distinctive_lines, matches)
        return self._included[edit]

    @cached_property
    def _distinctive_lines(self) -> list[str]:
        """Return the commit's squeezed lines in the file that are long enough to identify."""
        texts = (squeeze(line.text) for line in self._lines if line.commit == self._commit)
        return [text for text in texts if len(text) >= MIN_DISTINCTIVE_LENGTH]

    def _find_distinctive_neighbour(self, index: int) -> str:
        """Return the nearest line of the same commit that is long enough to identify, or ""."""
        around = (index + sign * step for step in range(1, _NEIGHBOUR_LINES) for sign in (-1, 1))
        lines = (self._lines[n] for n in around if 0 <= n < len(self._lines))
        texts = (squeeze(line.text) for line in lines if line.commit == self._lines[index].commit)
        return next((text for text in texts if len(text) >= MIN_DISTINCTIVE_LENGTH), "")

    def _find_writer_of_text(self, line: str) -> Edit | None:
        """Return the edit that added a squeezed line, preferring the committing session's, or None."""
        own = self._find_last_to_add(self._own, line)
        return own if own and not own.is_whole else self._find_last_to_add(self._edits, line)

    def _find_last_to_add(self, edits: list[Edit], line: str) -> Edit | None:
        """Return the last edit to add a line, or None if none did or a later one removed it.

        Writing a file whole repeats its lines, which stay with the edit that first added them.
        """
        writer = None
        for edit in edits:
            if not edit.adds(line):
                if edit.removes(line):
                    writer = None
            elif not self._includes(edit):
                continue
            elif not (writer and edit.is_whole) or writer.call.at < self._floor <= edit.call.at:
                writer = edit
        return writer
