#!/usr/bin/env python3
"""Does the text that an agent gets hold the fact that it needs?

    .venv/bin/python tests/benchmarks/facts.py DATA [--show] [--only WAY...]

Each group of DATA (see `labelled.py`) becomes a git repository with its Claude Code transcripts, in
a temporary home. Each fact is then asked as a new session there would: through the real prompt hook,
`start`, `search` and the MCP tool `search`. Only the start of each answer counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

import labelled
from bench import report
from labelled import Group

BIN = Path(sys.executable).parent
WAYS = {"hint": (1500, "50"), "start": (3000, "65"), "search": (3000, "65"), "mcp": (3000, "65")}


def run(*command: object, stdin: str = "") -> str:
    done = subprocess.run([*map(str, command)], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ask_hook(prompt: str) -> str:
    event = {"hook_event_name": "UserPromptSubmit", "session_id": str(uuid.uuid4())}
    event |= {"cwd": os.getcwd(), "prompt": prompt, "transcript_path": ""}
    answer = run(BIN / "recalletta-hook", "claude", stdin=json.dumps(event))
    return json.loads(answer)["hookSpecificOutput"]["additionalContext"] if answer else ""


@contextmanager
def connect() -> Iterator[Callable[[str], str]]:
    """Start the MCP server, and yield a function that calls its `search`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "recalletta-mcp"], **pipes) as server:

        def send(method: str, **more: object) -> None:
            print(
                json.dumps({"jsonrpc": "2.0", "method": method} | more),
                file=server.stdin,
                flush=True,
            )

        def search(query: str) -> str:
            send("tools/call", id=2, params={"name": "search", "arguments": {"query": query}})
            return json.loads(server.stdout.readline())["result"]["content"][0]["text"]

        client = {"protocolVersion": "2025-06-18", "capabilities": {}}
        send("initialize", id=1, params=client | {"clientInfo": {"name": "facts", "version": "1"}})
        server.stdout.readline()
        send("notifications/initialized")
        yield search


def ask_all(group: Group, ways: list[str]) -> Iterator[tuple[str, dict, str]]:
    """Store a group in a new home, and yield (way, fact, the answer's start) for each of its facts."""
    with tempfile.TemporaryDirectory(prefix="rcl-") as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath, LANG="C.UTF-8", RECALLETTA_HOOK_DEADLINE="30")
        run("git", "init", "-q", project := Path(home, group.name))
        os.chdir(project)
        (folder := Path(home, ".claude/projects/all")).mkdir(parents=True)
        for session in group.sessions:
            lines = map(json.dumps, labelled.transcript(session, str(project)))
            (folder / f"{labelled.own_id(session['id'])}.jsonl").write_text("\n".join(lines) + "\n")
        run(BIN / "recalletta", "import")
        run(BIN / "recalletta", "config", "set", "capture.unattended", "false")  # learn no rules
        run(BIN / "recalletta", "daemon", "start")
        try:
            with connect() as search:
                askers = {
                    "hint": ask_hook,
                    "start": lambda text: run(BIN / "recalletta", "start", "--", text),
                    "search": lambda text: run(BIN / "recalletta", "search", "--", text),
                    "mcp": search,
                }
                for fact in group.facts:
                    for way in ways:
                        yield way, fact, askers[way](fact["question"])[: WAYS[way][0]]
        finally:
            run(BIN / "recalletta", "daemon", "stop")
            os.chdir("/")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=lambda text: Path(text).resolve(), metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=WAYS, default=list(WAYS), metavar="WAY")
    parser.add_argument("--show", action="store_true", help="print each answer")
    parser.add_argument(
        "--corrections",
        type=lambda text: Path(text).resolve(),
        nargs="?",
        const=labelled.CORRECTIONS,
        metavar="FILE",
        help="ask for these final decisions instead, among the last group's sessions",
    )
    options = parser.parse_args()
    held = {way: [] for way in options.only}
    misled = dict.fromkeys(options.only, 0)
    groups = [group for group in labelled.read(options.data) if group.facts]
    if options.corrections:
        groups = [labelled.among(groups[-1], options.corrections)]
    for group in groups:
        for way, fact, answer in ask_all(group, options.only):
            held[way].append(is_held := labelled.holds(answer, fact["answers"]))
            misled[way] += not is_held and labelled.holds(answer, fact.get("superseded", []))
            if options.show:
                print(f"--- {way}, {'held' if is_held else 'missed'}: {fact['question']}\n{answer}")
    for way, results in held.items():
        figure = f"{mean(results):.1%} of {len(results)}"
        if misled[way]:
            figure += f"; {misled[way]} with the superseded answer alone"
        report(f"{way}, in {WAYS[way][0]:,} characters", figure, WAYS[way][1])


if __name__ == "__main__":
    main()
