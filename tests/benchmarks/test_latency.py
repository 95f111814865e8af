"""The benchmark of waiting times leaves nothing out unnoticed, and still runs."""

import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import pytest

from recalletta import cli
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.web.api import HANDLERS
from tests.benchmarks.latency import commands, routes, tools
from tests.support.transcripts import Claude


def list_commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from list_commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def test_every_command_tool_and_route_is_timed_or_has_a_reason_not_to_be():
    lines = [f"{line} " for line in chain(commands.TIMED, *commands.NOT_TIMED.values())]
    names = list_commands(cli.load_command(None))
    assert [name for name in names if not any(line.startswith(f"{name} ") for line in lines)] == []
    assert tools.TIMED.keys() == TOOLS.keys()
    assert {*chain(routes.TIMED, *routes.NOT_TIMED.values())} == HANDLERS.keys()


@pytest.mark.slow
@pytest.mark.parametrize("only", ["hook: ", "MCP: "])
def test_times_are_printed_against_their_targets(only, home, machine):
    shop = machine.repository()
    for subject in ("rounding", "shipping"):
        Claude(home, shop).turn(f"Please mend the {subject} of the totals on each invoice")
    command = [sys.executable, "-m", "tests.benchmarks.latency", home, "--rounds=1", "--only", only]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(rf"^{only}.* \d+\.\d ", done.stdout, re.MULTILINE)) >= 9
