"""An agent is one folder: no other code names it, and its large parts load on first use."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import recalletta
from recalletta.agents import AGENTS
from recalletta.agents.hooks import Hooks
from recalletta.agents.settings import Settings
from recalletta.agents.transcripts import Transcripts
from recalletta.web import app

SOURCE = Path(recalletta.__file__).parent
# `cursor` is also an ordinary word, so only an import of its folder counts.
NAME = re.compile(rf"(?<![a-z])({'|'.join(AGENTS.keys() - {'cursor'})})(?![a-z])|agents\.cursor")
ALLOWED = {
    # Names that users have been promised: a setting, and a model of a provider.
    "config/schema.py": {"codex_hooks_min_version", "claude-haiku-5-5"},
    # Repeated for speed. Other tests check that they equal the registry's.
    "hook.py": {name for agent in AGENTS.values() for name in agent.hooks.variables},
    "mail/waiter.py": {
        name for agent in AGENTS.values() for name in agent.process.attended_variables
    },
}


def names_in_code(path):
    """Yield the identifiers, imports and one-word strings of a module. Prose may name agents."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        for field in ("id", "attr", "name", "module", "value"):
            word = getattr(node, field, None)
            if isinstance(word, str) and re.fullmatch(r"[\w./~-]+", word):
                yield word


def test_no_python_outside_the_agents_package_names_an_agent():
    found = {
        (file, word)
        for path in SOURCE.rglob("*.py")
        if not (file := path.relative_to(SOURCE).as_posix()).startswith("agents/")
        for word in names_in_code(path)
        if word not in ALLOWED.get(file, ()) and NAME.search(word.lower())
    }
    assert found == set()


def test_the_dashboard_gets_the_agents_colours_from_the_registry():
    quoted = re.compile(rf"""["'`]({"|".join(AGENTS)})["'`]""")
    assert [p.name for p in app.STATIC.rglob("*.js") if quoted.search(p.read_text("utf-8"))] == []
    colours = dict(re.findall(r"--agent-(\w+): var\(--series-(\d)\)", app._render_agent_colours()))
    in_order = ["claude", "codex", "gemini", "opencode", "pi", "cursor"]
    assert sorted(colours, key=colours.get) == in_order


def test_every_folder_is_a_registered_agent():
    assert {path.parent.name for path in SOURCE.glob("agents/*/__init__.py")} == set(AGENTS)


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_has_all_its_parts_in_its_own_folder(name):
    agent = AGENTS[name]
    parts = {Transcripts: agent.transcripts, Hooks: agent.hooks, Settings: agent.settings}
    for base, part in parts.items():
        assert isinstance(part, base) and part.__module__.startswith(f"recalletta.agents.{name}.")


def test_the_registry_loads_no_parser_hooks_or_settings():
    probe = "import sys, recalletta.agents; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    parts = {name.split(".", 2)[2] for name in loaded if name.startswith("recalletta.agents.")}
    assert parts == {*AGENTS, "base", "process"}
