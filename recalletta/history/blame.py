"""Which tool call of which session stands behind each line of a file."""

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePath

from recalletta import git, times
from recalletta.config import Config
from recalletta.git.history import Commit, FileHistory
from recalletta.history import commits, session_changes
from recalletta.history.commits import Evidence
from recalletta.history.edits import TELLING, Edit, squeezed
from recalletta.history.session_changes import Made
from recalletta.model import Message
from recalletta.store import projects, sessions
from recalletta.store.database import Store, placeholders
from recalletta.store.sessions import Scope
from recalletta.text import storable

_EDITORS = 300  # the latest sessions whose editing tools named the file
_NEAREST = 20  # sessions around a commit's time, which may have used the shell
_BESIDE = 10  # lines
_WEAK_SPAN = 7 * times.DAY
_NO_MAKER: tuple[None, Evidence] = None, "text"


@dataclass(frozen=True)
class Trace:
    call: Message
    evidence: Evidence
    commit: Commit | None
    wrote: bool  # the call holds the line; otherwise it only committed it, or edited the file


def spellings(
    store: Store, config: Config, where: projects.Place, names: set[str]
) -> dict[str | None, set[str]]:
    """What sessions call a file: by project, and under None wherever they began."""
    roots = {where.root}
    if where.checkout:
        roots |= {where.checkout.main, *git.worktrees(where.checkout)}
    paths = {os.path.join(root, name) for root in roots for name in names}
    found: dict[str | None, set[str]] = {None: set(map(storable, paths))}
    for folder in {
        folder for root in roots for folder in (root, *map(str, PurePath(root).parents))
    }:
        place = projects.place(config, folder)
        if place.root == folder and (project := projects.at(store, place)):
            below = (PurePath(p) for p in paths if PurePath(p).is_relative_to(folder))
            relative = (storable(path.relative_to(folder).as_posix()) for path in below)
            found.setdefault(project.id, set(found[None])).update(relative)
    return found


def trace(
    store: Store,
    scope: Scope,
    checkout: git.Checkout | None,
    file: FileHistory,
    names: dict[str | None, set[str]],
    wanted: set[int],
) -> dict[int, list[Trace]]:
    """For each wanted line, by its index, the call that wrote it and the one that committed it."""
    lines = file.lines or []
    involved = {lines[index].commit for index in wanted}
    moments = {t for c in involved for t in ((c.at, c.committed_at) if c else [times.now()])}
    edits: list[Edit] = []
    made: list[Made] = []
    for session, project in _candidates(store, scope, names, moments).items():
        done, called = session_changes.of(store, session), names.get(project, names[None])
        edits += (
            e
            for e in done.edits
            if e.concerns(called) and not session_changes.was_refused(store, e)
        )
        made += done.made
    edits.sort(key=lambda edit: (edit.call.at, edit.call.ordinal))
    made_by = commits.makers(checkout, made, [*filter(None, involved)]) if checkout else {}

    @cache
    def top(session: str) -> str:
        found = sessions.get(store, session)
        return sessions.top(store, found).id if found else session

    traces: dict[int, list[Trace]] = {}
    for commit in involved:
        maker, evidence = made_by.get(commit.hash if commit else "", _NO_MAKER)
        own = [
            edit
            for edit in edits
            if maker and top(edit.call.session) == top(maker.call.session)
            if edit.call.at <= maker.call.at
        ]
        before = _Before([e for e in edits if _precedes(e, commit) or e in own], own, file, commit)
        near = own[-1] if own else before.nearest()
        if maker and commit and maker.only_amended(commit.at) and not own:
            maker = None  # the lines were committed before this session came to them
        for index in (index for index in wanted if lines[index].commit == commit):
            found = traces[index] = []
            if writer := before.writer(index):
                found.append(
                    Trace(writer.call, evidence if writer in own else "text", commit, True)
                )
            if maker and writer not in own:
                found.append(Trace(maker.call, evidence, commit, False))
            if near and not writer:
                found.append(Trace(near.call, "time", commit, False))
    return traces


def _candidates(
    store: Store, scope: Scope, names: dict[str | None, set[str]], moments: set[int]
) -> dict[str, str]:
    """Sessions, with their projects, whose calls are worth reading."""
    found: dict[str, str] = {}
    for project, paths in names.items():
        condition, values = replace(scope, project=project).condition()
        listed = f"SELECT id, project FROM sessions WHERE {condition}"
        edited = f"SELECT session FROM touched WHERE edited AND path IN ({placeholders([*paths])})"
        editors = f"{listed} AND pk IN ({edited}) ORDER BY updated_at DESC LIMIT ?"
        found.update(store.rows(editors, *values, *paths, _EDITORS))
        nearest = f"{listed} ORDER BY max(0, started_at - ?, ? - updated_at) LIMIT ?"
        for at in moments if project else ():
            found.update(store.rows(nearest, *values, at, at, _NEAREST))
    return found


def _precedes(edit: Edit, commit: Commit | None) -> bool:
    """An amend may take in later edits, but a file written whole by then had the lines already."""
    return not commit or edit.call.at < (commit.at if edit.is_whole else commit.committed_at) + 1000


class _Before:
    """The edits that a commit may have taken in, oldest first. `own` are its maker's."""

    def __init__(
        self, edits: list[Edit], own: list[Edit], file: FileHistory, commit: Commit | None
    ) -> None:
        self._edits, self._own, self._lines = edits, own, file.lines or []
        self._at = commit.at if commit else times.now()
        hashes = [change.hash for change in file.changes]
        older = hashes.index(commit.hash) + 1 if commit and commit.hash in hashes else 0
        # When the file was last committed before: earlier edits should have gone in then.
        self._floor = next((c.at + 1000 for c in file.changes[older:] if c.at <= self._at), 0)

    def writer(self, index: int) -> Edit | None:
        """A line that says little goes with the nearest telling one of the same commit."""
        text = squeezed(self._lines[index].text)
        if len(text) < TELLING and (telling := self._telling_beside(index)):
            beside = self._writer(telling)
            if beside and (not text or beside.adds(text)):
                return beside
        return self._writer(text) if any(map(str.isalnum, text)) else None

    def nearest(self) -> Edit | None:
        earliest = max(self._floor, self._at - _WEAK_SPAN)
        return next((e for e in self._edits[::-1] if earliest <= e.call.at < self._at + 1000), None)

    def _telling_beside(self, index: int) -> str:
        around = (index + sign * step for step in range(1, _BESIDE) for sign in (-1, 1))
        lines = (self._lines[n] for n in around if 0 <= n < len(self._lines))
        texts = (squeezed(line.text) for line in lines if line.commit == self._lines[index].commit)
        return next((text for text in texts if len(text) >= TELLING), "")

    def _writer(self, line: str) -> Edit | None:
        own = self._last_to_add(self._own, line)
        return own if own and not own.is_whole else self._last_to_add(self._edits, line)

    def _last_to_add(self, edits: list[Edit], line: str) -> Edit | None:
        """Writing a file whole repeats its lines, which stay with the edit that brought them."""
        writer = None
        for edit in edits:
            if not edit.adds(line):
                writer = None if edit.removes(line) else writer
            elif not (writer and edit.is_whole) or writer.call.at < self._floor <= edit.call.at:
                writer = edit
        return writer
