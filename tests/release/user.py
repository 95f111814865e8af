"""Someone who runs commands in this process, which takes a tenth of the time of starting each."""

import json
import os
from contextlib import chdir
from functools import cache
from unittest import mock

import typer
from typer.testing import CliRunner

from recalletta import cli
from recalletta.errors import RecallettaError
from recalletta.hooks import fallback
from recalletta.mail import ipc
from recalletta_service import cli as service_cli
from tests.release import shapes
from tests.support.hooks import payload
from tests.support.machine import Machine

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


@cache
def commands():
    """Those of both programs, by the words that call them."""
    apps = {"recalletta": cli.build_app(), "recalletta-service": service_cli.app}
    groups = (shapes.commands(typer.main.get_group(app), [name]) for name, app in apps.items())
    return {title: command for group in groups for title, command in group}


class User:
    """`seen` gathers the fields of all that their commands have printed."""

    def __init__(self, home, seen=None, env=ALONE):
        self.machine, self.env = Machine(home), env
        self.cwd = self.home = self.machine.home
        self.seen = {} if seen is None else seen

    def run(self, *arguments, stdin="", env=None, codes=(0,), program="recalletta"):
        app = cli.build_app(arguments[0]) if program == "recalletta" else service_cli.app
        variables = self.machine.env | self.env | (env or {})
        with mock.patch.dict(os.environ, variables), chdir(self.cwd):
            done = CliRunner().invoke(app, [*map(str, arguments)], stdin)
        if not isinstance(done.exception, RecallettaError | SystemExit | None):
            raise done.exception
        assert done.exit_code in codes, (arguments, done.output, done.exception)
        return done.stdout

    def __call__(self, *arguments, program="recalletta", **options):
        value = json.loads(self.run(*arguments, "--json", program=program, **options))
        self.saw(value, program, *arguments)
        return value

    def service(self, *arguments):
        return self(*arguments, program="recalletta-service")

    def hook(self, transcript, kind, **more):
        """What `recalletta-hook` does with no daemon, less the deadline that a slow machine misses."""
        request = f"{transcript.agent}\0\0{payload(transcript, kind, **more)}".encode()
        with mock.patch.dict(os.environ, self.machine.env | self.env):
            answer = fallback.answer(request, is_alone=True, is_late=False)
            _, outcome, _, receipt = answer.decode().partition("\n")[0].split("\t")
            assert outcome == "ok", outcome
            if receipt:
                ipc.write_receipt(receipt)

    def saw(self, value, *words, name="gives "):
        titles = (" ".join(map(str, words[:count])) for count in range(len(words), 0, -1))
        title = next(title for title in titles if title in commands())
        shapes.of_value(self.seen.setdefault(title, {}), value, name)
