import json
import shutil
import subprocess
from contextlib import nullcontext

import pytest

from recalletta.capture import export_file
from recalletta.errors import ImportPaused
from tests.agents.test_contract import INDEX, SAMPLES
from tests.support.machine import Machine
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


@pytest.fixture
def other(tmp_path):
    return Machine(tmp_path / "other")


def without_revisions(export):
    return [
        {k: v for k, v in json.loads(line).items() if k != "revision"}
        for line in export.splitlines()
    ]


def test_an_export_reads_back_whole(home, machine, other):
    for agent in ("claude", "codex", "gemini"):
        shutil.copytree(SAMPLES / agent, home, dirs_exist_ok=True)
    machine.run("import")
    machine.run("project", "set", "dev/shop", "--local-only")
    machine.run("export", "-o", home / "all.jsonl")
    assert other.json("import", home / "all.jsonl")["sessions"] == 27
    assert without_revisions(other.run("export").stdout) == without_revisions(
        machine.run("export").stdout
    )
    assert other.json("import", home / "all.jsonl")["messages"] == 0
    assert other.found("coupon") == machine.found("coupon") != []


@pytest.mark.parametrize("how", ["pause", "exclude", "pattern"])
def test_an_import_under_way_obeys_a_change(how, home, machine, memory, other, monkeypatch):
    session = Claude(home, home / "shop").turn("early", "one").turn("quokka", "two")
    other.run("import", session.path)
    other.run("export", "-o", home / "all.jsonl")
    command = {
        "pause": ["pause"],
        "exclude": ["exclude", session.cwd],
        "pattern": ["config", "set", "redact.patterns", "quokka"],
    }[how]

    def after_a_commit(_):
        if memory.texts(session.id) == ["early"]:
            machine.run(*command)

    monkeypatch.setattr(export_file, "_BATCH_BYTES", 1)
    with pytest.raises(ImportPaused) if how == "pause" else nullcontext():
        export_file.import_export(memory.store, home / "all.jsonl", after_a_commit)
    stored = memory.texts(session.id)
    assert len(stored) == (4 if how == "pattern" else 1)
    assert "quokka" not in stored


def test_an_export_that_fails_leaves_the_earlier_one(home, machine):
    Claude(home, home / "shop").turn("A long story. " * 100_000)
    machine.run("import")
    (earlier := home / "out/all.jsonl").parent.mkdir()
    earlier.write_text("earlier")
    limited = ["sh", "-c", 'ulimit -f 128; exec recalletta export -o "$0"', earlier]
    done = subprocess.run(limited, env=machine.environment(), capture_output=True, text=True)
    assert done.returncode == 1 and f"Could not write {earlier}: File too large" in done.stderr
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]
    assert "Could not write" in machine.run("export", "-o", home / "none/all.jsonl", code=1).stderr
    machine.starts = "as users do"  # for a pipe as stdout
    assert machine.run("export", "-o", "/dev/stdout").stdout == machine.run("export").stdout


def test_an_old_export_does_not_bring_back_what_was_forgotten(home, machine):
    gone, scrubbed = (
        Claude(home, home).turn("the ocelot"),
        Claude(home, home).turn("a pangolin here"),
    )
    machine.run("import")
    machine.run("export", "-o", home / "old.jsonl")
    machine.run("forget", gone.id, "--yes")
    machine.run("forget", "--text", "--yes", stdin="pangolin\n")
    machine.run("import", home / "old.jsonl")
    assert [session["session_id"] for session in machine.sessions()] == [scrubbed.id]
    assert machine.traces("ocelot") == machine.traces("pangolin") == []


def test_a_damaged_export_gives_what_it_can_and_says_so(home, machine, other):
    Claude(home, home).turn("one", "two")
    machine.run("import")
    (home / "cut.jsonl").write_text(machine.run("export").stdout[:-20])
    assert "1 line not understood" in other.run("import", home / "cut.jsonl", code=1).stderr
    assert other.stored() == ["one"]


def test_markdown_fences_tool_output(home, machine):
    Claude(home, home).prompt("show it").shell("cat a.md", "```\ninside\n```").reply("Shown.")
    machine.run("import")
    text = machine.run("export", "last", "--format", "markdown").stdout
    assert text.startswith("# show it\n")
    assert "````\n```\ninside\n```\n````\n\n## Assistant\n\nShown.\n" in text


@pytest.mark.parametrize("name", ["missing.jsonl", "notes.jsonl", "empty"])
def test_a_path_with_nothing_to_import_is_an_error(name, home, machine):
    (home / "notes.jsonl").write_text('{"a": 1}\n')
    (home / "empty").mkdir()
    assert "Nothing was imported" in machine.run("import", home / name, code=1).stderr


def test_a_named_folder_is_searched_for_any_agent(machine):
    assert machine.json("import", SAMPLES)["sessions"] == len(INDEX)
    assert machine.json("import", SAMPLES)["files"] == 0


def test_a_restored_project_keeps_its_folder_and_its_privacy(home, machine, other):
    folder = machine.repository(remote=None)
    old = Claude(home, folder).turn("before")
    machine.run("import")
    machine.run("project", "set", folder, "--local-only")
    machine.run("export", "-o", home / "all.jsonl")
    other.run("import", home / "all.jsonl")
    assert [session["session_id"] for session in other.sessions("-r", folder)] == [old.id]
    other.run("import", Claude(home, folder).turn("after").path)
    assert [(p["sessions"], p["local_only"]) for p in other.json("project", "list")] == [(2, True)]
