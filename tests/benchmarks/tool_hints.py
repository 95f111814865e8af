"""Replays real sessions' tool calls, and counts or prints the hints that they would have been given.

    python -m tests.benchmarks.tool_hints HOME
    python -m tests.benchmarks.tool_hints HOME --show 50 --seed 1

HOME holds the agents' transcripts, and is only read. Each call sees the sessions of its project that
had ended before it. A failed shell command asks for a past fix, and the first read or edit of a file
for a warning. A session gets each hint once.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import times
from recalletta.history import file_warnings, past_fixes, setback_scan, tool_results
from recalletta.history.shell_calls import read_shell_call
from recalletta.history.tool_hint import ToolHint
from recalletta.model import Message, Session
from recalletta.search.index import Index
from recalletta.store import messages, sessions
from recalletta.store.database import Store
from recalletta.text import one_line

KINDS = ("fix", "file")
_SHOWN_AFTER = 6  # messages


@dataclass
class Given:
    """A hint, the call that drew it, and what followed."""

    kind: str
    hint: ToolHint
    session: Session
    request: str
    call: Message
    result: Message
    following: list[Message]


@dataclass
class Replay:
    """What a replay counted."""

    sessions: int = 0
    calls: int = 0
    given: list[Given] = field(default_factory=list)
    seconds: dict[str, list[float]] = field(default_factory=lambda: {kind: [] for kind in KINDS})


def replay(store: Store, index: Index, kinds: tuple[str, ...] = KINDS) -> Replay:
    """Put every stored tool call through the lookups of these kinds, oldest session first."""
    found = Replay()
    setback_scan.update(store)
    for session in sorted(sessions.select(store, "1"), key=lambda each: each.started_at):
        found.sessions += sessions.top_level_session(store, session).id == session.id
        _replay_session(store, index, session, kinds, found)
    return found


def _replay_session(
    store: Store, index: Index, session: Session, kinds: tuple[str, ...], found: Replay
) -> None:
    """Add one session's calls and hints to `found`."""
    said = list(messages.iter_conversation(store, session.id))
    places = {message.id: place for place, message in enumerate(said)}
    hidden = sessions.lineage_ids(store, session.id)
    top = sessions.top_level_session(store, session)
    paths: set[str] = set()
    keys: set[str] = set()
    for call, result in tool_results.pair_with_calls(said):
        found.calls += 1
        scope = sessions.Scope(session.project, ended_before=call.at, hidden_sessions=hidden)
        for kind, subject in _list_lookups(call, result, paths):
            if kind not in kinds:
                continue
            started = time.process_time()
            if kind == "fix":
                hint = past_fixes.find(store, index, scope, subject, result.text)
            else:
                hint = file_warnings.find(store, index, scope, subject, hidden)
            found.seconds[kind].append(time.process_time() - started)
            if hint and hint.key not in keys:
                keys.add(hint.key)
                place = places[result.id]
                asked = [m.text for m in said[:place] if m.type in ("prompt", "task")] or [""]
                later = (m for m in said[place + 1 : place + 40] if m.type != "output" or m.failed)
                following = list(later)[:_SHOWN_AFTER]
                found.given.append(Given(kind, hint, top, asked[-1], call, result, following))


def _list_lookups(call: Message, result: Message, paths: set[str]) -> Iterator[tuple[str, str]]:
    """Yield (kind, command or path) for each lookup that a call causes, and add to the `paths` met."""
    if result.failed and (shell_call := read_shell_call(call)):
        yield "fix", shell_call.command
    elif not (result.failed or result.stopped):
        for path in call.files:
            if path not in paths:
                paths.add(path)
                yield "file", path


def format_counts(found: Replay) -> list[str]:
    """Return the shares of calls and sessions with a hint, and the lookups' CPU time, by kind."""
    lines = [f"{found.calls:,} calls in {found.sessions:,} sessions"]
    for kind in (*KINDS, "both"):
        given = [each for each in found.given if kind in (each.kind, "both")]
        calls = len({each.call.id for each in given})
        hinted = len({each.session.id for each in given})
        line = (
            f"{kind}: {len(given)} hints, on {calls / max(1, found.calls):.2%} of calls, "
            f"in {hinted} sessions ({hinted / max(1, found.sessions):.1%})"
        )
        if seconds := found.seconds.get(kind):
            median, longest = statistics.median(seconds) * 1000, max(seconds) * 1000
            line += f"; {len(seconds):,} lookups, median {median:.1f} ms, longest {longest:.0f} ms"
        lines.append(line)
    return lines


def format_given(number: int, given: Given) -> list[str]:
    """Return a hint with what a reader needs to judge it: the call, its output and what came next."""
    session = given.session
    lines = [
        f"## {number}. {session.id[:8]} {session.agent} {times.format_day(given.call.at)}",
        f"Request: {one_line(given.request, 300)}",
        f"Call: {one_line(given.call.text, 300)}",
    ]
    if given.result.failed:
        lines += ["Output's end:", *(f"  | {s}" for s in given.result.text[-700:].splitlines())]
    lines += ["Hint:", *(f"  > {line}" for line in given.hint.lines), "Next:"]
    return [*lines, *(f"  {m.type}: {one_line(m.text, 300)}" for m in given.following), ""]


def main() -> None:
    """Import the history into a scratch folder, replay it, and print the counts or a sample."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--data", type=Path, help="a data folder that keeps the import for reruns")
    parser.add_argument("--kind", choices=KINDS, help="replay only this lookup")
    parser.add_argument("--show", type=int, default=0, metavar="N", help="print N random hints")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = (options.data or Path(scratch)).resolve()
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        os.environ.clear()
        os.environ.update(kept, HOME=str(options.home.resolve()), RECALLETTA_NO_DAEMON="1")
        os.environ["RECALLETTA_DATA_DIR"] = str(data)
        if not (data / "store.db").exists():
            command = [sys.executable, "-m", "recalletta", "import"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        store, index = Store(), Index()
        index.update(store, wait=60)
        found = replay(store, index, (options.kind,) if options.kind else KINDS)
        store.close()
    drawn = random.Random(options.seed).sample(found.given, min(options.show, len(found.given)))
    for number, given in enumerate(drawn, 1):
        print(*format_given(number, given), sep="\n")
    print(*format_counts(found), sep="\n")


if __name__ == "__main__":
    main()
