"""A user's machine with the real CLIs, a repository and a service. See conftest.py."""

import json
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import recalletta
from tests.agents.real.runs import PATIENCE, Headless, Terminal
from tests.agents.real.wheel import PATIENT_HOME
from tests.support.machine import Machine, eventually
from tests.support.service import Service

AGENTS = ("codex", "gemini", "claude")  # that run our hook themselves
PLUGIN_AGENTS = ("opencode", "pi")
CAPTURE_SECONDS = 50  # long, for a busy machine, but too short for the periodic rescan to help

_RUNNER = Path(__file__).with_name("run_agent.py")
_TRANSCRIPTS = {
    "codex": ".codex/sessions/**/*.jsonl",
    "gemini": ".gemini/tmp/**/*.jsonl",
    "claude": ".claude/projects/**/*.jsonl",
    "opencode": ".local/share/opencode/opencode.db*",
    "pi": ".pi/agent/sessions/**/*.jsonl",
}


def dialogue(session):
    """The prompts and replies of a session, as `show --json` or the service gives it."""
    return [m["text"] for m in session["messages"] if m["type"] in ("prompt", "reply")]


class Sandbox(Machine):
    """recalletta keeps its default folders here, because an agent passes no variable to a hook."""

    def __init__(self, home, clis):
        super().__init__(home)
        self.data = self.home / ".local/share/recalletta"
        self.env = {"HOME": str(self.home)}
        assert Path(recalletta.__file__).is_relative_to(sys.prefix), "this is not the wheel"
        self.repo = self.repository()
        self._folder, self._clis = self.home.parent, clis
        self.service = Service(self._folder / "service")
        self._cleanup = ExitStack()
        self._runs = []
        (self.home / PATIENT_HOME).touch()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def keep_deadline(self):
        """The hooks that agents run give up after 1.5 s from now on, as they do for a user."""
        (self.home / PATIENT_HOME).unlink()

    def connect(self):
        """Start the service and log in to it."""
        self._cleanup.enter_context(self.service)
        self._client = self.service.client(self.log_in(self.service))

    def init(self, *flags, **options):
        """Run `init` as someone who has the CLIs on PATH, and return its JSON."""
        path = os.pathsep.join([str(self._clis / "bin"), os.environ["PATH"]])
        return self.json("init", "--yes", *flags, env={"PATH": path}, **options)

    def monitor(self, *agents, **settings):
        """Start the monitor. A setting is named as in `monitor(poll_seconds=0)`."""
        env = {f"RECALLETTA_MONITOR_{name.upper()}": str(value) for name, value in settings.items()}
        self.run("monitor", *(agents or AGENTS), env=env)

    def turn(self, agent, prompt, reply="Done.", **options):
        """Run one headless turn to its end, and return the model requests. Options as `begin`."""
        return self.begin(agent, prompt, reply, **options).finish()

    def begin(
        self,
        agent,
        prompt,
        reply="Done.",
        *,
        tools=False,  # first run the shell command and write NOTES.txt
        shell=None,
        calls=(),  # further tool calls, each {"name": ..., "input": ...}
        hold=0,  # seconds by which the model delays its reply
        gated=False,  # the model does not reply before `release()` or `finish()`
        resume=None,  # the agent's own id of a session
        fork=False,
        cwd=None,
        env=None,
        args=(),  # for the CLI itself
        approvals=False,  # leave the CLI's own tool approvals on
        tui=False,  # needs the `tmux` fixture
        port=0,  # of the model; fix it for several runs on one Codex daemon
    ):
        """Start an agent, and return at once with a `Headless` or a `Terminal`."""
        values = [("bin", self._clis), ("home", self.home), ("cwd", cwd or self.repo)]
        values += [("prompt", prompt), ("reply", reply), ("shell", shell), ("hold", hold)]
        values += [("resume", resume), ("port", port)]
        values += [("call", json.dumps(call)) for call in calls]
        values += [("env", f"{name}={value}") for name, value in (env or {}).items()]
        flags = {
            "--tool-call": tools,
            "--fork": fork,
            "--interactive": tui,
            "--approvals": approvals,
        }
        command = [sys.executable, _RUNNER, agent]
        command += [f"--{name}={value}" for name, value in values if value]
        command += [*(flag for flag, wanted in flags.items() if wanted), "--", *args]
        folder = self._folder / f"run-{len(self._runs)}"
        run = (Terminal if tui else Headless)(folder, command, 2 * tools + len(calls), gated)
        self._runs.append(run)
        self._cleanup.callback(run.close)
        return run

    def wait_until_written(self, agent, text):
        """Return once the agent has put the text in a transcript of its own."""
        pattern = _TRANSCRIPTS[agent]
        eventually(
            lambda: any(text.encode() in p.read_bytes() for p in self.home.glob(pattern)), PATIENCE
        )

    def uploaded(self):
        """The service's sessions with their messages, oldest first."""
        listed = self._get("/v1/sessions")["sessions"]
        return [self._get(f"/v1/sessions/{session['id']}") for session in reversed(listed)]

    def captured(self):
        """The local sessions with their messages, oldest first."""
        return [self.json("show", session["id"]) for session in reversed(self.sessions())]

    def windows(self):
        """(agent, is open) for each window that `status` shows, oldest first."""
        shown = self.json("status")["windows"]
        return [(window["agent"], not window["closed_at"]) for window in reversed(shown)]

    def expect(self, *dialogues, word):
        """Soon, the service has exactly these dialogues, and `start`
        shows the last of them for the word. The local store agrees. Returns the sessions.
        """
        began = time.monotonic()

        def promptly(look, wanted):
            while True:
                asked = time.monotonic() - began
                if (seen := look()) == wanted:
                    return time.monotonic() - began
                assert asked < CAPTURE_SECONDS, f"{seen} is not {wanted} after {asked:.1f} s"
                time.sleep(0.1)

        # Running no command until then shows that the upload needs none.
        on_service = promptly(lambda: list(map(dialogue, self.uploaded())), list(dialogues))
        short_id = self.uploaded()[-1]["id"][:8]
        in_start = promptly(lambda: short_id in self.run("start", word, cwd=self.repo).stdout, True)
        with (self._folder / "delays.log").open("a") as log:
            print(f"on the service after {on_service:.1f} s, in start {in_start:.1f} s", file=log)
        return self._compare(list(dialogues))

    def logs(self):
        """The ends of all logs, for the report of a failure."""
        files = [self.data / "daemon.log", self.data / "hooks.log", self.service.log]
        texts = {path.name: path.read_text(errors="replace") for path in files if path.exists()}
        texts |= {run.folder.name: run.output() for run in self._runs}
        return "\n".join(f"--- {name}\n{text.strip()[-3000:]}" for name, text in texts.items())

    def _compare(self, dialogues):
        """Tool traffic may trail a prompt, so the two sides get time to meet."""
        deadline = time.monotonic() + CAPTURE_SECONDS
        while True:
            is_late = time.monotonic() > deadline
            sessions = self.captured()
            local = [  # positions are this machine's own
                [{k: v for k, v in message.items() if k != "position"} for message in s["messages"]]
                for s in sessions
            ]
            remote = [session["messages"] for session in self.uploaded()]
            if local == remote or is_late:
                break
        assert local == remote
        assert list(map(dialogue, sessions)) == dialogues
        return sessions

    def _get(self, route):
        return self._client.get(route).raise_for_status().json()
