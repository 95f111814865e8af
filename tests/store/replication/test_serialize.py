"""Rules and the knowledge base are exported, redacted and erased like everything else."""

import json

import pytest

from tests.support.machine import Machine
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(home, machine):
    folder = machine.repository()
    session = Claude(home, folder).turn("plan the launch")
    machine.run("import")
    for command in (
        ["correct", "Always deploy with the axolotl script"],
        ["correct", "--global", "Use pnpm, not npm"],
        ["kb", "add", "axolotl/deploy", "First draft"],
        ["kb", "edit", "axolotl/deploy", "Run axolotl.sh"],
        ["pin", "axolotl/deploy"],
        ["pin", session.id],
    ):
        machine.run(*command, cwd=folder)
    return folder


def known(machine, folder):
    commands = (["list"], ["kb", "list"], ["kb", "history", "axolotl/deploy"], ["pin", "--list"])
    return [machine.json(*command, cwd=folder) for command in commands]


def test_an_export_brings_them_to_another_machine_once(home, machine, shop):
    machine.run("export", "-o", home / "all.jsonl")
    other = Machine(home / "other")
    assert other.json("import", home / "all.jsonl")["knowledge"] == 5
    assert known(other, shop) == known(machine, shop)
    assert other.json("search", "axolotl")[0]["type"] == "kb"
    for importer in (machine, other):
        assert importer.json("import", home / "all.jsonl")["knowledge"] == 0


def test_an_old_export_neither_revives_nor_overwrites(home, machine, shop):
    machine.run("export", "-o", home / "old.jsonl")
    machine.run("kb", "remove", "axolotl/deploy", "--yes", cwd=shop)
    for rule in machine.json("list", cwd=shop):
        machine.run("reject", rule["id"])
    machine.run("import", home / "old.jsonl")
    assert machine.json("kb", "list", cwd=shop) == machine.json("compile", cwd=shop) == []


def test_an_entry_edited_on_both_machines_keeps_both_edits(home, machine, shop):
    other = Machine(home / "other")
    machine.run("export", "-o", home / "first.jsonl")
    other.run("import", home / "first.jsonl")
    machine.run("kb", "edit", "axolotl/deploy", "Edited here", cwd=shop)
    other.run("kb", "edit", "axolotl/deploy", "Edited there, later", cwd=shop)
    machine.run("export", "-o", home / "second.jsonl")
    other.run("import", home / "second.jsonl")
    current = other.json("kb", "show", "axolotl/deploy", cwd=shop)
    assert current["concurrent_versions"] == [3]
    rival = other.json("kb", "show", "axolotl/deploy", "--version=3", cwd=shop)
    assert {current["text"], rival["text"]} == {"Edited here", "Edited there, later"}


def test_an_exported_path_cannot_lead_out_of_a_folder(home, machine, shop):
    text = machine.run("export").stdout.replace('"axolotl/deploy.md"', json.dumps("../../x.md"))
    (home / "bad.jsonl").write_text(text)
    other = Machine(home / "other")
    assert "1 line not understood" in other.run("import", home / "bad.jsonl", code=1).stderr
    assert other.json("kb", "list", cwd=shop) == []


@pytest.mark.parametrize(
    "command", [["forget", "--text", "--yes"], ["config", "set", "redact.patterns", "axolo.l"]]
)
def test_a_string_is_scrubbed_from_them_too(command, machine, shop):
    machine.run("search", "axolotl")
    machine.run(*command, stdin="axolotl")
    assert machine.traces("axolotl") == []
    assert "[REDACTED:" in machine.run("compile", cwd=shop).stdout
