"""The context names MCP tools first, to an agent that has them."""

import json

import pytest

from tests.mcp.agent import ALONE, HELLO
from tests.support.hooks import fire
from tests.support.transcripts import Codex

pytestmark = pytest.mark.slow

SESSIONS = "MCP tool `read_session` or `recalletta show ID`"


def context(machine, folder):
    Codex(machine.home, folder).turn("Add the walrus exporter")
    machine.run("import")
    return fire(machine, Codex(machine.home, folder), "start", env=ALONE, source="startup")


def test_tools_come_first_only_while_the_agent_has_them(user, machine):
    shop = machine.repository()
    user.run("kb", "add", "--global", "walrus.md", "Tusks")
    user.run("install-hooks", "--yes")
    assert "; `recalletta show ID`" in (given := context(machine, shop)) and "MCP" not in given
    user.init()
    assert SESSIONS in (given := context(machine, shop)) and "MCP tool `read_entry` or" in given
    user.uninstall()
    assert "MCP" not in context(machine, shop)


def test_a_server_that_was_registered_by_hand_counts_where_it_was_started(machine):
    shop, blog = machine.repository(), machine.repository("blog")
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    machine.run("--agent", "codex", program="recalletta-mcp", stdin=hello, cwd=shop, env=ALONE)
    assert SESSIONS in context(machine, shop)
    assert "MCP" not in context(machine, blog)
