"""One user's life with one installation, from installing it to `init --uninstall`.

The user is not root and has a space in their home. They run `init`, have a turn with a real agent,
reinstall under the running daemon, and have a second turn, which must get context, search by MCP and
be captured by the new code. After the uninstall, no process or entry of ours may be left.
"""

import json
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from recalletta import hook_log
from tests.install_matrix.user import SYSTEM_PATH, User, check
from tests.install_matrix.workshop import MARK

QUESTION = "Which port does the exporter use?"
FACT = "The zebrafish exporter listens on port 7431."
LATER_FACT = "The axolotl importer reads from port 8642."

_QUERY = {"query": "zebrafish"}
SEARCH = {
    "claude": {"name": "mcp__recalletta__search", "input": _QUERY},
    "codex": {
        "name": "exec",
        "input": f"text(await tools.mcp__recalletta__search({json.dumps(_QUERY)}))",
    },
    "gemini": {"name": "mcp_recalletta_search", "input": _QUERY},
    "opencode": {"name": "recalletta_search", "input": _QUERY},
    "pi": {"name": "mcp__recalletta__search", "input": _QUERY},
}
# What the user had before, in forms that no serialiser would give back.
_SETTINGS = {
    "claude": {
        ".claude/settings.json": '{\r\n\t"cleanupPeriodDays" : 90\r\n}',
        ".claude.json": '{"ownNote":  "kept"}\n',
    },
    "codex": {".codex/config.toml": "# mine\nhide_agent_reasoning   = true"},
    "gemini": {".gemini/settings.json": '{ "ui": {"hideTips": true} }\n\n'},
    "opencode": {".config/opencode/opencode.jsonc": '{\n   // mine\n   "snapshot": false,\n}\n'},
    "pi": {".pi/agent/mcp.json": '{"mcpServers": {}}'},
}
# An agent, or run_agent.py for it, writes these in a turn, so they can only lose our entries.
_REWRITTEN = {
    "claude": [".claude.json"],
    "codex": [".codex/config.toml"],
    "gemini": [".gemini/settings.json"],
    "opencode": [".config/opencode/opencode.jsonc"],
}
_PATIENCE = 120


@dataclass(frozen=True)
class Cell:
    python: Path
    source: str
    installer: str
    agent: str


