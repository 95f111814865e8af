"""Warns when a past session's files have changed since, or its commit was reverted.

Hooks need this quickly, so a result is cached in memory until HEAD, the session or one of its files
changes.
"""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile

from recalletta import git
from recalletta.files import file_stamp
from recalletta.git import Checkout, history
from recalletta.git.history import Commit
from recalletta.history import commits, session_changes
from recalletta.history.edits import Edit, squeeze
from recalletta.history.recalled import RecalledSession
from recalletta.history.session_changes import SessionChanges
from recalletta.model import Session
from recalletta.store import digests
from recalletta.store.database import Store

_HOOK_SECONDS = 0.15
_RETRY_SECONDS = 60
_MAX_SUBAGENTS = 8  # the latest
_MAX_CALLS = 300  # the latest of a session; so a long one costs no more than a short one
_MAX_COMMITS = 200
_COMPARED_COMMITS = 3  # to a file, after a session's last edit of it
_MAX_FILE_BYTES = 2**18  # of a file that is compared with an edit
_MAX_CACHED = 500


@dataclass(frozen=True)
class _Note:
    """What became of a session's work."""

    reverted: Sequence[str] = ()  # short hashes
    changed: Sequence[str] = ()  # paths


@dataclass(frozen=True)
class _CachedNote:
    """A session's note, and the state of the files for which it holds."""

    note: _Note
    stamps: dict[str, object]  # the inode, size and time of each file that the session edited
    until: float = math.inf

    def is_valid(self, checkout: Checkout) -> bool:
        """Return whether the entry has not expired, and none of its files has changed."""
        return time.monotonic() < self.until and self.stamps == _stat_files(
            checkout, [*self.stamps]
        )


_cache: dict[object, _CachedNote] = {}


def add_warnings(
    store: Store,
    checkout: Checkout | None,
    recalled: list[RecalledSession],
    seconds: float = _HOOK_SECONDS,
) -> list[RecalledSession]:
    """Return the sessions, each with its files that have changed and its commits that were reverted.

    This runs git, and caches the notes in memory. There is no note without a checkout, or if git
    cannot tell within `seconds`.
    """
    if not (checkout and recalled):
        return recalled
    head = git.head_version(checkout)
    notes = {entry.session.id: _Note() for entry in recalled}
    uncached = []
    for session in (entry.session for entry in recalled):
        members = session_changes.list_with_subagents(store, session)
        key = head, session.id, digests.get_sequence_of_all(store, members)
        if (answer := _cache.get(key)) and answer.is_valid(checkout):
            notes[session.id] = answer.note
        elif seconds > 0:
            uncached.append((key, session, members))
    if len(_cache) > _MAX_CACHED:
        _cache.clear()
    if uncached:
        answers = _compute_notes(store, checkout, [entry[1:] for entry in uncached], seconds)
        for (key, session, _), answer in zip(uncached, answers, strict=True):
            _cache[key] = answer
            notes[session.id] = answer.note
    noted = ((entry, notes[entry.session.id]) for entry in recalled)
    return [replace(entry, reverted=note.reverted, changed=note.changed) for entry, note in noted]


def _stat_files(checkout: Checkout, files: Sequence[str]) -> dict[str, object]:
    """Return the inode, size and modification time of each file in a checkout, by path."""
    return {path: file_stamp(f"{checkout.root}/{path}") for path in files}


def _compute_notes(
    store: Store, checkout: Checkout, families: list[tuple[Session, list[str]]], seconds: float
) -> list[_CachedNote]:
    """Run git for all these sessions together, and return for each its warning about changed files or
    reverted commits.

    Each of `families` is a session, with a list of its own id and its subagents' ids. If git fails
    or takes over `seconds`, the notes are empty and expire after a minute.
    """
    deadline = time.monotonic() + seconds
    changes_by_family = [
        session_changes.read_changes(
            store, members[0], *members[1:][-_MAX_SUBAGENTS:], latest=_MAX_CALLS, undone_too=False
        )
        for _, members in families
    ]
    edited = [
        _drop_failed_edits(store, commits.group_edits_by_file(changes))
        for changes in changes_by_family
    ]
    file_stats = [_stat_files(checkout, [*by_file]) for by_file in edited]
    files = {path for by_file in edited for path in by_file}
    started_at = min(session.started_at for session, _ in families)
    recent = [f"-{_MAX_COMMITS}", "--reverse", history.since_option(started_at)]
    commands = []
    if files or any(changes.commit_commands for changes in changes_by_family):
        commands.append(history.log_command(*recent, "--grep=This reverts commit"))
    if files:
        commands += [
            history.list_touching_command(files, *recent),
            history.uncommitted_diff_command(files),
        ]
    outputs = git.run(checkout, commands, deadline - time.monotonic()) if commands else []
    reverting, listed, uncommitted = [*outputs, "", "", ""][:3]
    touching = _add_patches(checkout, history.parse_touching(listed), edited, deadline)
    if None in outputs or touching is None:  # retry late, or a slow repository delays every hook
        return [_CachedNote(_Note(), {}, deadline + _RETRY_SECONDS)] * len(families)
    since = _LaterCommits(history.parse_commits(reverting), touching)
    dirty = history.parse_patches(uncommitted)
    answers = []
    for (session, _), changes, by_file, stats in zip(
        families, changes_by_family, edited, file_stats, strict=True
    ):
        saved_later = {
            path
            for path in by_file
            if file_stamp(f"{checkout.root}/{path}")[2] // 1_000_000 > session.updated_at
        }
        altered = {
            p
            for p in saved_later & dirty.keys()
            if not all(commits.match_patch_lines(by_file[p], dirty[p]))
        }
        answers.append(
            _CachedNote(
                since.describe_staleness(checkout, changes, by_file, saved_later, altered), stats
            )
        )
    return answers


