"""Runs a program's `main` in the test's own process, which costs a tenth of starting one."""

import io
import os
import subprocess
import sys
import threading
import time
import warnings
from contextlib import ExitStack, chdir
from unittest import mock

from tests.support import forkserver


def is_usable(env):
    """Return whether a run can borrow the process: it changes the folder and the environment."""
    is_alone = threading.active_count() == 1
    variables = forkserver.startup_variables
    return forkserver.is_usable() and is_alone and variables(env) == variables(os.environ)


def run(main, command, stdin, cwd, env):
    """Do as `subprocess.run` does with captured UTF-8 text."""
    given, stdout, stderr = (
        io.TextIOWrapper(io.BytesIO(data), encoding="utf-8") for data in (stdin.encode(), b"", b"")
    )
    env = {name: os.fspath(value) for name, value in env.items()} | {"GIT_PYTHON_REFRESH": "quiet"}
    with ExitStack() as stack:
        stack.callback(time.tzset)
        stack.enter_context(mock.patch.dict(os.environ, env, clear=True))
        time.tzset()
        stack.enter_context(chdir(cwd))
        stack.callback(os.umask, umask := os.umask(0))
        os.umask(umask)
        stack.enter_context(
            mock.patch.multiple(sys, argv=command, stdin=given, stdout=stdout, stderr=stderr)
        )
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", ResourceWarning)  # a program leaves its files to its exit
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
    return subprocess.CompletedProcess(command, code, _read(stdout), _read(stderr))


def _read(stream):
    stream.flush()
    return stream.buffer.getvalue().decode().replace("\r\n", "\n")
