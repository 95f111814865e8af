"""From a line of a file to the session behind it: what was asked, and what the agent said."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from recalletta import files, git, times
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.git import history
from recalletta.git.history import Blamed, Commit, FileHistory
from recalletta.history import blame, commits
from recalletta.history.blame import Trace
from recalletta.history.recalled import format_label
from recalletta.model import Json, Message, Session, session_json
from recalletta.store import messages, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import head_and_tail, one_line, plural, storable

MAX_BYTES = 2 * 2**20

_QUOTED = 2000  # characters of a request or a reply
_ASSENT = 20  # a prompt of fewer characters, such as "yes, do it", leans on those before it
_SHOWN_SESSIONS = 15
_SHOWN_RANGES = 8
# FILE:LINE, and with a column, as compilers and grep print them.
_POSITIONS = [re.compile(rf"(.+):(\d{{1,12}}){column}:?", re.DOTALL) for column in ("", r":\d+")]
_EVIDENCE = {
    "commit": "certain: this session made the commit",
    "command": "inferred: the commit dates from this session's commit command",
    "text": "inferred: this session's edit holds the text",
    "time": "inferred, weakly: this session edited the file shortly before",
}


@dataclass(frozen=True)
class Origin:
    session: Session
    trace: Trace
    lines: list[int]
    request: str
    task: str | None  # what a subagent that made the edit was told
    reasoning: list[str]

    def json(self, project_name: str) -> Json:
        commit = self.trace.commit
        said = {"request": self.request, "task": self.task, "reasoning": self.reasoning}
        found = {"wrote": self.trace.wrote, "lines": self.lines, "led_to": commit and commit.hash}
        link = commits.evidence_json(self.trace.evidence)
        return session_json(self.session, project_name) | link | found | said


@dataclass(frozen=True)
class Answer:
    file: str
    line: int | None
    commit: Commit | None  # the line's
    origins: list[Origin]  # for a line, its writer first; for a file, by their share of it

    def json(self, store: Store) -> Json:
        names, c = projects.names(store), self.commit
        return {
            "file": self.file,
            "line": self.line,
            "commit": c and {"hash": c.hash, "subject": c.subject, "at": times.iso(c.at)},
            "sessions": [o.json(names.get(o.session.project, "")) for o in self.origins],
        }

    def text(self) -> str:
        """The file's own text is left out: it has not been redacted."""
        lines = [one_line(self.file, 300) + (f":{self.line}" if self.line else "")]
        if c := self.commit:
            lines.append(f"Commit {c.hash[:7]} · {times.day(c.at)} · {one_line(c.subject, 120)}")
        elif self.line:
            lines.append("Not committed")
        for origin in self.origins[:_SHOWN_SESSIONS]:
            lines += ["", *_describe(origin, in_full=bool(self.line))]
        if (more := len(self.origins) - _SHOWN_SESSIONS) > 0:
            lines += ["", f"And {more:,} more. Ask about one line to see its session."]
        if not self.origins:
            lines.append(f"No stored session is linked to this {'line' if self.line else 'file'}.")
        return "\n".join(lines)


def explain(store: Store, config: Config, scope: Scope, cwd: str, target: str) -> Answer:
    """`target` is FILE or FILE:LINE, from `cwd`."""
    path, line = _target(cwd, target)
    where = projects.place(config, os.path.dirname(path))
    name = PurePath(path).relative_to(where.root).as_posix()
    file = (
        history.of_file(where.checkout, name) if where.checkout else FileHistory(None, {name}, [])
    )
    lines = _uncommitted(path, where.checkout, file) if file.lines is None else file.lines
    if line is not None and not 1 <= line <= len(lines):
        raise UsageError(f"{name} has {plural(len(lines), 'line')}, so there is no line {line}.")
    traces = blame.trace(
        *(store, scope, where.checkout, replace(file, lines=lines)),
        blame.spellings(store, config, where, file.names),
        {line - 1} if line else set(range(len(lines))),
    )
    origins = _origins(store, traces)
    if commit := lines[line - 1].commit if line else None:
        commit = replace(commit, message=redaction.for_display(store, config)(commit.subject))
    return Answer(storable(name), line, commit, origins)


def _target(cwd: str, target: str) -> tuple[str, int | None]:
    name, line = target, None
    for form in _POSITIONS:
        if not os.path.exists(os.path.join(cwd, name)) and (found := form.fullmatch(target)):
            name, line = found[1], int(found[2])
    if not os.path.isfile(path := os.path.join(cwd, os.path.expanduser(name))):
        raise RecallettaError(
            f"There is no file {one_line(name, 200)!r}.",
            fix="give FILE or FILE:LINE; for a folder or a deleted file, use search with its name",
        )
    if os.path.getsize(path) > MAX_BYTES:
        raise RecallettaError(f"{one_line(name, 200)} is over the limit of {MAX_BYTES >> 20} MiB.")
    return files.canonical(path), line


