"""What a session did to a repository, as its own tool calls tell it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from recalletta import files, git
from recalletta.config import Config
from recalletta.history import digest
from recalletta.history.edits import Edit
from recalletta.model import Message, Session
from recalletta.store import messages, projects, sessions
from recalletta.store.database import Store

_NEARBY = 12  # messages, within which a call is answered
_WORD = r"""(?>[^\s"']|"[^"\n]*"|'[^'\n]*')++"""
_COMMITTING = re.compile(rf"\bgit(?> +-[cC] +{_WORD}| +-{_WORD})*+ +(?:commit|revert)(?![\w-])")
_REPORT = re.compile(r"^(?:Output: )?\[[^\n]{1,300}? ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)
_SIZE = re.compile(r"(\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?)?")


@dataclass(frozen=True)
class Made:
    """A commit that a command made. A quiet command tells no hash, subject or size."""

    call: Message
    during: tuple[int, int]
    hash: str = ""
    subject: str = ""
    size: tuple[int, ...] | None = None

    def was_running(self, at: int) -> bool:
        """Git's times are whole seconds."""
        return self.during[0] - 1000 < at <= self.during[1]

    def only_amended(self, at: int) -> bool:
        """Whether a commit with this author's time was there before the command."""
        return "--amend" in self.call.text and not self.was_running(at)


@dataclass(frozen=True)
class Work:
    edits: list[Edit]  # oldest first
    made: list[Made]

    @property
    def files(self) -> set[str]:
        """Those within the repository that an editing tool changed."""
        named = {path for edit in self.edits if edit.call.edits for path in edit.call.files}
        return {path for path in named if path and not re.match(r"/|\w:|\.\./", path)}


def of(store: Store, *session_ids: str, latest: int = -1) -> Work:
    """From all calls of these sessions, or only from the `latest` of each."""
    clauses = "AND type = 'call' AND (edits OR files IS NULL) ORDER BY number DESC LIMIT ?"
    calls = [m for s in session_ids for m in messages.select(store, s, clauses, latest)]
    calls.sort(key=lambda call: (call.at, call.ordinal))
    commands = (call for call in calls if not call.edits and "git " in call.text)
    made = [m for call in commands if _COMMITTING.search(call.text) for m in _made(store, call)]
    return Work([Edit(call) for call in calls], made)


def family(store: Store, session: Session) -> list[str]:
    """The session and all subagents below it."""
    found = [session.id]
    for member in found:
        found += (s.id for s in sessions.subagents(store, member) if s.id not in found)
    return found


def own_folder(store: Store, config: Config, session: Session) -> str | None:
    """The session's folder, if it is here. On another machine, a path may hold something else."""
    if session.owner or not (os.path.isabs(session.cwd) and files.is_folder(session.cwd)):
        return None
    is_same = not sessions.is_pulled(store, session.id) or _is_in(
        store, config, session, session.cwd
    )
    return session.cwd if is_same else None


def folder(store: Store, config: Config, session: Session, cwd: str) -> str:
    """Where to go on with a session: its folder, else a clone of its project, else `cwd`."""
    if own := own_folder(store, config, session):
        return own
    return (
        cwd
        if _is_in(store, config, session, cwd)
        else projects.folder_of(store, session.project) or cwd
    )


def _is_in(store: Store, config: Config, session: Session, path: str) -> bool:
    project = projects.at(store, projects.place(config, path))
    return bool(project and project.id == session.project)


def checkout(store: Store, config: Config, session: Session, cwd: str) -> git.Checkout | None:
    """The session's repository: in its own folder, else in `cwd` if that is the same project."""
    if (own := own_folder(store, config, session)) and (
        found := projects.place(config, own).checkout
    ):
        return found
    is_in = files.is_folder(cwd) and _is_in(store, config, session, cwd)
    return projects.place(config, cwd).checkout if is_in else None


def was_refused(store: Store, edit: Edit) -> bool:
    """A shell command that fails may well have written first, so that does not count."""
    if not (edit.call.edits and _around(store, edit.call, "AND failed")):  # spares reading the rest
        return False
    output = _output(_around(store, edit.call), edit.call)
    return bool(output and output.failed)


def _around(store: Store, call: Message, only: str = "") -> list[Message]:
    where = "SELECT number FROM messages WHERE session = ? AND id = ?"
    number = store.value(where, sessions.key(store, call.session), bytes.fromhex(call.id)) or 0
    clauses = f"{only} AND number BETWEEN ? AND ? ORDER BY number"
    return list(messages.select(store, call.session, clauses, number - _NEARBY, number + _NEARBY))


def _output(around: list[Message], call: Message) -> Message | None:
    return next((output for asked, output in digest.pairs(around) if asked.id == call.id), None)


def _made(store: Store, call: Message) -> Iterator[Made]:
    around = _around(store, call)
    if not (output := _output(around, call)):
        return
    # Some agents record a command only when it has ended.
    earlier = [m.at for m in around if m.at < output.at and m.ordinal <= call.ordinal]
    during = max(earlier, default=call.at), output.at
    reports = _REPORT.split(output.text)[1:]
    for name, subject, rest in zip(*[iter(reports)] * 3, strict=True):
        size = (found := _SIZE.search(rest)) and tuple(int(n or 0) for n in found.groups())
        yield Made(call, during, name, " ".join(subject.split()), size)
    if not (reports or output.failed):
        yield Made(call, during)
