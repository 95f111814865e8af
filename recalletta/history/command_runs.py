"""Finds the commands that a session ran, with the folder, variables and outcome of each.

A line's exit status is that of a command only if no pipe or later command hides it. Otherwise only
the output can tell, or the outcome stays unknown.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from recalletta import agents, shell
from recalletta.history import command_kinds, shell_calls, tool_results
from recalletta.history.command_kinds import Kind
from recalletta.model import Message, Session
from recalletta.text import strip_terminal_escapes

# "started" is for a server that was left running, and "missing" for a command that does not exist.
Outcome = Literal["passed", "started", "failed", "missing", "unknown"]
# "status": the line succeeds only if the command does. "output": the end of its output is in view.
_Evidence = Literal["status", "output", "background", "nothing"]

_MAX_LINE_LENGTH = 4000
_MAX_COMMAND_LENGTH = 300
_OUTPUT_END = 3000  # characters
_ALL_LINES = 10**9
_HEAD = re.compile(r"head(?: -(?:n ?)?(\d{1,9}))?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_WORKTREE = r"(?:[._-]+worktrees|/(?:\.\w+/)?\.?worktrees)/[^/]+"  # after the main checkout's path
_OUTSIDE_PATH = re.compile(r"(?:^| )[/~$]")
_MISSING = re.compile(
    r"""command\ not\ found|missing\ script|script\ not\ found|no\ rule\ to\ make\ target
    |no\ task\ .{0,60}found|does\ not\ contain\ recipe|unknown\ command|no\ such\ command""",
    re.IGNORECASE | re.VERBOSE,
)
_FAILURE = re.compile(
    r"""\b(?:FAIL|FAILED|FAILURE|ERROR|ERR!?|ELIFECYCLE)\b|\b[Ee]rror(?:\[\w+\]|\ TS\d+)?:|panic:
    |\b[1-9]\d*\ (?:fail|error|issue|problem)|[Ff]ail(?:ed|ures):\ *[1-9]|\*\*\*|Traceback
    |\b[Ee]xit(?:ed)?(?:\ with)?(?:\ code|\ status)?[:=]?\ ?[1-9]|^\S+\.\w+:\d+:\d+:\ """,
    re.MULTILINE | re.VERBOSE,
)
_SUCCESS = re.compile(
    r"""^(?:ok|OK|PASS)\b|\b[1-9]\d*\ pass|\b(?:0|[Nn]o)\ (?:fail|error|issue|problem|offense|fixes)
    |\bDONE\b|(?i:\bsuccess|checks\ passed|\b(?:finished|done|built)\ in\b)|^\s*Finished\ """,
    re.MULTILINE | re.VERBOSE,
)
# Output that only repeats the command, as task runners do, or says that there was none.
_SILENCE = re.compile(r"(?:\[\S+\] )?[$>] .*|.{0,30}(?:no output|exited with code 0)\W*|", re.I)
_SILENT_JOBS = ("lint", "typecheck", "format", "build")  # whose tools print only complaints


class Run(NamedTuple):
    """One run of a command."""

    kind: Kind
    command: str  # with the variables that were set for it, and without pipes and redirections
    folder: str  # relative to the project's root, which is ""
    is_folder_inherited: bool  # from a `cd` of an earlier call, which is less certain
    outcome: Outcome
    session: Session
    call: Message


class _Invocation(NamedTuple):
    """A command in a line, and what the rest of the line does to it."""

    kind: Kind
    command: str
    moves: tuple[str, ...]  # the arguments of each `cd` before it
    shows: _Evidence
    max_lines: int  # that `head` lets through


class _Line(NamedTuple):
    """The commands of a line."""

    invocations: tuple[_Invocation, ...]
    moves: tuple[str, ...]  # the arguments of each `cd` that outlasts the line
    is_single: bool  # nothing else in it is likely to fail
    redirects: bool  # it may send output to a file


def list_runs(session: Session, traffic: list[Message], roots: Sequence[str]) -> Iterator[Run]:
    """Yield in order the runs among a session's shell calls and results.

    `roots` are the project's known folders. A command that ran outside the project, or runs a
    script from outside it, is left out.
    """
    start = session.cwd.replace("\\", "/")
    roots = [root.replace("\\", "/") for root in roots]
    if _locate(start, roots) is None:
        roots.append(start)  # as on another machine
    agent = agents.AGENTS.get(session.agent)
    keeps_folder = agent and agent.keeps_shell_folder and session.relation != "subagent"
    current = start
    for call, result in tool_results.pair_with_calls(traffic):
        asked = shell_calls.read_shell_call(call)
        if not asked or result.stopped or len(asked.command) > _MAX_LINE_LENGTH:
            continue
        line = _parse_line(asked.command)
        base = _move(current, [asked.folder])
        for invocation in line.invocations:
            if not (place := _locate(_move(base, invocation.moves), roots)):
                continue
            root, folder = place
            kind, command = invocation.kind, invocation.command
            if not folder and root in command:
                command = re.sub(rf"(?<![\w/.:]){re.escape(root)}/", "./", command)
                kind = kind._replace(name=kind.name.replace(f"{root}/", ""))
            if not _OUTSIDE_PATH.search(kind.name):
                is_inherited = current != start and not (asked.folder or invocation.moves)
                outcome = _judge(invocation, line, result)
                yield Run(kind, command, folder, is_inherited, outcome, session, call)
        if keeps_folder and line.moves and not result.failed:
            current = _move(current, line.moves)
            current = current if _locate(current, [start]) else start  # the agent goes back


def _move(folder: str, moves: Sequence[str]) -> str:
    """Return the folder that these `cd` arguments lead to. One that needs expanding leads outside."""
    for move in filter(None, moves):
        move = move.replace("\\", "/")
        is_elsewhere = re.match(r"[~-]|[A-Za-z]:/|.*\$", move)
        folder = posixpath.normpath(move if is_elsewhere else posixpath.join(folder, move))
    return folder


def _locate(folder: str, roots: Sequence[str]) -> tuple[str, str] | None:
    """Return the checkout that holds a folder and the folder's path in it, or None if none does."""
    for root in sorted((root for root in roots if folder.startswith(root)), key=len, reverse=True):
        if found := re.fullmatch(rf"((?:{_WORKTREE})?)(?:/(.*))?", folder[len(root) :]):
            return root + found[1], found[2] or ""
    return None


