"""A real agent CLI at work against the scripted model, headless or in a terminal."""

import json
import os
import signal
import subprocess
import time

import psutil

from tests.support.machine import eventually

PATIENCE = 120  # for the CLIs, whose speed is not under test


class Run:
    """What both kinds share: the model's side of the conversation."""

    def __init__(self, folder, command, calls, gated):
        folder.mkdir()
        self.folder, self._calls = folder, calls
        self._gate, self._log = folder / "gate", folder / "requests.jsonl"
        if gated:
            self._gate.touch()
        python, runner, *arguments = command
        self._command = [python, runner, "--requests", self._log, "--gate", self._gate, *arguments]

    def requests(self):
        """The bodies of the model requests so far, less side requests such as titles."""
        lines = self._log.read_bytes().split(b"\n")[:-1] if self._log.exists() else []
        return [entry["body"] for entry in map(json.loads, lines) if entry["turn"]]

    def wait_until_asking(self):
        """Return once every tool call is done and the agent has asked for the reply."""

        def is_asking():
            was_running = self.is_running()
            asked = len(self.requests()) > self._calls
            assert asked or was_running, f"the agent ended early:\n{self.output()}"
            return asked

        eventually(is_asking, PATIENCE)

    def release(self):
        """Let the model reply, in a run that began with `gated=True`."""
        self._gate.unlink(missing_ok=True)


class Headless(Run):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        with (self.folder / "output").open("wb") as output:
            self._runner = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def is_running(self):
        return self._runner.poll() is None

    def output(self):
        return (self.folder / "output").read_text(errors="replace")

    def finish(self, code=0):
        """Let the model reply and wait for the exit. Returns the model requests."""
        self.release()
        assert self._runner.wait(PATIENCE) == code, self.output()
        return self.requests()

    def kill(self, number=signal.SIGKILL):
        """Signal the agent's whole process group. Returns its exit status."""
        (agent,) = psutil.Process(self._runner.pid).children()
        os.killpg(agent.pid, number)
        return self._runner.wait(PATIENCE)

    def close(self):
        self._runner.kill()
        self._runner.wait()


class Terminal(Run):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._tmux("new-session", "-d", "-x", "160", "-y", "60", *self._command)

    def is_running(self):
        return self._tmux("has-session", check=False).returncode == 0

    def output(self):
        """What is on the screen."""
        return self._tmux("capture-pane", "-p", "-J", check=False).stdout

    def wait_for(self, text, times=1):
        eventually(lambda: self.output().count(text) >= times or not self.is_running(), PATIENCE)
        assert self.output().count(text) >= times

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def enter(self, text):
        self.press("-l", text)
        self.wait_for(text)
        time.sleep(0.5)  # an Enter right after a burst of keys is taken for part of a paste
        self.press("Enter")

    def quit(self):
        self.enter("/quit")
        eventually(lambda: not self.is_running(), PATIENCE)

    def close(self):
        self._tmux("kill-server", check=False)

    def _tmux(self, *arguments, check=True):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.folder / "tmux", *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=check)
