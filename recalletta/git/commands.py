"""Runs the git program: read-only, offline, limited in time, and never a repository's own code."""

import os
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from recalletta.git import layout
from recalletta.text import one_line

if TYPE_CHECKING:
    from recalletta.git.checkout import Checkout

TIMEOUT_SECONDS = 2.0
# core.fsmonitor names a program, which a repository must not be able to make us run.
_PROGRAM = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]
# A partial clone would fetch what it lacks. Unlike an option, this outranks every setting.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
_REDIRECTING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY")
_MAY_FILTER = re.compile(rb"\[\s*(?:filter|include)", re.IGNORECASE)
_FILTER_KEY = re.compile(r"filter\..*\.(?:clean|smudge|process)", re.DOTALL)


def run_or_raise(folder: str, command: Sequence[str], seconds: float = TIMEOUT_SECONDS) -> bytes:
    """Run one git command in exactly this repository, and return its output.

    Unlike `run`, raise `UnreadableRepository` with git's reason if it fails. Filters are not turned
    off, so the command must read no working file.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    environment |= _OFFLINE | {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder), "LC_ALL": "C"}
    try:
        result = subprocess.run(
            [*_PROGRAM, "-C", folder, *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=seconds,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise layout.UnreadableRepository("git did not answer in time") from None
    except OSError as error:
        raise layout.UnreadableRepository(
            f"the git program cannot be run: {error.strerror}"
        ) from None
    if result.returncode:
        reason = result.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
        raise layout.UnreadableRepository(one_line(reason, 200) or "git failed")
    return result.stdout


def run(
    checkout: "Checkout", commands: Sequence[Sequence[str]], seconds: float
) -> list[str | None]:
    """Run git commands in parallel and return their outputs; None for one that fails or times out.

    They share a limit of `seconds`, and run offline with the repository's own filters off. All are
    None if the checkout is unreadable, or its filters cannot be turned off.
    """
    deadline = time.monotonic() + seconds
    if checkout.problem or (options := _filter_off_options(checkout, deadline)) is None:
        return [None] * len(commands)
    return _run_in_parallel(checkout, [[*options, *command] for command in commands], deadline)


def _filter_off_options(checkout: "Checkout", deadline: float) -> list[str] | None:
    """Return the options that turn off a repository's own filters, or None if that cannot be done.

    Reading a changed file would run those programs. The user's global filters stay on: without that
    of Git LFS, its files would look changed.
    """
    options = []
    for file in (checkout.common_dir / "config", checkout.git_dir / "config.worktree"):
        try:
            if not _MAY_FILTER.search(file.read_bytes()):
                continue
        except FileNotFoundError:
            continue
        except OSError:
            return None
        listing = ["config", "--file", str(file), "--includes", "--list", "--name-only", "-z"]
        if (keys := _run_in_parallel(checkout, [listing], deadline)[0]) is None:
            return None
        for key in filter(_FILTER_KEY.fullmatch, keys.split("\0")):
            if "=" in key or "\ufffd" in key:  # no option can name it
                return None
            options += ["-c", f"{key}=", "-c", f"{key.rpartition('.')[0]}.required=false"]
    return options


def _run_in_parallel(
    checkout: "Checkout", commands: Sequence[Sequence[str]], deadline: float
) -> list[str | None]:
    """Run git commands at once in the checkout, offline, and wait for each output or None on
    failure.

    One that runs past `deadline` (monotonic time) is killed. Filters are not turned off here.
    """
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # else GitPython cannot load without git
    import git

    with ExitStack() as stack:
        try:
            handles = [
                git.Git(checkout.root).execute([*_PROGRAM, *command], as_process=True, env=_OFFLINE)
                for command in commands
            ]
        except (git.GitError, OSError):
            return [None] * len(commands)
        return [_wait_for_output(stack.enter_context(h.proc), deadline) for h in handles if h.proc]


def _wait_for_output(process: "subprocess.Popen[bytes]", deadline: float) -> str | None:
    """Return a process's output, or None if it fails. Kill it if it runs past the deadline."""
    try:
        output, _ = process.communicate(timeout=max(deadline - time.monotonic(), 0.001))
    except subprocess.TimeoutExpired:
        process.kill()
        return None
    return output.decode(errors="replace") if process.returncode == 0 else None
