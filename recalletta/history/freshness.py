"""Whether what a session did still stands: its files may have changed, its commit been reverted.

Hooks ask this, so an answer is kept in memory until HEAD, the session or one of its files changes.
"""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile

from recalletta import git
from recalletta.files import stamp
from recalletta.git import Checkout, history
from recalletta.git.history import Commit
from recalletta.history import commits, session_changes
from recalletta.history.edits import Edit, squeezed
from recalletta.history.recalled import Recalled, format_names
from recalletta.history.session_changes import Work
from recalletta.model import Session
from recalletta.store.database import Store, placeholders

_HOOK_SECONDS = 0.15
_RETRY_SECONDS = 60
_SUBAGENTS = 8  # the latest
_CALLS = 300  # the latest of a session; so a long one costs no more than a short one
_COMMITS = 200
_BYTES = 2**18  # of a file that is compared with an edit
_REMEMBERED = 500
_SHOWN = 4


@dataclass(frozen=True)
class _Answer:
    note: str
    stamps: dict[str, object]  # of the files that it is about
    until: float = math.inf

    def holds(self, checkout: Checkout) -> bool:
        return time.monotonic() < self.until and self.stamps == _stamps(checkout, [*self.stamps])


_answers: dict[object, _Answer] = {}


def noted(
    store: Store,
    checkout: Checkout | None,
    recalled: list[Recalled],
    seconds: float = _HOOK_SECONDS,
) -> list[Recalled]:
    """The entries, each with what has become of its work, if git can tell within `seconds`."""
    if not (checkout and recalled):
        return recalled
    head, notes, asked = git.head_version(checkout), {}, []
    for session in (entry.session for entry in recalled):
        members = session_changes.family(store, session)
        key = head, session.id, _version(store, members)
        if (answer := _answers.get(key)) and answer.holds(checkout):
            notes[session.id] = answer.note
        elif seconds > 0:
            asked.append((key, session, members))
    if len(_answers) > _REMEMBERED:
        _answers.clear()
    if asked:
        answers = _ask(store, checkout, [entry[1:] for entry in asked], seconds)
        for (key, session, _), answer in zip(asked, answers, strict=True):
            _answers[key], notes[session.id] = answer, answer.note
    return [replace(entry, note=notes.get(entry.session.id, "")) for entry in recalled]


def _version(store: Store, members: list[str]) -> object:
    among = f"SELECT pk FROM sessions WHERE id IN ({placeholders(members)})"
    return store.value(f"SELECT max(sequence) FROM blocks WHERE session IN ({among})", *members)


def _stamps(checkout: Checkout, files: Sequence[str]) -> dict[str, object]:
    return {path: stamp(f"{checkout.root}/{path}") for path in files}


def _ask(
    store: Store, checkout: Checkout, asked: list[tuple[Session, list[str]]], seconds: float
) -> list[_Answer]:
    deadline = time.monotonic() + seconds
    works = [
        session_changes.of(store, members[0], *members[1:][-_SUBAGENTS:], latest=_CALLS)
        for _, members in asked
    ]
    edited = [_effective(store, commits.edits_by_file(done)) for done in works]
    stamps = [_stamps(checkout, [*by_file]) for by_file in edited]
    files = {path for by_file in edited for path in by_file}
    recent = [f"-{_COMMITS}", "--reverse", history.since(min(s.started_at for s, _ in asked))]
    commands = []
    if files or any(done.made for done in works):
        commands.append(history.log(*recent, "--grep=This reverts commit"))
    if files:
        commands += [history.log(*recent, patches_of=files), history.uncommitted(files)]
    outputs = git.run(checkout, commands, deadline - time.monotonic()) if commands else []
    if None in outputs:  # not asked again soon, or a slow repository would delay every hook
        return [_Answer("", {}, deadline + _RETRY_SECONDS)] * len(asked)
    reverting, touching, uncommitted = [*outputs, "", "", ""][:3]
    since = _Since(history.commits(reverting), history.commits(touching))
    dirty = history.patches(uncommitted)
    answers = []
    for (session, _), done, by_file, stamped in zip(asked, works, edited, stamps, strict=True):
        saved_later = {
            path
            for path in by_file
            if stamp(f"{checkout.root}/{path}")[2] // 1_000_000 > session.updated_at
        }
        altered = {
            p for p in saved_later & dirty.keys() if not all(commits.own(by_file[p], dirty[p]))
        }
        answers.append(_Answer(since.note(checkout, done, by_file, saved_later, altered), stamped))
    return answers


