"""The commands, in an order in which each round undoes what it changes."""

import os
import shlex
import time
from functools import partial

from tests.benchmarks.latency.inputs import Inputs
from tests.benchmarks.latency.timer import Timer, run

_READ, _HELP = (3.5, 4.5), (3.5, 3.5)
_RUNNER_START_SECONDS = 1.5
TIMED = {
    "--version": _HELP,
    "--help": _HELP,
    "search {word}": _READ,
    "search {sentence}": _READ,
    "search -t commands test": _READ,
    "history search {word}": _READ,
    "history list": _READ,
    "start": _READ,
    "start {sentence}": _READ,
    "show {session}": _READ,
    "show {session} --query {word}": _READ,
    "status": _READ,
    "why {file}": _READ,
    "why {file}:1": _READ,
    "correct 'Always run check{number} first'": None,
    "review 'Never skip step{number}'": None,
    "list": _READ,
    "kb add notes/{number} {sentence}": None,
    "kb edit notes/{number}.md {word}": None,
    "kb list": _READ,
    "kb show notes/{number}.md": _READ,
    "kb search {word}": _READ,
    "kb history notes/{number}.md": _READ,
    "kb export {home}/entries{number}": None,
    "kb import {home}/entries{number}": None,
    "kb move notes/{number}.md old/{number}.md": None,
    "kb remove old/{number}.md --yes": None,
    **dict.fromkeys(
        [
            *("compile", "config list", "config get port", "config patterns", "confirm", "health"),
            *("config set port 7890", "daemon status", "doctor", "embeddings info", "pin --list"),
            *("exclude --list", "export {session}", "hook stats", "import", "init --dry-run"),
            *("maintenance changes", "maintenance cleanup", "maintenance list", "quality"),
            *("maintenance stats", "maintenance usage", "pause", "unpause", "project list"),
            *("project show", "project set --no-isolated", "queue list", "queue retry"),
            *("scan --json", "sessions", "forget {session} --dry-run"),
        ]
    ),
}
NOT_TIMED = {
    "needs a service, a model or a provider": (
        *("login", "logout", "sync", "project accept", "project container", "project leave"),
        *("project share", "project shares", "project unshare", "embeddings bootstrap"),
        *("embeddings rebuild-index", "embeddings setup", "embeddings verify"),
        *("maintenance credentials set", "maintenance credentials clear", "maintenance dispatch"),
    ),
    "starts or stops another program": (
        *("ui", "resume", "monitor", "daemon start", "daemon stop", "daemon restart"),
        *("daemon install", "daemon uninstall", "setup", "install-hooks"),
    ),
    "would change the history's projects or repositories": (
        *("project link", "project merge", "project rename", "publish", "maintenance undo"),
    ),
    "is timed through MCP or the dashboard": ("send", "inbox", "reject"),
    "is a hook of another host": ("capture",),
}


def measure(timer: Timer, rounds: list[Inputs]) -> None:
    """Time each command in each round, then `search` with no daemon."""
    run("recalletta", "list")
    time.sleep(_RUNNER_START_SECONDS)
    for inputs in rounds:
        values = inputs._asdict() | {"home": os.environ["HOME"]}
        for line, target in TIMED.items():
            if timer.wants(line) and (inputs.file or "{file}" not in line):
                words = [word.format(**values) for word in shlex.split(line)]
                timer.take(line, partial(run, "recalletta", *words, cwd=inputs.cwd), target)
        if timer.wants(name := "search {word}, with no daemon"):
            alone = os.environ | {"RECALLETTA_NO_DAEMON": "1"}
            timer.take(name, partial(run, "recalletta", "search", inputs.word, env=alone), (12, 14))


def measure_forget(timer: Timer, rounds: list[Inputs]) -> None:
    """Forget each round's session. That comes last, since everything else reads them."""
    name = "forget {session}"
    for inputs in rounds if timer.wants(name) else ():
        timer.take(name, partial(run, "recalletta", "forget", inputs.session, "--yes"))
