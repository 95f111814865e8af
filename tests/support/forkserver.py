"""Starts our programs as real processes, forked from a server that has done their imports.

Imports are most of a short run's time. A test of start-up itself uses `Machine.command`.
"""

import atexit
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress

_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")  # by the interpreter, so too late for a fork
_idle = {}  # servers, by program and those variables


def is_usable():
    """Return whether to fork. Benchmarks and the long runs start programs as users do."""
    is_test = "PYTEST_CURRENT_TEST" in os.environ and "pytest" in sys.modules
    return sys.platform == "linux" and is_test


def startup_variables(env):
    """Return the variables that only a new interpreter would obey."""
    return tuple(item for item in sorted(env.items()) if item[0].startswith(_READ_AT_START))


class _Server:
    def __init__(self, program, env):
        self.socket, server_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with server_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, program],
                stdin=server_end,
                stdout=subprocess.DEVNULL,
                cwd="/",
                env=env,
            )
        atexit.register(self.close)

    def close(self):
        self.socket.close()
        self.process.kill()
        self.process.wait()


class Process:
    """A forked program, with the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, command, cwd, env, *, stdin, stdout, stderr):
        env = {name: os.fspath(value) for name, value in env.items()}
        program = os.path.basename(command[0])
        self._pool = _idle.setdefault((program, startup_variables(env)), [])
        try:
            self._server = self._pool.pop()
        except IndexError:
            self._server = _Server(program, env)
        with tempfile.TemporaryFile(buffering=0) as request:
            request.write(json.dumps([command, os.fspath(cwd), env]).encode())
            request.seek(0)
            files = [file.fileno() for file in (request, stdin, stdout, stderr)]
            socket.send_fds(self._server.socket, [b"."], files)
        self.pid = int(self._server.socket.recv(16))
        self.returncode = None

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._server.socket], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            self.returncode = int(self._server.socket.recv(16))
            self._pool.append(self._server)
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def terminate(self):
        self._send(signal.SIGTERM)

    def kill(self):
        self._send(signal.SIGKILL)

    def _send(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def run(command, stdin, cwd, env):
    """Do as `subprocess.run` does with captured UTF-8 text."""
    with ExitStack() as stack:
        given, *printed = (
            stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(3)
        )
        given.write(stdin.encode())
        given.seek(0)
        code = Process(command, cwd, env, stdin=given, stdout=printed[0], stderr=printed[1]).wait()
        for file in printed:
            file.seek(0)
        stdout, stderr = (file.read().decode().replace("\r\n", "\n") for file in printed)
    return subprocess.CompletedProcess(command, code, stdout, stderr)


def _serve():
    """Answer requests. Return only in a forked process, with its command's surroundings."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not (child := os.fork()):
                break
            for descriptor in descriptors:
                os.close(descriptor)
            requests.send(b"%d" % child)
            requests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        else:
            sys.exit()
    with open(descriptors[0]) as request:
        sys.argv, cwd, env = json.load(request)
    for number, descriptor in enumerate(descriptors[1:]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env, GIT_PYTHON_REFRESH="quiet")
    time.tzset()


def _load(program):
    """Import the program and the modules that it would load later. Return its `main`."""
    if program == "recalletta":
        cli = importlib.import_module("recalletta.cli")
        importlib.import_module("httpx")
        cli.build_app()
    else:
        cli = importlib.import_module("recalletta_service.cli")
        importlib.import_module("recalletta_service.http.server")
    return cli.main


if __name__ == "__main__":
    import gc

    gc.disable()
    main = _load(sys.argv[1])
    gc.freeze()
    gc.enable()
    _serve()
    main()
