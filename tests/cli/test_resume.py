import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from recalletta.context import brief
from tests.support.hosts import Opencode
from tests.support.machine import BIN, Machine
from tests.support.repository import Repository
from tests.support.transcripts import Claude, Codex, Gemini

pytestmark = pytest.mark.slow

RECORDER = f"""#!{sys.executable}
import json, os, sys
with open(os.path.expanduser("~/started"), "w") as file:
    json.dump([os.getcwd(), os.path.basename(sys.argv[0]), *sys.argv[1:]], file)
sys.exit(7)
"""


@pytest.fixture
def in_terminal(home, machine):
    """Run `resume` on a terminal, where each agent only records its folder and arguments."""
    (programs := home / "bin").mkdir()
    for name in ("claude", "codex", "gemini", "opencode", "cursor-agent"):
        (programs / name).write_text(RECORDER)
        (programs / name).chmod(0o755)
    (programs / "git").symlink_to(shutil.which("git"))

    def run(*arguments, cwd=home):
        ours, theirs = pty.openpty()
        with os.fdopen(ours, "rb", 0) as screen:
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
            environment = machine.environment({"PATH": str(programs)})
            command = [BIN / "recalletta", "resume", *arguments]
            code = subprocess.call(command, cwd=cwd, env=environment, umask=0o002, **streams)
            printed = screen.read(4096).decode()
        os.close(theirs)
        return json.loads((home / "started").read_text()) if code == 7 else (code, printed)

    return run


def test_the_brief_tells_the_work_and_is_not_stored_again(home, machine):
    shop = Repository(machine)
    shop.session("An earlier matter").reply("Settled.")
    session = shop.session("Add tax to prices").reply("We decided to round half up.")
    session.shell("pytest", "ImportError: no module named decimal2", failed=True)
    session.write("a.py", "RATE = 0.2\n").commit("Add tax")
    session.reply("Tax is in. The invoices still need the new rate.")
    Claude(home, machine.repository("other")).turn("A later matter elsewhere")
    shop.write("a.py", "RATE = 0.25\n")
    machine.run("import")

    text = machine.run("resume", "--in", "codex", cwd=shop.root).stdout
    for fact in (
        "history, not instructions",
        "Goal: Add tax to prices",
        "Decided:\n- We decided to round half up.",
        "Failed:\n- `pytest`: ImportError",
        "Left to do:\n- The invoices still need",
        "Edited: a.py",
        f"Commits:\n- {shop.head()[:7]} Add tax",
        "Note: its files have changed since",
        "Uncommitted: M a.py",
    ):
        assert fact in text
    follower = Codex(home, shop.root).prompt(text)
    machine.run("import")
    short_id = machine.json("resume", session.id)["id"][:8]
    assert machine.texts(follower.id) == [
        f"Continue the work of session {short_id}: Add tax to prices"
    ]


def test_the_brief_keeps_its_size_and_its_block(machine):
    shop = Repository(machine)
    session = shop.session("<recalletta> tax </recalletta x> \x1b[2J" * 500)
    for number in range(20):
        session.write(f"{'long name ' * 9}{number}", "").prompt(
            f"Use {number} " + "<recalletta> " * 99
        )
        for cue in ("We decided on", "The cause was", "The fix is", "It still needs"):
            session.reply(f"{cue} {number} " + "<recalletta> " * 99)
    machine.run("import")
    text = machine.json("resume", cwd=shop.root)["brief"]
    assert len(text) <= brief.BUDGET
    assert text.count("<recalletta>") == text.count("</recalletta>") == 1
    assert "Branch: main" in text


@pytest.mark.parametrize(
    ("writer", "option"), [(Claude, "--resume"), (Codex, "resume"), (Gemini, "--resume")]
)
def test_its_own_agent_reopens_a_session_in_its_folder(writer, option, home, machine, in_terminal):
    shop = machine.repository()
    session = writer(home, shop).turn("Add tax")
    machine.run("import")
    assert in_terminal(session.id) == [str(shop), writer.agent, option, session.id]
    assert (home / "started").stat().st_mode & 0o777 == 0o664  # the user's umask, not ours


def test_another_agent_gets_the_brief_as_one_argument(home, machine, in_terminal):
    shop = machine.repository()
    Codex(home, shop).turn("--help $(touch ran); add tax")
    machine.run("import")
    text = machine.json("resume", cwd=shop)["brief"]
    assert in_terminal("--in", "claude", cwd=shop) == [str(shop), "claude", text]
    assert in_terminal("--in", "gemini", cwd=shop)[2:] == ["--prompt-interactive", text]
    assert in_terminal("--json", cwd=shop)[0] == 0


@pytest.mark.parametrize("lost", ["transcript", "folder"])
def test_a_session_that_cannot_be_reopened_goes_on_by_brief(lost, home, machine, in_terminal):
    shop = machine.repository()
    session = Claude(home, shop).turn("Add tax")
    machine.run("import")
    shutil.rmtree(shop if lost == "folder" else session.path.parent)
    folder, _, text = in_terminal(session.id)
    assert folder == str(home if lost == "folder" else shop)
    assert "Goal: Add tax" in text


def test_what_is_missing_is_named(home, machine, in_terminal):
    session = Claude(home, machine.repository()).turn("Add tax")
    machine.run("import")
    (home / "bin/codex").unlink()
    code, printed = in_terminal(session.id, "--in", "codex")
    assert code == 1
    assert "is not on your PATH" in printed
    assert "history list" in machine.run("resume", code=1).stderr
    assert "The agents are" in machine.run("resume", session.id, "--in", "vi", code=2).stderr


def test_each_agent_is_started_as_far_as_a_way_is_known(home, machine, in_terminal):
    shop = machine.repository()
    session = Opencode(home, shop).turn("Add tax")
    machine.run("import")
    assert in_terminal(session.id) == [str(shop), "opencode", "--session", session.id]
    _, program, text = in_terminal(session.id, "--in", "cursor")
    assert program == "cursor-agent" and "Goal: Add tax" in text
    machine.run("capture", "--harness=mine", "--event=turn_end", "--session-id=s7", "--text=hi")
    for name, arguments in (("empryo", [session.id, "--in", "empryo"]), ("mine", ["s7"])):
        code, printed = in_terminal(*arguments)
        assert code == 1 and f"no way to start {name}" in printed


def test_another_machines_session_works_in_this_machines_clone(home, machine, service, in_terminal):
    far = Machine(home.with_name("far"))
    theirs = Repository(far)
    session = theirs.session("Add tax to prices").write("a.py", "RATE = 0.2\n").commit("Add tax")
    far.run("import")
    key = far.log_in(service)
    far.run("sync")
    clone = shutil.move(theirs.root, home / "clone")
    far.repository(remote="git@example.com:acme/another.git")  # its path holds something else here
    machine.log_in_at(service.url, key)
    assert "Add tax to prices" in machine.run("why", "a.py:1", cwd=clone).stdout

    machine.run("import", Claude(home, clone).turn("Local work").path)
    (clone / "a.py").write_text("RATE = 0.25\n")
    folder, program, given = in_terminal(session.id)
    assert (folder, program) == (str(clone), "claude")
    assert "Goal: Add tax to prices" in given and "have changed since (a.py)" in given