def _uncommitted(path: str, checkout: git.Checkout | None, file: FileHistory) -> list[Blamed]:
    """The lines of a file that git has not blamed, unless that is because git does not work."""
    if file.changes or (checkout and None in git.run(checkout, [["rev-parse"]], history.SECONDS)):
        raise RecallettaError(
            f"git blame failed for {path}, or took over {history.SECONDS:.0f} seconds.",
            fix="run git blame on it to see why",
        )
    text = Path(path).read_bytes().decode(errors="replace")
    return [Blamed(line, None) for line in text.removesuffix("\n").split("\n")] if text else []


def _origins(store: Store, traces: dict[int, list[Trace]]) -> list[Origin]:
    """One for each request, link and commit, however many calls that took."""
    by_call: dict[tuple[object, ...], tuple[Trace, list[int]]] = {}
    for index, found in traces.items():
        for t in found:
            by_call.setdefault((t.call.id, t.commit, t.wrote, t.evidence), (t, []))[1].append(
                index + 1
            )
    merged: dict[tuple[object, ...], Origin] = {}
    for trace, lines in by_call.values():
        if origin := _origin(store, trace):
            key = origin.session.id, origin.request, trace.evidence, trace.commit, trace.wrote
            merged.setdefault(key, origin).lines.extend(lines)
    for origin in merged.values():
        origin.lines.sort()

    def turn(origin: Origin) -> object:
        return origin.session.id, origin.request, origin.trace.commit

    # That a request edited the file adds nothing, if it also made the commit.
    committing = {
        turn(o) for o in merged.values() if not (o.trace.wrote or o.trace.evidence == "time")
    }
    kept = (o for o in merged.values() if o.trace.evidence != "time" or turn(o) not in committing)
    return sorted(kept, key=lambda o: (not o.trace.wrote, -len(o.lines)))


def _origin(store: Store, trace: Trace) -> Origin | None:
    call = trace.call
    if not (session := sessions.get(store, call.session)):
        return None
    asked, replies = _turn(store, call)
    top, task = sessions.top(store, session), None
    if top.id != session.id:
        task = _quote(asked)
        then = "AND type = 'prompt' AND at <= ? ORDER BY ordinal DESC LIMIT 4"
        asked = _leading_to(list(messages.select(store, top.id, then, call.at)))
    return Origin(top, trace, [], _quote(asked) or top.title, task, [_quote([r]) for r in replies])


def _turn(store: Store, call: Message) -> tuple[list[Message], list[Message]]:
    """The request that led to a call; the last replies before the call, and the turn's last."""

    def said(clauses: str, *values: object) -> list[Message]:
        return list(messages.select(store, call.session, clauses, *values))

    requests, at = "AND type IN ('prompt', 'task') AND ordinal", call.ordinal
    asked = _leading_to(said(f"{requests} < ? ORDER BY ordinal DESC LIMIT 4", at))
    following = said(f"{requests} > ? ORDER BY ordinal LIMIT 1", at)
    replies = "AND type = 'reply' AND ordinal BETWEEN ? AND ? ORDER BY ordinal DESC LIMIT ?"
    before = said(replies, asked[0].ordinal if asked else 0, at, 2)
    after = said(replies, at, following[0].ordinal if following else 2**62, 1)
    return asked, list({reply.id: reply for reply in before[::-1] + after}.values())


def _leading_to(newest_first: list[Message]) -> list[Message]:
    for count, prompt in enumerate(newest_first, 1):
        if len(prompt.text.encode()) >= _ASSENT:
            return newest_first[:count][::-1]
    return newest_first[::-1]


def _quote(said: list[Message]) -> str:
    return "\n".join(head_and_tail(message.text, _QUOTED) for message in said)


def _describe(origin: Origin, in_full: bool) -> list[str]:
    session, trace = origin.session, origin.trace
    facts = [format_label(session, trace.call.at)]
    link = _EVIDENCE[trace.evidence]
    if not trace.wrote and trace.evidence != "time":
        link += ", though none of its edits shows this text"
    if in_full:
        rows = [("Asked", origin.request), ("Subagent's task", origin.task or "")]
        rows += (("Said", reply) for reply in origin.reasoning)
    else:
        facts.append(f"commit {trace.commit.hash[:7]}" if trace.commit else "not committed")
        rows = [("Lines", _ranges(origin.lines)), ("Asked", one_line(origin.request, 200))]
    shown = (f"  {label}: " + text.replace("\n", "\n    ") for label, text in rows if text)
    return [" · ".join(facts), f"  Link: {link}", *shown]


def _ranges(numbers: list[int]) -> str:
    among = set(numbers)
    firsts, lasts = ([n for n in numbers if n + step not in among] for step in (-1, 1))
    spans = [f"{a}-{b}" if b > a else str(a) for a, b in zip(firsts, lasts, strict=True)]
    return ", ".join(spans[:_SHOWN_RANGES]) + ", …" * (len(spans) > _SHOWN_RANGES)
