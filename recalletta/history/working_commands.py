"""Learns the commands that work in a project from its latest shell calls, and searches them.

Nothing is stored, so what is forgotten or redacted is gone at once. The number of calls that are
read is bounded, so the time does not grow with the history.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from recalletta import times
from recalletta.history import command_runs, shell_calls
from recalletta.history.command_kinds import JOB_WORDS, OTHER
from recalletta.history.command_runs import Run
from recalletta.kb.search import build_terms
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.search import query_parser
from recalletta.store import projects, sessions, shell_messages
from recalletta.store.database import Store
from recalletta.store.projects import folder_aliases
from recalletta.store.sessions import Scope

MAX_CALLS = 6000  # shared among the projects of one search
MAX_PROJECTS = 12
_MAX_SESSIONS = 600  # likewise shared
_MAX_CALLS_OF_SESSION = 1000
_HALF_LIFE = 14 * times.DAY
_NARROW_WEIGHT = 0.3  # of a run on some files or tests only
_FAILURES_UNTIL_BROKEN = 3  # in a row, and in more than one session
_JOB_ORDER = [*JOB_WORDS, OTHER]
# Other words with which users ask for a job.
_JOB_SYNONYMS = {
    "test": "suite unit",
    "lint": "linter",
    "typecheck": "type check checker",
    "format": "formatter fmt",
    "check": "verify",
    "build": "compile",
    "install": "setup dependencies",
    "run": "start launch serve server app",
}
_GOOD = ("passed", "started")
_BAD = ("failed", "missing")
_PROSE = re.compile(r""""[^"]* [^"]*"|'[^']* [^']*'""")  # such as a message for a tracker
# Text that is of no use on another day: a temporary path, a secret's mark, or a shell's variable.
_EPHEMERAL = re.compile(
    r"(?<![\w.])/(?:private/)?(?:tmp|var/(?:tmp|folders))\b|\\Temp\\|\[REDACTED|\$"
)


class _Group(NamedTuple):
    """The runs of one command in one folder of a project."""

    runs: list[Run]  # oldest first
    newest_at: int  # when the project last ran any command


@dataclass(frozen=True)
class WorkingCommand:
    """A command that works in a project, in its best variant, with the counts of all its variants."""

    run: Run  # the latest good run of the best variant
    position: int  # of that run in its session
    successes: int
    failures: int
    session_count: int  # in which it succeeded
    last_at: int  # when any variant last succeeded
    weight: float  # the sessions in which it succeeded, the older ones counting less

    @property
    def is_ephemeral(self) -> bool:
        """Return whether it holds a temporary path, a redacted secret or a shell's variable."""
        return bool(_EPHEMERAL.search(self.run.command))

    @property
    def rank(self) -> tuple[bool, bool, bool, float]:
        """Return a sort key. Habits that cover the whole project come first, then the most used."""
        is_habit = self.session_count > 1 and not self.run.kind.is_narrow
        return self.run.kind.job == OTHER, self.is_ephemeral, not is_habit, -self.weight

    def to_json(self, project_name: str) -> Json:
        """Return the command as a search's hit, whose `id` is that of the session that ran it."""
        run, session = self.run, self.run.session
        return {
            "type": "command",
            "id": session.id,
            "score": round(self.weight, 4),
            "snippet": run.command,
            "command": run.command,
            "name": run.kind.name,
            "job": run.kind.job,
            "folder": run.folder or ".",
            "outcome": run.outcome,
            "successes": self.successes,
            "failures": self.failures,
            "sessions": self.session_count,
            "position": self.position,
            "source": f"{session.id[:SHORT_ID_LENGTH]}@{self.position}",
            "agent": session.agent,
            "owner": session.owner,
            "project": project_name,
            "project_id": session.project,
            "updated_at": times.to_iso(self.last_at),
        }


def list_all(store: Store, scope: Scope) -> list[WorkingCommand]:
    """Return the working commands in scope that have a known job, the most used first."""
    groups = (group for group in _read_groups(store, scope) if group.runs[-1].kind.job != OTHER)
    found = (command for group in groups if (command := _summarize(store, group)))
    return sorted(found, key=lambda command: -command.weight)


def list_main(store: Store, scope: Scope, limit: int) -> list[WorkingCommand]:
    """Return the main commands by project and job. Each job gets a place before any gets a second.

    A command that only one session used is listed only if it is the best of its job.
    """
    by_job: dict[tuple[str, str], list[WorkingCommand]] = defaultdict(list)
    for command in sorted(list_all(store, scope), key=lambda command: command.rank):
        peers = by_job[command.run.session.project, command.run.kind.job]
        if not command.is_ephemeral and (command.session_count > 1 or not peers):
            peers.append(command)
    placed = [(place, c) for peers in by_job.values() for place, c in enumerate(peers)]
    placed.sort(key=lambda entry: (entry[0] > 0, entry[1].rank))
    order = [project for project, _ in by_job]
    return sorted(
        (command for _, command in placed[:limit]),
        key=lambda c: (order.index(c.run.session.project), _JOB_ORDER.index(c.run.kind.job)),
    )


def search(store: Store, scope: Scope, query: str, limit: int) -> list[WorkingCommand]:
    """Return the working commands that have the most of a query's words, best first.

    A word matches a command's job, name or folder. Arguments count only for words that match none
    of those, so that `test` does not find every command that names a test's file.
    """
    wanted = {term.stem for term in query_parser.parse_query(query).terms}
    wanted = wanted - {"command", "project"} or wanted
    wanted = wanted - {"run"} or wanted  # as in "run the tests"
    if not wanted:
        return []
    groups = _read_groups(store, scope)
    named = [wanted & _find_stems(_describe(group.runs[-1])) for group in groups]
    unnamed = wanted.difference(*named)
    found = []
    for group, in_name in zip(groups, named, strict=True):
        texts = {run.command for run in group.runs if unnamed}
        in_text = {text: len(unnamed & _find_stems(_PROSE.sub("", text))) for text in texts}
        extra = max(in_text.values(), default=0)
        matching = [run for run in group.runs if in_text.get(run.command, 0) == extra]
        if not (in_name or extra) or _is_broken(group.runs):
            continue
        if command := _summarize(store, group._replace(runs=matching)):
            found.append((len(in_name) + extra, command))
    most = max((count for count, _ in found), default=0)
    best = [command for count, command in found if count == most]
    return sorted(best, key=lambda command: command.rank)[:limit]


def _describe(run: Run) -> str:
    """Return the words by which a command is found: its name, its folder and those for its job."""
    job = run.kind.job
    job_words = "" if job == OTHER else f"{job} {_JOB_SYNONYMS[job]}"
    return f"{run.kind.name} {run.folder} {job_words}"


@lru_cache(maxsize=256)
def _find_stems(text: str) -> frozenset[str]:
    """Return the stems of a text's words, in the form that a query's terms have."""
    return frozenset(build_terms(text).partition("\n")[2].split())


def _read_groups(store: Store, scope: Scope) -> list[_Group]:
    """Return the runs in scope, grouped by project, folder and command.

    If a command also ran elsewhere, a folder where the shell only happened to be is left out.
    """
    chosen = shell_messages.list_latest_projects(store, scope, MAX_PROJECTS)
    start, end = scope.when or (0, times.MAX_TIME)
    groups = []
    for project in chosen:
        runs = _read_runs(store, replace(scope, project=project), len(chosen))
        in_order = sorted((r for r in runs if start <= r.call.at < end), key=lambda r: r.call.at)
        by_place: dict[tuple[str, str], list[Run]] = defaultdict(list)
        for run in in_order:
            by_place[run.kind.name, run.folder].append(run)
        folder_counts = Counter(name for name, _ in by_place)
        groups += [
            _Group(own, in_order[-1].call.at)
            for (name, _), own in by_place.items()
            if folder_counts[name] == 1 or not all(run.is_folder_inherited for run in own)
        ]
    return groups


def _read_runs(store: Store, scope: Scope, shares: int) -> Iterator[Run]:
    """Yield the runs of one project's latest sessions, within one of `shares` parts of the limits."""
    project = projects.get(store, scope.project or "")
    roots = [path for *_, path in folder_aliases.parse_aliases(project.aliases if project else ())]
    left = 2 * MAX_CALLS // shares  # messages: a call and its result
    waiting = sessions.list_newest(store, scope, _MAX_SESSIONS // shares, "updated_at")[::-1]
    seen = set()
    while waiting and left > 0:
        session = waiting.pop()
        if session.id in seen or session.project != scope.project or not scope.is_visible(session):
            continue
        seen.add(session.id)
        waiting += sessions.list_subagents(store, session.id)
        limit = min(left, 2 * _MAX_CALLS_OF_SESSION)
        traffic = shell_messages.list_latest(store, session.id, shell_calls.is_shell_tool, limit)
        left -= len(traffic)
        yield from command_runs.list_runs(session, traffic, roots)


def _summarize(store: Store, group: _Group) -> WorkingCommand | None:
    """Return a group as one command, or None if no variant of it still works.

    The best variant can be used again as it is, covers the whole project, and is the most used. Of
    variants for some files only, it is the shortest.
    """
    runs = group.runs
    variants: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        variants[run.command].append(run)
    working = [
        good for own in variants.values() if not _is_broken(own) and (good := _filter_good(own))
    ]
    if not working or _is_broken(runs):
        return None
    best = max(
        working,
        key=lambda good: (
            not _EPHEMERAL.search(good[-1].command),
            not good[-1].kind.is_narrow,
            0 if good[-1].kind.is_narrow else _weigh(good, group.newest_at),
            -len(good[-1].command),
        ),
    )[-1]
    good = _filter_good(runs)
    return WorkingCommand(
        run=best,
        position=shell_messages.get_position(store, best.session.id, best.call.id),
        successes=len(good),
        failures=sum(run.outcome in _BAD for run in runs),
        session_count=len({run.session.id for run in good}),
        last_at=good[-1].call.at,
        weight=_weigh(good, group.newest_at),
    )


def _filter_good(runs: list[Run]) -> list[Run]:
    """Return the runs that passed, or started a server."""
    return [run for run in runs if run.outcome in _GOOD]


def _is_broken(runs: list[Run]) -> bool:
    """Return whether a command no longer exists, or keeps failing.

    Failures within one session are part of the work, as when a test is written before its code.
    """
    failures = list(takewhile(lambda run: run.outcome in _BAD, reversed(runs)))
    return any(run.outcome == "missing" for run in failures[:1]) or (
        len(failures) >= _FAILURES_UNTIL_BROKEN and len({run.session.id for run in failures}) > 1
    )


def _weigh(runs: list[Run], newest_at: int) -> float:
    """Return the number of sessions that have these runs, each halved for every half-life before
    `newest_at`.

    So a new command overtakes the one that it replaced, and a project that rests keeps its order.
    """
    weights: dict[str, float] = defaultdict(float)
    for run in runs:
        weight = math.pow(0.5, (newest_at - run.call.at) / _HALF_LIFE)
        weight *= _NARROW_WEIGHT if run.kind.is_narrow else 1
        weights[run.session.id] = max(weights[run.session.id], weight)
    return sum(weights.values())