def _effective(store: Store, edited: dict[str, list[Edit]]) -> dict[str, list[Edit]]:
    """Each file's edits up to the last one that was not refused; no file that has none."""
    kept = {
        path: list(dropwhile(partial(session_changes.was_refused, store), edits[::-1]))[::-1]
        for path, edits in edited.items()
    }
    return {path: edits for path, edits in kept.items() if edits}


def _is_lost(edit: Edit, path: str) -> bool:
    """Whether a file has nothing left of an edit. Git cannot tell: it was never committed."""
    if not (edit.telling and os.path.isfile(path)):
        return False
    try:
        with open(path, "rb") as file:
            text = file.read(_BYTES)
    except OSError:
        return False
    held = squeezed(text.decode(errors="replace"))
    return len(text) < _BYTES and not any(line in held for line in edit.telling)


@dataclass(frozen=True)
class _Since:
    """Commits, oldest first."""

    reverting: list[Commit]
    touching: list[Commit]  # with their patches to the files in question

    def note(
        self,
        checkout: Checkout,
        done: Work,
        edited: dict[str, list[Edit]],
        saved_later: set[str],
        altered: set[str],
    ) -> str:
        made = [c for c in self.touching if any(_is(c, m) for m in done.made)]
        ours = {p: [*made, *commits.landings(e, p, self.touching)] for p, e in edited.items()}
        changed = [
            path
            for path, edits in edited.items()
            if self._is_changed(path, edits[-1].call.at, ours[path])
            or path in altered
            or (
                path in saved_later
                and not ours[path]
                and _is_lost(edits[-1], f"{checkout.root}/{path}")
            )
        ]
        seen = {commit.hash[:7]: commit for found in ours.values() for commit in found}
        printed = {m.hash[:7]: m for m in done.made if not any(_is(c, m) for c in made)}
        reverted = [name for name, c in seen.items() if self._is_reverted(name, c.subject, c)]
        # A rebased commit is known by its subject, unless its files would have shown it.
        reverted += (
            n for n, m in printed.items() if n and self._is_reverted(n, "" if edited else m.subject)
        )
        parts = [f"its commit {format_names(reverted, _SHOWN)} was reverted"] * bool(reverted)
        parts += [f"its files have changed since ({format_names(changed, _SHOWN)})"] * bool(changed)
        return "; ".join(parts)

    def _is_changed(self, path: str, edited_at: int, ours: list[Commit]) -> bool:
        """A commit that merely lands the session's edits is no change."""
        is_past_ours = False  # settles the order within a second, where git's times cannot
        for commit in (commit for commit in self.touching if path in commit.patches):
            if commit in ours:
                is_past_ours = True
            elif commit.at + 1000 * is_past_ours > edited_at:
                return True
        return False

    def _is_reverted(self, name: str, subject: str, commit: Commit | None = None) -> bool:
        """By a commit that says so or has the opposite patch, and is not itself reverted."""
        undoing = [
            c
            for c in self.reverting
            if any(h.startswith(name) for h in c.reverts)
            or (not commit and c.subject == f'Revert "{subject}"')  # it may have been rebased
        ]
        if commit in self.touching:
            later = self.touching[self.touching.index(commit) + 1 :]
            undoing += (c for c in later if c.undoes(commit) and c not in undoing)
        return bool(undoing) and not self._is_reverted(undoing[0].hash[:7], undoing[0].subject)


def _is(commit: Commit, made: session_changes.Made) -> bool:
    if made.hash:
        is_rewritten = commit.subject == made.subject or commit.committed_at > commit.at
        return (is_rewritten and made.was_running(commit.at)) or commit.hash.startswith(made.hash)
    return made.was_running(commit.at) and commit.subject in made.call.text