class Life:
    def __init__(self, cell, workshop, clis, folder):
        self.step, self.remark = "home", ""
        self._cell, self._workshop, self._clis = cell, workshop, clis
        self._home, self._repo = folder / "my home", folder / "my home/src/shop"
        self._data = self._home / ".local/share/recalletta"
        self._outside = User(workshop.uid, self._home)

    def live(self):
        """Raises Failure, and `step` says where."""
        self._move_in()
        self.step = "install"
        self._program = self._install()
        path = f"{self._clis / 'bin'}:{SYSTEM_PATH}"
        with self._outside.having(PATH=path).offline() as self._user:
            self.step = "init"
            changed = self._init()
            self.step = "first turn"
            self._turn(QUESTION, FACT)
            self._wait_until_started_with("zebrafish", FACT)
            self.step = "reinstall"
            with self._user.start(self._program.with_name("recalletta-mcp")) as server:
                _ask(server, "initialize", protocolVersion="2025-06-18")
                self._search(server, "zebrafish", FACT)
                old = self._daemon()
                self._install(again=True)
                check(old == self._daemon(), "the daemon did not run through the reinstall")
                self.step = "second turn"
                self._second_turn()
                self._search(server, "axolotl", LATER_FACT)
            self.step = "doctor"
            self._examine()
            self.step = "uninstall"
            self._uninstall(changed)

    def _move_in(self):
        self._repo.mkdir(parents=True)
        for name, text in _all_settings().items():
            (self._home / name).parent.mkdir(parents=True, exist_ok=True)
            (self._home / name).write_bytes(text.encode())
        if self._cell.source == "git":  # as when the tools and the data are on another disk
            (disk := self._home.with_name("big disk")).mkdir()
            (self._home / ".local").symlink_to(disk)
        self._outside.own(self._home.parent)
        self._outside.run("git", "init", "-q", self._repo)

    def _install(self, again=False):
        cell = self._cell
        return self._workshop.install(
            self._outside, cell.installer, cell.source, cell.python, again=again
        )

    def _init(self):
        """Returns the files that it changed."""
        flags = ["--trust"] if self._cell.agent == "codex" else []  # or it runs no hook
        shown = json.loads(self._run("init", "--yes", "--json", *flags))
        changed = {Path(change["path"]) for change in shown["changes"]}
        missed = {self._home / name for name in _all_settings()} - changed
        check(not missed, f"init did not touch {missed}")
        return changed

    def _second_turn(self):
        search = json.dumps(SEARCH[self._cell.agent])
        asked, *_, answered = self._turn("Carry on.", LATER_FACT, f"--call={search}")
        check(answered.count(FACT) > asked.count(FACT), f"MCP found nothing: {answered[-2000:]}")
        self._wait_until_started_with("axolotl", LATER_FACT)
        mark = self._home / MARK
        _wait(
            lambda: mark.exists() and mark.read_text() == str(self._daemon()),
            lambda: "the daemon still runs the first build",
        )
        if QUESTION not in asked and hook_log.MISSED in (self._data / "hooks.log").read_text():
            # On a busy machine, a hook gives up while the daemon is being replaced.
            self.step, self.remark = "third turn", " (a hook missed its deadline, and was retried)"
            asked, *_ = self._turn("Carry on.", "Done.")
        check(QUESTION in asked, "no hook told of the first turn")

    def _examine(self):
        faults = json.loads(self._run("doctor", "--json", codes=(0, 1)))["faults"]
        unapproved = [] if self._cell.agent == "codex" else [("codex", True)]
        check([(f["area"], "--trust" in f["fix"]) for f in faults] == unapproved, faults)

    def _uninstall(self, changed):
        self._run("init", "--uninstall", "--yes")
        before = {self._home / name: text.encode() for name, text in _all_settings().items()}
        rewritten = [self._home / name for name in _REWRITTEN.get(self._cell.agent, [])]
        for path in changed:
            now = path.read_bytes() if path.exists() else None
            if path in rewritten:
                check(not re.search(rb"recalletta-(hook|mcp)|trusted_hash", now), f"{path}: {now}")
                own_key = re.search(rb"\w{5,}", before[path])[0]  # the first long word
                check(own_key in now, f"{path} lost the user's setting: {now}")
            else:
                check(now == before.get(path), f"{path} is not as it was: {now}")
        _wait(lambda: not self._user.processes(), lambda: f"left: {self._user.processes()}")
        log = (self._data / "daemon.log").read_text()
        check(not re.search(r"Error|Warning|Traceback", log), f"the daemon's log:\n{log}")

    def _run(self, *arguments, **options):
        output, errors = self._user.run(self._program, *arguments, cwd=self._repo, **options)
        check(not re.search(r"Warning:|Traceback", errors), errors)
        return output

    def _daemon(self):
        """Its pid, from its own file: a command might start another one."""
        info = self._data / "daemon.info"
        lines = info.read_text().split("\n") if info.exists() else []
        is_running = any("-m recalletta.daemon" in c for c in self._user.processes().values())
        return int(lines[1]) if is_running and lines[1:] else None

    def _turn(self, prompt, reply, *flags):
        """The requests that the model got."""
        log = self._home.with_name(f"{self.step}.jsonl")
        values = {"bin": self._clis, "home": self._home, "cwd": self._repo, "requests": log}
        values |= {"prompt": prompt, "reply": reply}
        options = [f"--{name}={value}" for name, value in values.items()]
        self._user.run(self._cell.python, self._workshop.runner, self._cell.agent, *options, *flags)
        entries = map(json.loads, log.read_text().splitlines())
        return [json.dumps(entry["body"]) for entry in entries if entry["turn"]]

    def _wait_until_started_with(self, word, fact):
        _wait(lambda: fact in self._run("start", word), lambda: self._run("start", word))

    def _search(self, server, word, fact):
        answer = _ask(server, "tools/call", name="search", arguments=_everywhere(word))
        check(fact in answer, f"an open MCP server answered {answer!r}")


def _all_settings():
    return {name: text for files in _SETTINGS.values() for name, text in files.items()}


def _everywhere(word):
    return {"query": word, "project": "all"}


def _ask(server, method, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    print(json.dumps(request), file=server.stdin, flush=True)
    (timer := threading.Timer(_PATIENCE, server.stdin.close)).start()  # at which it exits
    try:
        return server.stdout.readline()
    finally:
        timer.cancel()


def _wait(condition, complaint):
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            check(False, complaint())
        time.sleep(0.5)
