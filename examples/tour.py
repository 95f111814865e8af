#!/usr/bin/env python3
"""A tour of recalletta that needs no agent and no key.

    .venv/bin/python examples/tour.py

It runs in a temporary home, so it reads none of your transcripts and leaves nothing behind.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

PROMPT = "Users of the auth module are logged out after five minutes. Find out why and fix it."
REPLY = "The token's lifetime was in minutes but was read as seconds. auth.py now converts it."
PATIENCE_SECONDS = 60


class Home:
    """A home with one repository, in which commands run with an environment of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.repository = folder / "shop"
        self.repository.mkdir()
        search_path = [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
        self.environment = {
            "HOME": str(folder),
            "PATH": os.pathsep.join(search_path),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",  # not your keychain
        }

    def run(self, *command: str, stdin: str = "") -> str:
        done = subprocess.run(
            command,
            cwd=self.repository,
            env=self.environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode:
            sys.exit(f"`{shlex.join(command)}` failed:\n{done.stdout}{done.stderr}")
        return done.stdout.rstrip()

    def show(self, *command: str, stdin: str = "") -> None:
        print(f"  $ {shlex.join(command)}")
        print(textwrap.indent(self.run(*command, stdin=stdin), "  "), flush=True)


def narrate(text: str) -> None:
    print(f"\n{text}", flush=True)


def wait_for(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.2)
    return found


@contextmanager
def service(home: Home) -> Iterator[str]:
    """Run the service on a free loopback port, and give its address."""
    log = home.folder / "service.log"
    command = ["recalletta-service", "run", "--port", "0"]
    print(f"  $ {shlex.join(command)} &")
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=home.folder, env=home.environment, stdout=output, stderr=output
        )
    try:
        yield wait_for("the service", lambda: re.search(r"(http://\S+:\d+)\s", log.read_text()))[1]
    finally:
        process.terminate()
        process.wait()


@contextmanager
def monitor(home: Home) -> Iterator[None]:
    try:
        home.show("recalletta", "monitor", "claude")
        yield
    finally:
        home.run("recalletta", "monitor", "--stop")


def make_repository(home: Home) -> None:
    (home.repository / "auth.py").write_text("LIFETIME = 300\n")
    home.run("git", "init", "--initial-branch=main")
    home.run("git", "add", ".")
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    home.run("git", *identity, "commit", "-m", "Add the auth module")


def play_session(home: Home) -> None:
    """Edit a file, and write the transcript that Claude Code would."""
    source, fixed = home.repository / "auth.py", "LIFETIME = 300 * 60\n"
    source.write_text(fixed)
    edit = {"file_path": str(source), "content": fixed}
    messages = [
        ("user", PROMPT),
        ("assistant", [{"type": "tool_use", "id": "call-1", "name": "Write", "input": edit}]),
        ("user", [{"type": "tool_result", "tool_use_id": "call-1", "content": "File written."}]),
        ("assistant", [{"type": "text", "text": REPLY}]),
    ]
    session = str(uuid.uuid4())
    transcript = home.folder / f".claude/projects/shop/{session}.jsonl"
    transcript.parent.mkdir(parents=True)
    with transcript.open("w") as file:
        for role, content in messages:
            record = {
                "type": role,
                "uuid": str(uuid.uuid4()),
                "sessionId": session,
                "cwd": str(home.repository),
                "gitBranch": "main",
                "timestamp": datetime.now(UTC).isoformat(),
                "message": {"role": role, "content": content},
            }
            print(json.dumps(record), file=file)
    print(f"  user:  {PROMPT}\n  agent: {REPLY}")


def tour(home: Home) -> None:
    make_repository(home)
    narrate("1. Start a service to upload to, and log in. This step is optional in real use.")
    with service(home) as url:
        key = home.run("recalletta-service", "keys", "create", "dev")
        home.show("recalletta", "login", url, stdin=key)

        narrate("2. Start the monitor.")
        with monitor(home):
            narrate("3. Work with an agent. Here, a script writes Claude Code's transcript.")
            play_session(home)
            search = ["recalletta", "search", "--remote", "token lifetime"]
            wait_for("the upload", lambda: "converts" in home.run(*search, "--json"))

            narrate("4. The monitor has captured it. The next session, in any agent, starts with:")
            home.show("recalletta", "start", "fix the auth module")

            narrate("5. It is on the service too.")
            home.show(*search)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the processes are stopped
    with tempfile.TemporaryDirectory(prefix="recalletta-tour-") as folder:
        print(f"This tour's home is {folder}")
        tour(Home(Path(folder).resolve()))
    narrate("The monitor and the service are stopped, and the temporary home is gone.")


if __name__ == "__main__":
    main()
