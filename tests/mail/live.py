"""Live sessions: real hooks and waiters, below a process that stands in for the agent."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil

from recalletta import agents
from recalletta.model import stable_id
from tests.support.machine import eventually


class Job:
    def __init__(self, path):
        self._path = path

    def is_done(self):
        return self._path.exists()

    def result(self):
        """The status, stdout and stderr."""
        deadline = time.monotonic() + 120
        while not self.is_done():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return tuple(json.loads(self._path.read_text()))

    def mail(self):
        status, out, text = self.result()
        assert (status, out) == (2, "")
        assert text.startswith("<recalletta>\n") and text.count("</recalletta>") == 1
        return text


class Live:
    def __init__(self, machine, cwd, agent="claude", *arguments, env=None):
        self.machine, self.cwd, self.agent = machine, cwd, agents.get_agent(agent)
        self.own_id = str(uuid.uuid4())
        self.id = stable_id(agent, self.own_id)
        self._folder = machine.home / "stand-ins" / self.own_id
        self._folder.mkdir(parents=True)
        program = shutil.copy(Path(__file__).with_name("stand_in.py"), self._folder / agent)
        self.process = subprocess.Popen(
            [sys.executable, program, *arguments],
            stdin=subprocess.PIPE,
            cwd=cwd,
            env=machine.environment(env),
        )

    def run(self, *command, stdin=""):
        outcome = self._folder / uuid.uuid4().hex
        order = [[*self.machine.command(command[0]), *command[1:]], stdin, str(outcome)]
        os.write(self.process.stdin.fileno(), json.dumps(order).encode() + b"\n")
        return Job(outcome)

    def payload(self, kind, **more):
        event = next(name for name, meant in self.agent.hooks.events.items() if meant == kind)
        common = {"hook_event_name": event, "session_id": self.own_id, "cwd": str(self.cwd)}
        return json.dumps(common | more)

    def fire(self, kind, **more):
        """Run the hook, and return the injected text."""
        job = self.run("recalletta-hook", self.agent.name, stdin=self.payload(kind, **more))
        status, out, errors = job.result()
        assert (status, errors) == (0, "")
        return out and json.loads(out)["hookSpecificOutput"]["additionalContext"]

    def wait(self, **more):
        stdin = self.payload("turn-end", **more)
        return self.run("recalletta-hook", self.agent.name, "--wait", stdin=stdin)

    def sleep(self):
        """Start a waiter, and return once it listens."""
        bell = self.machine.data / "mail/bells" / self.id
        earlier = self.waiters()
        job = self.wait()
        eventually(lambda: bell.exists() and not any(p.is_running() for p in earlier))
        return job

    def waiters(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "--wait" in child.cmdline()]

    def kill(self):
        self.process.kill()
        self.process.communicate()


def left_behind(machine):
    """Every process that works in this machine's home, apart from the test's own."""
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["cmdline", "cwd"])
        if (process.info["cwd"] or "").startswith(str(machine.home)) and process.pid != os.getpid()
    ]
