"""Explains a file or a line: which session wrote it, what the user asked and what the agent said."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from recalletta import files, git, times
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.git import history
from recalletta.git.history import BlameLine, Commit, FileHistory
from recalletta.history import blame, commits, withdrawn_rules
from recalletta.history.blame import Trace
from recalletta.history.recalled import format_label
from recalletta.model import Json, Message, Session, session_json
from recalletta.store import message_ranges, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import one_line, plural, to_storable, truncate_middle

MAX_BYTES = 2 * 2**20

_MAX_QUOTE_LENGTH = 2000  # characters of a request or a reply
# A shorter prompt, such as "yes, do it", is quoted with the prompts before it.
_MIN_REQUEST_LENGTH = 20
_MAX_REQUESTS = 4  # quoted for one call
_SHOWN_SESSIONS = 15
_SHOWN_RANGES = 8
# FILE:LINE, and with a column, as compilers and grep print them.
_POSITIONS = [re.compile(rf"(.+):(\d{{1,12}}){column}:?", re.DOTALL) for column in ("", r":\d+")]
_EVIDENCE_LABELS = {
    "commit": "certain: this session made the commit",
    "command": "inferred: the commit dates from this session's commit command",
    "text": "inferred: this session's edit holds the text",
    "time": "inferred, weakly: this session edited the file shortly before",
}


@dataclass(frozen=True)
class LineOrigin:
    """A request of a session that is linked to some lines, with the agent's replies to it."""

    session: Session
    trace: Trace
    lines: list[int]
    request: str
    task: str | None  # the task of the subagent that made the edit, if one did
    reasoning: list[str]
    notes: list[str]  # on rules that the session states, and that no longer hold

    def to_json(self, project_name: str) -> Json:
        """Return the session, its link to the lines, and the quoted request and replies as JSON."""
        commit = self.trace.commit
        quotes = {"request": self.request, "task": self.task, "reasoning": self.reasoning}
        found = {"wrote": self.trace.wrote, "lines": self.lines, "led_to": commit and commit.hash}
        link = commits.evidence_to_json(self.trace.evidence) | {"undone": self.trace.call.undone}
        return session_json(self.session, project_name) | link | found | quotes


@dataclass(frozen=True)
class Explanation:
    """The sessions behind a file or one of its lines."""

    file: str
    line: int | None
    commit: Commit | None  # the line's
    origins: list[LineOrigin]  # for a line, its writer first; for a file, by their share of it

    def to_json(self, store: Store) -> Json:
        """Return the file, the line's commit and the linked sessions as JSON."""
        names = projects.names_by_id(store)
        commit = self.commit
        return {
            "file": self.file,
            "line": self.line,
            "commit": commit
            and {"hash": commit.hash, "subject": commit.subject, "at": times.to_iso(commit.at)},
            "sessions": [o.to_json(names.get(o.session.project, "")) for o in self.origins],
        }

    def render(self) -> str:
        """Return the explanation as text. The file's own content is left out: it is not redacted."""
        lines = [one_line(self.file, 300) + (f":{self.line}" if self.line else "")]
        if commit := self.commit:
            lines.append(
                f"Commit {commit.hash[:7]} · {times.format_day(commit.at)} · {one_line(commit.subject, 120)}"
            )
        elif self.line:
            lines.append("Not committed")
        for origin in self.origins[:_SHOWN_SESSIONS]:
            lines += ["", *_render_origin(origin, in_full=bool(self.line))]
        if (more := len(self.origins) - _SHOWN_SESSIONS) > 0:
            lines += ["", f"And {more:,} more. Ask about one line to see its session."]
        if not self.origins:
            lines.append(f"No stored session is linked to this {'line' if self.line else 'file'}.")
        return "\n".join(lines)


def explain(store: Store, config: Config, scope: Scope, cwd: str, target: str) -> Explanation:
    """Find the sessions behind `target`, which is FILE or FILE:LINE relative to `cwd`, with git
    blame.

    Raise RecallettaError if the file or the line is missing, the file is too large, or git fails.
    """
    path, line = _parse_target(cwd, target)
    where = projects.inspect_folder(config, os.path.dirname(path))
    name = PurePath(path).relative_to(where.root).as_posix()
    untracked = FileHistory(None, {name}, [])
    file = history.read_file_history(where.checkout, name) if where.checkout else untracked
    lines = _read_unblamed_lines(path, where.checkout, file) if file.lines is None else file.lines
    if line is not None and not 1 <= line <= len(lines):
        raise UsageError(f"{name} has {plural(len(lines), 'line')}, so there is no line {line}.")
    traces = blame.trace_lines(
        store,
        scope,
        where.checkout,
        replace(file, lines=lines),
        blame.list_path_aliases(store, config, where, file.names),
        {line - 1} if line else set(range(len(lines))),
    )
    origins = _group_by_request(store, traces)
    commit = lines[line - 1].commit if line else None
    if commit:
        commit = replace(commit, message=redaction.display_redactor(store, config)(commit.subject))
    return Explanation(to_storable(name), line, commit, origins)


def _parse_target(cwd: str, target: str) -> tuple[str, int | None]:
    """Return the real path and the line number, if any, of FILE or FILE:LINE.

    Raise RecallettaError if the file is missing or too large.
    """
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


def _read_unblamed_lines(
    path: str, checkout: git.Checkout | None, file: FileHistory
) -> list[BlameLine]:
    """Read from disk the lines of a file for which git has no blame, and return each with no
    commit.

    Raise RecallettaError if the blame is missing because git failed or was too slow.
    """
    if file.changes or (
        checkout and None in git.run(checkout, [["rev-parse"]], history.HISTORY_TIMEOUT_SECONDS)
    ):
        raise RecallettaError(
            f"git blame failed for {path}, or took over {history.HISTORY_TIMEOUT_SECONDS:.0f} seconds.",
            fix="run git blame on it to see why",
        )
    text = Path(path).read_bytes().decode(errors="replace")
    return [BlameLine(line, None) for line in text.removesuffix("\n").split("\n")] if text else []


