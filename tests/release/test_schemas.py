"""The surfaces that the programs describe themselves: flags, settings, tools and routes."""

import json
import re
from pathlib import Path

import pytest

import recalletta
import recalletta_service
from recalletta import config
from recalletta_service.http import app, openapi
from tests.mcp.agent import ALONE, Agent
from tests.release import shapes, snapshots
from tests.release.snapshots import note
from tests.release.user import commands

pytestmark = pytest.mark.slow

_SETTING_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", tuple: "array"}


def test_commands_flags_and_settings(hold, machine):
    surface = {title: shapes.of_command(command) for title, command in commands().items()}
    relay = surface["recalletta-mcp"] = {}
    for flag in re.findall(r"--[\w-]+", machine.run("--help", program="recalletta-mcp").stdout):
        note(relay, f"takes {flag}", "string")
    settings, variables = surface["settings"], surface["variables"] = {}, {}
    for name, setting in config.SETTINGS.items():
        choices = [*map(json.dumps, setting.metadata.get("choices", ()))]
        types = choices or [_SETTING_TYPES[type(setting.default)]]
        note(settings, f"takes {name}", *types)
        if not config.is_list(name):
            note(variables, f"takes ${config.env_variable(name)}", *types)
    for package in (recalletta, recalletta_service):
        for module in Path(package.__file__).parent.rglob("*.py"):
            for name in re.findall(r'"(RECALLETTA_[A-Z_]*[A-Z])"', module.read_text("utf-8")):
                note(variables, f"takes ${name}", "string")
    hold("commands", surface)


def test_mcp_tools(hold, machine, service):
    with Agent(machine, env=ALONE) as agent:
        local = agent.greet().ask("tools/list")
    remote = service.client(service.create_key("dev")).post(
        "/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        headers={"Accept": "application/json, text/event-stream"},
    )
    surface = {}
    for server, answer in (("recalletta-mcp", local), ("/mcp", remote.json())):
        for tool in answer["result"]["tools"]:
            part = surface[f"{server} {tool['name']}"] = {}
            shapes.of_schema(part, tool["inputSchema"], "takes ")
    hold("mcp", surface)


def test_routes(hold):
    described, surface = openapi.describe(app.OPERATIONS), {}

    def read(part, name, holder, required=False):
        schema = holder.get("schema") or holder["content"]["application/json"]["schema"]
        shapes.of_schema(part, schema, name, described, required)

    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            part = surface[f"{method.upper()} {path}"] = {}
            for each in operation.get("parameters", ()):
                read(part, f"takes {each['in']} {each['name']}", each, each["required"])
            if body := operation.get("requestBody"):
                read(part, "takes body", body, body["required"])
            for status, answer in operation["responses"].items():
                if "content" in answer:
                    read(part, f"gives {status}", answer)
    errors = surface["errors of any route"] = {}
    for name, answer in described["components"]["responses"].items():
        read(errors, f"gives {name.removeprefix('Error')}", answer)
    hold("http", surface)


def test_no_command_is_left_out_of_the_json_snapshots():
    held = {t for file in snapshots.FOLDER.glob("json-*") for t in snapshots.load(file.stem)}
    printing = {
        t for t, command in commands().items() if "takes --json" in shapes.of_command(command)
    }
    assert printing - held == set(), "run them in test_json.py, then pass --add-surfaces"
