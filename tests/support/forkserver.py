"""Runs `recalletta` commands as real processes, forked from one that has done the imports.

Imports are most of a short command's time. A test of start-up itself uses `Machine.command`.
"""

import atexit
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")  # by the interpreter, so too late for a fork
_idle = {}  # servers, by those variables


class _Server:
    def __init__(self, env):
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                cwd="/",
                env=env,
            )
        atexit.register(self.close)

    def close(self):
        self.socket.close()
        self.process.kill()
        self.process.wait()


def run(command, stdin, cwd, env):
    """As `subprocess.run` with captured UTF-8 text."""
    env = {name: os.fspath(value) for name, value in env.items()}
    idle = _idle.setdefault(
        str([v for v in sorted(env.items()) if v[0].startswith(_READ_AT_START)]), []
    )
    try:
        server = idle.pop()
    except IndexError:
        server = _Server(env)
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(4)]
        for file, text in zip(
            files, [json.dumps([command, os.fspath(cwd), env]), stdin], strict=False
        ):
            file.write(text.encode())
            file.seek(0)
        socket.send_fds(server.socket, [b"."], [file.fileno() for file in files])
        code = int(server.socket.recv(16))
        for file in files:
            file.seek(0)
        stdout, stderr = (file.read().decode().replace("\r\n", "\n") for file in files[2:])
    idle.append(server)
    return subprocess.CompletedProcess(command, code, stdout, stderr)


def _serve():
    """Answer requests. Returns only in a command's process, with that command's surroundings."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not (child := os.fork()):
                break
            for descriptor in descriptors:
                os.close(descriptor)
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


if __name__ == "__main__":
    import gc

    import httpx  # noqa: F401

    from recalletta import cli

    cli.build_app()
    gc.freeze()
    _serve()
    cli.main()