def _add_patches(
    checkout: Checkout, touching: list[Commit], edited: list[dict[str, list[Edit]]], deadline: float
) -> list[Commit] | None:
    """Return the commits, with patches for those that may hold these edits or undo them.

    Those are the commits to a file while it was being edited, and the next few. Any later one just
    counts as a change. Return None if git does not answer by the deadline.
    """
    wanted: set[str] = set()
    for path, edits in (pair for by_file in edited for pair in by_file.items()):
        first, last = edits[0].call.at - 1000, edits[-1].call.at
        since = [c for c in touching if path in c.patches and c.committed_at >= first]
        later = sorted((commit for commit in since if commit.at > last), key=lambda c: c.at)
        wanted.update(commit.hash for commit in since if commit.at <= last)
        wanted.update(commit.hash for commit in later[:_COMPARED_COMMITS])
    if not wanted:
        return touching
    files = {path for by_file in edited for path in by_file}
    command = history.log_command("--no-walk", *sorted(wanted), patches_of=files)
    (output,) = git.run(checkout, [command], deadline - time.monotonic())
    whole = {commit.hash: commit for commit in history.parse_commits(output)}
    return None if output is None else [whole.get(commit.hash, commit) for commit in touching]


def _drop_failed_edits(store: Store, edited: dict[str, list[Edit]]) -> dict[str, list[Edit]]:
    """Return each file's edits up to its last successful one, and leave out files that have none."""
    trimmed = {
        path: list(dropwhile(partial(session_changes.has_failed, store), edits[::-1]))[::-1]
        for path, edits in edited.items()
    }
    return {path: edits for path, edits in trimmed.items() if edits}


def _is_edit_gone(edit: Edit, path: str) -> bool:
    """Return whether a file holds none of the distinctive lines that an edit added.

    This is for an edit that was never committed, about which git can tell nothing.
    """
    if not (edit.distinctive_lines and os.path.isfile(path)):
        return False
    try:
        with open(path, "rb") as file:
            text = file.read(_MAX_FILE_BYTES)
    except OSError:
        return False
    content = squeeze(text.decode(errors="replace"))
    return len(text) < _MAX_FILE_BYTES and not any(
        line in content for line in edit.distinctive_lines
    )


@dataclass(frozen=True)
class _LaterCommits:
    """The commits made since some sessions began, oldest first."""

    reverting: list[Commit]  # whose messages say that they revert another
    touching: list[Commit]  # the files in question; see `_add_patches` for their patches

    def describe_staleness(
        self,
        checkout: Checkout,
        changes: SessionChanges,
        edited: dict[str, list[Edit]],
        saved_later: set[str],
        altered: set[str],
    ) -> _Note:
        """Return a session's reverted commits and changed files.

        `saved_later` are the files written after the session ended, and `altered` those among them
        with uncommitted changes that are not the session's.
        """
        made = [
            c for c in self.touching if any(_was_made_by(c, m) for m in changes.commit_commands)
        ]
        ours = {
            p: [*made, *commits.find_commits_with_edits(e, p, self.touching)]
            for p, e in edited.items()
        }
        changed = [
            path
            for path, edits in edited.items()
            if self._is_changed(path, edits[-1].call.at, ours[path])
            or path in altered
            or (
                path in saved_later
                and not ours[path]
                and _is_edit_gone(edits[-1], f"{checkout.root}/{path}")
            )
        ]
        seen = {commit.hash[:7]: commit for found in ours.values() for commit in found}
        printed = {
            m.hash[:7]: m
            for m in changes.commit_commands
            if not any(_was_made_by(c, m) for c in made)
        }
        reverted = [name for name, c in seen.items() if self._is_reverted(name, c.subject, c)]
        # A rebased commit is known by its subject, unless its files would have shown it.
        reverted += (
            n for n, m in printed.items() if n and self._is_reverted(n, "" if edited else m.subject)
        )
        return _Note(reverted, changed)

    def _is_changed(self, path: str, edited_at: int, ours: list[Commit]) -> bool:
        """Return whether a commit other than the session's own changed a file after `edited_at`."""
        # Git's times are whole seconds, so a commit that follows ours gets a second's margin.
        margin = 0
        for commit in (commit for commit in self.touching if path in commit.patches):
            if commit in ours:
                margin = 1000
            elif commit.at + margin > edited_at:
                return True
        return False

    def _is_reverted(self, short_hash: str, subject: str, commit: Commit | None = None) -> bool:
        """Return whether the commit with this short hash was reverted, and the revert still stands.

        A revert is a commit whose message names the hash, or that has the opposite patch to
        `commit`. Without `commit`, one whose subject is `Revert "subject"` counts too.
        """
        undoing = [
            c
            for c in self.reverting
            if any(h.startswith(short_hash) for h in c.reverted_hashes)
            or (not commit and c.subject == f'Revert "{subject}"')  # it may have been rebased
        ]
        if commit in self.touching:
            later = self.touching[self.touching.index(commit) + 1 :]
            undoing += (c for c in later if c.undoes(commit) and c not in undoing)
        return bool(undoing) and not self._is_reverted(undoing[0].hash[:7], undoing[0].subject)


def _was_made_by(commit: Commit, made: session_changes.CommitCommand) -> bool:
    """Return whether a commit, or the one that it was rewritten from, came from a commit command."""
    if made.hash:
        is_rewritten = commit.subject == made.subject or commit.committed_at > commit.at
        return (is_rewritten and made.was_running(commit.at)) or commit.hash.startswith(made.hash)
    return made.was_running(commit.at) and commit.subject in made.call.text