def _group_by_request(store: Store, traces: dict[int, list[Trace]]) -> list[LineOrigin]:
    """Merge the traces of lines into one origin for each request, link and commit.

    Writers come first, then the origins with the most lines. A link by time alone is dropped if the
    same request also made the commit.
    """
    by_call: dict[tuple[object, ...], tuple[Trace, list[int]]] = {}
    for index, found in traces.items():
        for trace in found:
            call_key = trace.call.id, trace.commit, trace.wrote, trace.evidence
            _, lines = by_call.setdefault(call_key, (trace, []))
            lines.append(index + 1)
    merged: dict[tuple[object, ...], LineOrigin] = {}
    for trace, lines in by_call.values():
        if origin := _build_origin(store, trace):
            key = origin.session.id, origin.request, trace.evidence, trace.commit, trace.wrote
            merged.setdefault(key, origin).lines.extend(lines)
    for origin in merged.values():
        origin.lines.sort()

    def get_turn_key(origin: LineOrigin) -> object:
        """Return what identifies an origin's request and commit, whatever its kind of link."""
        return origin.session.id, origin.request, origin.trace.commit

    # That a request edited the file adds nothing, if it also made the commit.
    committing = {
        get_turn_key(o)
        for o in merged.values()
        if not (o.trace.wrote or o.trace.evidence == "time")
    }
    relevant = (
        o
        for o in merged.values()
        if o.trace.evidence != "time" or get_turn_key(o) not in committing
    )
    return sorted(relevant, key=lambda o: (not o.trace.wrote, -len(o.lines)))


def _build_origin(store: Store, trace: Trace) -> LineOrigin | None:
    """Return the session, request and replies behind a traced call, or None if the session is gone.

    For a subagent's call, the request is the user's prompt in the session above it.
    """
    call = trace.call
    if not (session := sessions.get(store, call.session)):
        return None
    requests, replies = _read_turn(store, call)
    top = sessions.top_level_session(store, session)
    task = None
    if top.id != session.id:
        task = _quote_messages(requests)
        prompts = message_ranges.list_prompts_until(
            store, top.id, call.at, _MAX_REQUESTS, undone_too=call.undone
        )
        requests = _trim_to_request(prompts)
    return LineOrigin(
        top,
        trace,
        [],
        _quote_messages(requests) or top.title,
        task,
        [_quote_messages([r]) for r in replies],
        withdrawn_rules.list_notes(store, top),
    )


def _read_turn(store: Store, call: Message) -> tuple[list[Message], list[Message]]:
    """Return the requests that led to a tool call, and the agent's replies around it.

    The replies are the last two before the call, and the last of its turn.
    """
    ordinal = call.ordinal
    requests = _trim_to_request(message_ranges.list_requests_before(store, call, _MAX_REQUESTS))
    following = message_ranges.get_request_after(store, call)
    start = requests[0].ordinal if requests else 0
    end = following.ordinal if following else 2**62
    before = message_ranges.list_replies_between(store, call, start, ordinal, 2)
    after = message_ranges.list_replies_between(store, call, ordinal, end, 1)
    return requests, list({reply.id: reply for reply in before[::-1] + after}.values())


def _trim_to_request(newest_first: list[Message]) -> list[Message]:
    """Return the prompts back to the latest substantial one, oldest first.

    A short prompt such as "yes, do it" means nothing without the one before it.
    """
    for count, prompt in enumerate(newest_first, 1):
        if len(prompt.text.encode()) >= _MIN_REQUEST_LENGTH:
            return newest_first[:count][::-1]
    return newest_first[::-1]


def _quote_messages(messages: list[Message]) -> str:
    """Join the messages' texts, each shortened to its start and end."""
    return "\n".join(truncate_middle(message.text, _MAX_QUOTE_LENGTH) for message in messages)


def _render_origin(origin: LineOrigin, in_full: bool) -> list[str]:
    """Return the lines that show an origin: with full quotes, or briefly with line ranges."""
    session, trace = origin.session, origin.trace
    facts = [format_label(session, trace.call.at)]
    if trace.call.undone:
        facts.append("in a turn that the user undid")
    link = _EVIDENCE_LABELS[trace.evidence]
    if not trace.wrote and trace.evidence != "time":
        link += ", though none of its edits shows this text"
    if in_full:
        rows = [("Asked", origin.request), ("Subagent's task", origin.task or "")]
        rows += (("Said", reply) for reply in origin.reasoning)
    else:
        facts.append(f"commit {trace.commit.hash[:7]}" if trace.commit else "not committed")
        rows = [("Lines", _format_ranges(origin.lines)), ("Asked", one_line(origin.request, 200))]
    shown = (f"  {label}: " + text.replace("\n", "\n    ") for label, text in rows if text)
    return [" · ".join(facts), f"  Link: {link}", *shown, *(f"  {n}" for n in origin.notes)]


def _format_ranges(numbers: list[int]) -> str:
    """Format sorted line numbers as ranges, like "1-3, 7"."""
    among = set(numbers)
    firsts = [n for n in numbers if n - 1 not in among]
    lasts = [n for n in numbers if n + 1 not in among]
    spans = [f"{a}-{b}" if b > a else str(a) for a, b in zip(firsts, lasts, strict=True)]
    shown = ", ".join(spans[:_SHOWN_RANGES])
    return f"{shown}, …" if len(spans) > _SHOWN_RANGES else shown
