"""Replays real sessions' starts and first prompts, and prints what the hooks told the agent.

    python -m tests.benchmarks.replay HOME --count 20 --seed 1

HOME holds Claude Code's and Codex's transcripts, and the repositories that they name. It is only
read. At each moment, a scratch home holds the records written before it, a scratch clone stands
where the session's branch stood, and the clock shows that moment. Uncommitted files are not known.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import times
from recalletta.hooks import handler
from recalletta.hooks.runtime import Runtime
from recalletta.model import Message, Session
from recalletta.store import messages, sessions
from recalletta.store.database import Store
from recalletta.text import one_line

_FOLDERS = (".claude/projects", ".codex/sessions")
_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]+)"')


@dataclass
class Drawn:
    """A session to replay, and the lines that report on it."""

    session: Session
    transcript: Path  # relative to the home
    prompts: list[Message]
    report: list[str] = field(default_factory=list)


class History:
    """A copy of the transcripts, which grows as time passes."""

    def __init__(self, source: Path, home: Path) -> None:
        """Read every record of `source`, with its time. Nothing is copied yet."""
        self.home = home
        self.waiting = {path: _read_records(source / path) for path in _list_transcripts(source)}

    def advance(self, moment: int) -> None:
        """Copy and import the records that were written before a moment.

        The import names no path, since it refuses a named file that holds no conversation yet.
        """
        has_grown = False
        for path, records in self.waiting.items():
            if records and records[0][0] < moment:
                has_grown = True
                copy = self.home / path
                copy.parent.mkdir(parents=True, exist_ok=True)
                with copy.open("ab") as file:
                    while records and records[0][0] < moment:
                        file.write(records.popleft()[1])
        if has_grown:
            _import([])


def _list_transcripts(home: Path) -> list[Path]:
    """Return the paths of a home's transcripts, relative to it."""
    found = (path for folder in _FOLDERS for path in (home / folder).rglob("*.jsonl"))
    return sorted(path.relative_to(home) for path in found)


def _read_records(path: Path) -> deque[tuple[int, bytes]]:
    """Return a transcript's lines with their times. A line without one takes the next line's."""
    records: deque[tuple[int, bytes]] = deque()
    lines = path.read_bytes().splitlines(keepends=True)
    stamps = [
        times.from_iso(found[1].decode()) if (found := _TIMESTAMP.search(line)) else None
        for line in lines
    ]
    at = max(filter(None, stamps), default=times.MAX_TIME)
    for stamp, line in zip(reversed(stamps), reversed(lines), strict=True):
        at = stamp or at
        records.appendleft((at, line))
    return records


def _import(paths: list[Path]) -> None:
    """Import these transcripts, or else all of the home's, with the real command."""
    command = [str(Path(sys.executable).with_name("recalletta")), "import", *map(str, paths)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"import: {done.stderr.strip()}", file=sys.stderr)


def _use_home(home: Path) -> None:
    """Create a scratch home, and replace this process's environment with one that knows only it."""
    home.mkdir()
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH="/usr/bin:/bin", TZ="UTC", RECALLETTA_NO_DAEMON="1")
    os.environ["RECALLETTA_DATA_DIR"] = str(home / "data")


def _draw(source: Path, count: int, seed: int) -> list[Drawn]:
    """Return random sessions in which a user typed, importing each into the present store."""
    paths = [path for path in _list_transcripts(source) if "subagents" not in path.parts]
    random.Random(seed).shuffle(paths)
    drawn: list[Drawn] = []
    while paths and len(drawn) < count:
        batch, paths = paths[: count - len(drawn)], paths[count - len(drawn) :]
        _import([source / path for path in batch])
        with Store() as store:
            for session in sessions.list_newest(store, sessions.Scope(), -1):
                path = next((path for path in batch if session.session_id in path.name), None)
                said = messages.iter_conversation(store, session.id)
                prompts = [message for message in said if message.type == "prompt"]
                if path and prompts and Path(session.cwd).is_dir():
                    drawn.append(Drawn(session, path, prompts))
    return sorted(drawn, key=lambda entry: entry.session.started_at)


def _git(folder: Path | str, *arguments: str) -> str:
    """Run git in a folder, and return what it prints, or "" if it fails."""
    command = ["git", "-C", str(folder), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if done.returncode else done.stdout.strip()


def _check_out(session: Session, clones: Path) -> Path:
    """Put a scratch clone on a session's branch as it stood at its start, and return its folder."""
    if not (origin := _git(session.cwd, "rev-parse", "--show-toplevel")):
        return Path(session.cwd)
    clone = clones / Path(origin).name
    if not clone.exists():
        _git(clones.parent, "clone", "--quiet", "--shared", "--no-checkout", origin, str(clone))
        _git(clone, "remote", "set-url", "origin", _git(origin, "remote", "get-url", "origin"))
    before = f"--before={times.to_iso(session.started_at)}"
    for name in filter(None, (session.branch, f"origin/{session.branch}", "HEAD")):
        if commit := _git(origin, "rev-list", "-1", "--first-parent", before, name, "--"):
            is_named = session.branch not in (None, "HEAD")
            target = ["-B", str(session.branch)] if is_named else ["--detach"]
            _git(clone, "checkout", "--quiet", "--force", *target, commit)
            break
    return clone


def _fire(entry: Drawn, home: Path, prompt: Message | None) -> str:
    """Run the start hook's handler, or with a prompt the prompt hook's, and return its text."""
    payload = {
        "session_id": entry.session.session_id,
        "transcript_path": str(home / entry.transcript),
        "cwd": str(_check_out(entry.session, home / "src")),
    }
    if prompt:
        payload |= {"hook_event_name": "UserPromptSubmit", "prompt": prompt.text}
    else:
        payload |= {"hook_event_name": "SessionStart", "source": "startup"}
    with Runtime(is_alone=True) as runtime:
        result = handler.handle(f"{entry.session.agent}\0\0{json.dumps(payload)}".encode(), runtime)
    return result.text or f"(nothing; outcome: {result.outcome})"


def replay(source: Path, scratch: Path, count: int, seed: int, prompts: int) -> list[Drawn]:
    """Return drawn sessions with their reports. This replaces the environment and the clock."""
    _use_home(scratch / "drawn")
    drawn = _draw(source, count, seed)
    _use_home(scratch / "home")
    history = History(source, scratch / "home")
    events: list[tuple[int, Drawn, Message | None]] = []
    for entry in drawn:
        events.append((entry.session.started_at, entry, None))
        events += [(prompt.at, entry, prompt) for prompt in entry.prompts[:prompts]]
    for moment, entry, prompt in sorted(events, key=lambda event: event[0]):
        history.advance(moment)
        times.now = lambda moment=moment: moment  # type: ignore[misc]
        text = _fire(entry, history.home, prompt)
        event = f"Prompt: {one_line(prompt.text, 600)}\n--- Hint" if prompt else "Start"
        entry.report += [f"--- {event} ({len(text):,} characters):", text]
    return drawn


def main() -> None:
    """Replay the sessions that the command line asks for, and print their reports."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--prompts", type=int, default=2, help="how many of each session")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        source = options.home.resolve()
        drawn = replay(source, Path(scratch), options.count, options.seed, options.prompts)
    for number, entry in enumerate(drawn, 1):
        session = entry.session
        began = times.to_iso(session.started_at)
        print(f"===== {number}. {session.id[:8]} · {session.agent} · {began} · {session.branch}")
        print("\n".join(entry.report), end="\n\n")


if __name__ == "__main__":
    main()