@lru_cache(maxsize=1024)
def _parse_line(line: str) -> _Line:
    """Return the commands in a line that do more than look around. Agents repeat many lines."""
    steps = shell.split_steps(line)
    invocations = []
    moves: list[str] = []
    outer: list[list[str]] = []  # the moves outside each open subshell
    exported: list[str] = []
    activation = ""
    others = 0
    has_pipefail = False
    for number, step in enumerate(steps):
        before = steps[number - 1].operator if number else ""
        variables, words = _split_variables(step.words)
        plain = [shell.unquote(word) for word in words]
        match plain:
            case ["cd" | "pushd", *arguments]:
                moves.append(arguments[-1] if arguments else "~")
            case ["export", *_]:
                exported += filter(_ASSIGNMENT.match, words)
            case ["source" | ".", _]:
                activation += f"{' '.join(words)} && "
            case ["set", *options]:
                has_pipefail |= "pipefail" in options
            case [] | ["echo", *_]:
                pass
            case _ if before == "|":
                others += plain[0] not in ("tail", "head", "tee", "cat")
            case _:
                others += 1
                command = activation + " ".join([*exported, *variables, *words])
                kind = command_kinds.classify(plain)
                if kind and before != "||" and len(command) <= _MAX_COMMAND_LENGTH:
                    evidence = _find_evidence(steps[number:], has_pipefail)
                    invocations.append(_Invocation(kind, command, tuple(moves), *evidence))
        if step.operator == "(":
            outer.append([*moves])
        elif step.operator == ")" and outer:
            moves = outer.pop()
    return _Line(tuple(invocations), tuple(moves), others == 1, ">" in line.replace("2>&1", ""))


def _split_variables(words: list[str]) -> tuple[list[str], list[str]]:
    """Return a command's leading variables and its own words, without wrappers such as `time`."""
    variables = []
    for number, word in enumerate(words):
        if _ASSIGNMENT.match(word):
            variables.append(word)
        elif word not in ("env", "time", "timeout", "nohup", "nice") and not word[0].isdigit():
            return variables, words[number:]
    return variables, []


def _find_evidence(steps: list[shell.Step], has_pipefail: bool) -> tuple[_Evidence, int]:
    """Return what shows the outcome of the first of these steps, given those that follow it, and how
    many lines of its output get through.
    """
    end = next((n for n, step in enumerate(steps) if step.operator != "|"), len(steps) - 1)
    later = {step.operator for step in steps[end:-1]} | {steps[-1].operator.strip(";")}
    if steps[end].operator == "&":
        return "background", _ALL_LINES
    if later <= {"&&", "|", "(", ")", ""} and (has_pipefail or not end):
        return "status", _ALL_LINES
    max_lines = _ALL_LINES
    for step in steps[1 : end + 1]:
        if head := _HEAD.fullmatch(" ".join(step.words)):
            max_lines = min(max_lines, int(head[1] or 10))
        elif not step.words or step.words[0] not in ("tail", "tee", "cat"):
            return "nothing", 0
    return "output", max_lines


def _judge(invocation: _Invocation, line: _Line, result: Message) -> Outcome:
    """Return how a command ended.

    A failure counts only against the single command of a line, since any of several may have failed.
    """
    is_running = shell_calls.is_still_running(result)
    is_left = is_running or invocation.shows == "background"
    if invocation.shows == "status" and not (is_left or result.failed):
        return "passed"
    output = strip_terminal_escapes(result.text[-_OUTPUT_END:])
    is_missing = result.exit_status == 127 or _MISSING.search(output[:300])
    if result.failed or is_missing or _FAILURE.search(output):
        return ("missing" if is_missing else "failed") if line.is_single else "unknown"
    if is_left:
        return "started" if invocation.kind.job == "run" else "unknown"
    if invocation.shows != "output" or result.text.count("\n") + 1 >= invocation.max_lines:
        return "unknown"
    is_silent = not line.redirects and all(map(_SILENCE.fullmatch, output.split("\n")))
    if is_silent and invocation.kind.job in _SILENT_JOBS:
        return "passed"
    is_last = invocation is line.invocations[-1]
    return "passed" if is_last and _SUCCESS.search(output) else "unknown"
