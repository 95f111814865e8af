"""A choice reaches text and sessions that do not come through the usual capture."""

import pytest

from recalletta.store import projects
from tests.support.hooks import fire
from tests.support.hosts import Antigravity, hook
from tests.support.machine import git
from tests.support.transcripts import Claude, Codex, Gemini

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def test_own_patterns_apply_to_commit_subjects(home, machine):
    shop = machine.repository()
    line = "RATE = read_the_rate_from_the_table()\n"
    session = Claude(home, shop).prompt("Read the rate").edit("a.py", line).reply("Done.")
    (shop / "a.py").write_text(line)
    git(shop, "add", "a.py")
    git(shop, "commit", "-qm", "Bill the client ZEBRA-77")
    machine.run("config", "set", "redact.patterns", r"ZEBRA-\d+")
    machine.run("import")
    commands = [("start",), ("why", "a.py:1"), ("resume",), ("show", session.id)]
    shown = [machine.run(*command, cwd=shop).stdout for command in commands]
    shown.append(fire(machine, Claude(home, shop), "start", ALONE))
    assert all("Bill the client" in text for text in shown[:3])
    assert not any("ZEBRA" in text for text in shown)


@pytest.mark.parametrize("is_marked_first", [True, False])
def test_a_session_of_an_unknown_folder_is_as_private_as_any_project(
    is_marked_first, home, machine, memory
):
    diary, shop = machine.repository("diary"), machine.repository()
    session = Antigravity(home, shop).prompt("the okapi").reply("Yes.")
    steps = [("project", "set", diary, "--local-only"), ("import",)]
    for step in steps if is_marked_first else reversed(steps):
        machine.run(*step)

    def project():
        return projects.get(memory.store, memory.session(session.id).project)

    assert (project().name, project().local_only) == ("unknown", True)
    stop = session.prompt("And now?").reply("No.").payload(fullyIdle=True)
    hook(machine, "antigravity", stop, "--event", "Stop", env=ALONE)
    assert (project().name, project().local_only) == ("acme/shop", False)


def test_setting_up_one_project_captures_no_other(home, machine):
    shop, diary = machine.repository(), machine.repository("diary")
    git(shop, "worktree", "add", "-q", home / "tree")
    for agent in (Claude, Codex, Gemini):
        agent(home, shop).prompt(f"{agent.__name__} in the shop")
        agent(home, diary).prompt("the okapi")
    Claude(home, home / "tree").prompt("in the tree")
    shown = machine.run("init", "--yes", "--scope", "project", cwd=shop).stdout
    assert "watching" not in shown
    expected = {"Claude in the shop", "Codex in the shop", "Gemini in the shop", "in the tree"}
    assert set(machine.stored()) == expected
