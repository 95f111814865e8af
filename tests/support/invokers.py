"""Commands as an agent runs them in its shell, and as a person types them in an editor."""

import os
import pty
import subprocess
import sys

AGENT = {"CLAUDE_CODE_SESSION_ID": "0b0e5c1e-7d1c-4f5e-9a55-3f6f1a2b3c4d"}  # for `Machine.run`


def below(machine, program, *arguments, cwd=None, typed=None, env=None):
    """Run a command as the child of a process called `program`, such as `gemini` or `cursor`.

    With `typed`, its stdin and stderr are a terminal on which that text is typed.
    Returns its exit status and its stdout.
    """
    parent = machine.home / "parents" / program
    parent.parent.mkdir(exist_ok=True)
    parent.write_text("import subprocess, sys\nsys.exit(subprocess.call(sys.argv[1:]))\n")
    command = [sys.executable, parent, *machine.command("recalletta"), *map(str, arguments)]
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, (typed or "").encode())
        streams = subprocess.DEVNULL if typed is None else terminal
        done = subprocess.run(
            command,
            stdin=streams,
            stdout=subprocess.PIPE,
            stderr=streams,
            encoding="utf-8",
            cwd=cwd or machine.home,
            env=machine.environment(env),
            check=False,
        )
    finally:
        os.close(keyboard)
        os.close(terminal)
    return done.returncode, done.stdout
