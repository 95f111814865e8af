"""Commands in the test's own process, on the store of the `memory` fixture."""

import json

from typer.testing import CliRunner

from recalletta import cli
from recalletta.errors import RecallettaError


def run(*arguments, stdin=None):
    result = CliRunner().invoke(
        cli.build_app(arguments[0]), [*map(str, arguments)], stdin, catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result


def data(*arguments, stdin=None):
    return json.loads(run(*arguments, "--json", stdin=stdin).stdout)


def refused(*arguments, stdin=None):
    """What the user is told."""
    try:
        run(*arguments, stdin=stdin)
    except RecallettaError as error:
        return error.explain()
    raise AssertionError(f"{arguments} was not refused")
