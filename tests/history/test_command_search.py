"""`search -t commands` and `scan` give the user the commands that work."""

import pytest

from tests.support.invokers import AGENT
from tests.support.rules import write_files
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(machine, memory):
    repo = machine.repository("shop")
    write_files(repo, {"go.mod": "", "web/index.js": ""})
    session = Claude(machine.home, repo).prompt("Round the tax")
    for command in ("mise run test", "mise run test", "cd web && npm run build"):
        session.shell(command, "finished")
    memory.take(session)
    return repo


@pytest.fixture
def bank(machine, memory):
    repo = machine.repository("bank")
    memory.take(Codex(machine.home, repo).prompt("Add interest").shell("cargo test", "ok"))
    return repo


def find(machine, *arguments, **options):
    return [
        hit["command"] for hit in machine.json("search", "-t", "commands", *arguments, **options)
    ]


def test_the_main_commands_are_listed_with_their_record_and_source(machine, shop):
    text = machine.run("search", "-t", "commands", cwd=shop).stdout
    assert "test      mise run test\n" in text and "passed 2 times in 1 session" in text
    assert "build     cd web && npm run build\n" in text
    test, build = machine.json("search", "-t", "commands", cwd=shop)
    assert (test["type"], test["job"], test["successes"]) == ("command", "test", 2)
    assert build["folder"] == "web" and build["source"] in text
    assert test["position"] == 3 and "mise run test" in machine.run("show", test["source"]).stdout
    both = machine.json("search", "-t", "commands,messages", "mise", cwd=shop)
    assert [hit["type"] for hit in both] == ["command", "session"]


def test_filters_and_privacy_hold_as_for_sessions(machine, shop, bank):
    assert find(machine, "test", cwd=shop) == ["mise run test"]
    assert find(machine, "test", "-r", bank, cwd=shop) == ["cargo test"]
    assert sorted(find(machine, "test")) == ["cargo test", "mise run test"]
    assert find(machine, "--agent", "codex") == ["cargo test"]
    assert find(machine, "--when", "2020") == []
    assert len(find(machine, "-n", "1")) == 1
    machine.run("search", "-t", "commands", "--remote", code=2)

    machine.run("project", "set", bank, "--local-only")
    as_agent = machine.run("search", "-t", "commands", "test", env=AGENT)
    assert "mise" in as_agent.stdout and "cargo" not in as_agent.stdout
    assert len(as_agent.stderr.splitlines()) == 1
    machine.run("project", "set", bank, "--isolated")
    assert find(machine, "test") == ["mise run test"]
    assert find(machine, cwd=bank) == ["cargo test"]


def test_scan_proposes_what_was_used_in_place_of_its_guess(machine, shop):
    scanned = {rule["text"]: rule["status"] for rule in machine.json("scan", shop)}
    assert scanned == {
        "Run the tests with `mise run test`": "candidate",
        "Lint with `go vet ./...`": "candidate",
    }
    machine.run("forget", machine.sessions()[0]["id"], "--yes")
    assert find(machine, cwd=shop) == [] and not machine.traces("mise")


def test_a_used_command_replaces_the_guess_that_an_earlier_scan_made_active(machine, memory, bank):
    write_files(bank, {"go.mod": ""})
    machine.run("scan", bank, "--yes")
    session = Claude(machine.home, bank).prompt("Add fees")
    memory.take(session.shell("just test", "ok").shell("just test", "ok"))
    machine.run("scan", bank, "--yes")
    active = [r["text"] for r in machine.json("list", cwd=bank) if r["status"] == "active"]
    assert sorted(active) == ["Lint with `go vet ./...`", "Run the tests with `just test`"]


def test_scan_proposes_no_command_from_a_folder_that_was_excluded_since(machine, memory, shop):
    write_files(shop, {"vault/Cargo.toml": ""})
    session = Claude(machine.home, shop / "vault").prompt("Check the ledger")
    memory.take(session.shell("cargo test", "ok").shell("cargo test", "ok"))
    machine.run("exclude", shop / "vault")
    printed = machine.run("scan", cwd=shop).stdout
    assert "mise run test" in printed and "cargo" not in printed
