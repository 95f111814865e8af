"""The real `recalletta-service` program, on a free loopback port."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

import httpx

from recalletta_service import cli
from tests.support import forkserver, in_process

_PATIENCE = 60


class Service:
    """Entering it starts it, unless it runs; leaving it stops it and closes its clients.

    `url` is known from the first `start()` on. What the program prints goes to the file `log`.
    """

    def __init__(
        self, folder: Path, program: Path | str | None = None, database: Path | str | None = None
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.program = str(program or Path(sys.executable).with_name("recalletta-service"))
        self._is_ours = program is None
        self.database = database or folder / "service.db"  # a SQLite file, or a PostgreSQL URL
        self.log = folder / "service.log"
        self._port = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._clients: list[httpx.Client] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        for client in self._clients:
            client.close()
        self.stop()

    @property
    def url(self) -> str:
        assert self._port, "the service has no port before its first start()"
        return f"http://127.0.0.1:{self._port}"

    @property
    def pid(self) -> int:
        assert self._process, "the service is not running"
        return self._process.pid

    def start(self) -> Self:
        """Return once /health answers. After a stop, it listens on the same port again."""
        if self._process:
            return self
        command = [self.program, "run", "--host", "127.0.0.1", "--port", str(self._port)]
        with self.log.open("ab") as log:
            offset = log.tell()
            self._process = self._launch([*command, "--database", str(self.database)], log)
        try:
            self._port = self._announced_port(self._process, offset)
            with self._connect({}) as client:
                client.get("/health").raise_for_status()
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            try:
                self._process.wait(_PATIENCE)
            finally:
                self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def create_key(self, name: str) -> str:
        command = [self.program, "keys", "create", name, "--database", str(self.database)]
        if self._is_ours and in_process.is_usable(os.environ):
            done = in_process.run(cli.main, command, "", ".", os.environ)
        else:
            done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def client(self, key: str) -> httpx.Client:
        self._clients.append(self._connect({"Authorization": f"Bearer {key}"}))
        return self._clients[-1]

    def _launch(self, command, log):
        with open(os.devnull) as nothing:
            streams = {"stdin": nothing, "stdout": log, "stderr": log}
            if self._is_ours and forkserver.is_usable():
                return forkserver.Process(command, os.getcwd(), os.environ, **streams)
            return subprocess.Popen(command, **streams)

    def _connect(self, headers: dict[str, str]) -> httpx.Client:
        # Plain HTTP needs no certificates, and loading them is slow.
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=_PATIENCE, trust_env=False, verify=False
        )

    def _announced_port(self, process: subprocess.Popen[bytes], offset: int) -> int:
        deadline = time.monotonic() + _PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            if found := re.search(rb"Listening on \S+:(\d+)\s", self.log.read_bytes()[offset:]):
                return int(found[1])
            time.sleep(0.02)
        raise AssertionError(f"the service did not start:\n{self.log.read_text(errors='replace')}")
