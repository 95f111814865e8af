import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from recalletta import config
from recalletta.history import why
from recalletta.history.edits import Edit
from recalletta.model import Message
from recalletta.store import sessions
from recalletta.store.sessions import Scope
from tests.support.repository import Repository
from tests.support.transcripts import Codex, Gemini

pytestmark = pytest.mark.slow

TAX = "def tax(price):\n    return round(price * RATE)\n"
FEE = "def fee(price):\n    return max(price, MINIMUM)\n"
ASK_TAX, ASK_FEE = "Add the tax to each price", "Add a fee with a minimum"


@pytest.fixture
def ask(home, memory, shop):
    """Ingest Claude's transcripts and those given, then answer as `why --json` does."""

    def ask(target, *others, cwd=None):
        for path in home.glob(".claude/projects/*/*.jsonl"):
            memory.read("claude", path)
        for transcript in others:
            memory.take(transcript)
        answer = why.explain(memory.store, config.load(), Scope(), str(cwd or shop.root), target)
        return answer.to_json(memory.store)

    return ask


def links(answer):
    return [(s["request"], s["link"], s["evidence"]) for s in answer["sessions"]]


CERTAIN, BY_TEXT = [(ASK_TAX, "certain", "commit")], [(ASK_TAX, "inferred", "text")]


def test_a_line_leads_to_its_own_request_and_the_replies_around_the_edit(shop, ask):
    session = shop.session(ASK_FEE).write("a.py", FEE).reply("The fee is in.")
    session.prompt(ASK_TAX).reply("Shall I round it?").prompt("yes").reply("Rounding, for cents.")
    session.write("a.py", FEE + TAX).reply("Tax is in.").turn("Now something else entirely")
    session.commit("Add prices")
    answer = ask("a.py:4")
    assert answer["commit"]["hash"] == shop.head()
    assert links(answer) == [(f"{ASK_TAX}\nyes", "certain", "commit")]
    said = ["Shall I round it?", "Rounding, for cents.", "Tax is in."]
    assert answer["sessions"][0]["reasoning"] == said
    assert links(ask("a.py:2")) == [(ASK_FEE, "certain", "commit")]


@pytest.mark.parametrize("is_collected", [False, True], ids=["kept", "collected"])
@pytest.mark.parametrize("rewrite", ["reword", "rebase"])
def test_a_link_stays_certain_while_the_patch_is_the_same(rewrite, is_collected, shop, ask):
    shop.write("a.py", "import math\nRATE = 1\n\n\n")
    shop.commit("Begin")
    shop.git("checkout", "-qb", "tax")
    shop.session(ASK_TAX).replace("a.py", "\n\n\n", f"\n\n\n{TAX}").commit("Add tax")
    original = shop.head()
    if rewrite == "reword":
        shop.git("commit", "--amend", "-qm", "Charge VAT")
    else:
        shop.git("checkout", "-q", "main")
        shop.write("a.py", "import math\nRATE = 2\n\n\n")  # within the patch's context
        shop.commit("Raise the rate")
        shop.git("rebase", "-q", "main", "tax")
    if is_collected:
        (shop.root / ".git/ORIG_HEAD").unlink(missing_ok=True)
        shop.collect_garbage()
        assert original not in shop.git("cat-file", "--batch-all-objects", "--batch-check")
    answer = ask("a.py:6")
    assert answer["commit"]["hash"] == shop.head() != original
    assert links(answer) == CERTAIN


def test_an_amend_that_changes_the_patch_leaves_an_inferred_link(shop, ask):
    shop.session(ASK_TAX).write("a.py", TAX).commit("Add tax")
    shop.write("a.py", TAX + FEE)
    shop.git("commit", "-qa", "--amend", "--no-edit")
    assert links(ask("a.py:2")) == [(ASK_TAX, "inferred", "command")]
    assert [s["wrote"] for s in ask("a.py:4")["sessions"]] == [False]


def test_a_quiet_commit_and_a_quoted_report_are_not_certain(shop, ask):
    shop.session(ASK_TAX).write("a.py", TAX).commit("Add tax", "-q")
    shop.session("Read me the old log file").shell("cat log", f"[main {shop.head()[:7]}] Add tax")
    assert links(ask("a.py:2")) == [(ASK_TAX, "inferred", "command")]


def test_the_writer_comes_before_the_session_that_only_committed(shop, ask):
    shop.session(ASK_TAX).write("a.py", TAX)
    shop.session("Commit all that is here").commit("Add tax")
    assert links(ask("a.py:2")) == [*BY_TEXT, ("Commit all that is here", "certain", "commit")]


def test_sessions_that_share_a_commit_each_keep_their_lines(shop, ask):
    shop.session(ASK_TAX).write("a.py", TAX)
    shop.session(ASK_FEE).write("a.py", f"{TAX}\n{FEE}")
    shop.session("Try to add the same fee").replace("a.py", "absent", FEE)  # refused
    shop.commit("Add prices")
    shop.session("Write it all once again").write("a.py", f"{TAX}\n{FEE}")
    shares = {s["request"]: s["lines"] for s in ask("a.py")["sessions"]}
    assert shares == {ASK_TAX: [1, 2, 3], ASK_FEE: [4, 5]}


def test_a_line_that_no_edit_holds_is_linked_weakly_or_not_at_all(shop, ask):
    shop.session(ASK_TAX).write("a.py", TAX)
    shop.write("a.py", TAX + "RATE = compute_rate()\n")
    shop.commit("Add tax")
    shop.write("a.py", TAX + "RATE = compute_rate()\n" + FEE)
    shop.commit("Add a fee by hand")
    assert links(ask("a.py:3")) == [(ASK_TAX, "inferred", "time")]
    assert links(ask("a.py:5")) == links(ask("README.md:1")) == []


@pytest.mark.parametrize("name", ["prix d'été.py", '-q "x":1.py'])
def test_a_line_is_followed_through_a_rename_and_a_formatter(name, shop, ask):
    shop.session(ASK_TAX).write(name, TAX + FEE).commit("Add tax")
    shop.git("mv", "--", name, "b.py")
    shop.commit("Rename")
    shop.write("b.py", (TAX + FEE).replace("    ", "\t").replace("\n", "\r\n"))
    shop.commit("Format")
    assert links(ask("b.py:2")) == CERTAIN
    shop.git("mv", "--", "b.py", name)
    shop.commit("Rename back")
    assert links(ask(f"{name}:2")) == CERTAIN


@pytest.mark.parametrize("name", ["README.md", "untracked.py"])
def test_an_uncommitted_line_has_its_session(name, shop, ask):
    shop.session(ASK_TAX).write(name, TAX)
    answer = ask(f"{name}:2")
    assert (answer["commit"], links(answer)) == (None, BY_TEXT)


def test_a_file_outside_any_repository_has_its_session(home, shop, ask):
    (notes := home / "notes" / "deep").mkdir(parents=True)
    shop.session(ASK_TAX, notes.parent).write("deep/a.py", TAX)
    shop.session(ASK_FEE).write("../../notes/b.py", FEE)
    assert links(ask("a.py:2", cwd=notes)) == BY_TEXT
    assert links(ask("../b.py:2", cwd=notes)) == [(ASK_FEE, "inferred", "text")]


def test_work_in_a_worktree_is_found_after_its_merge(home, shop, ask, memory):
    shop.git("worktree", "add", "-qb", "tax", home / "tree")
    memory.take(shop.session(ASK_TAX, home / "tree").write("a.py", TAX).commit("Add tax"))
    assert links(ask("a.py:2", cwd=home / "tree")) == CERTAIN
    shop.git("merge", "-q", "tax")
    shop.git("worktree", "remove", home / "tree")
    assert links(ask("a.py:2")) == CERTAIN


def test_an_edit_by_a_subagent_shows_the_users_request_and_the_task(shop, ask, memory):
    parent = shop.session("Look around the shop first").prompt(ASK_TAX)
    child = shop.session("Write tax() in a.py, rounded").write("a.py", TAX)
    memory.take(parent.prompt("Commit this work now, please").commit("Add tax"))
    memory.take(child)
    above, below = memory.session(parent.id), memory.session(child.id)
    sessions.save(memory.store, replace(below, parent=above.id, relation="subagent"))
    answer = ask("a.py:2")
    assert links(answer) == CERTAIN
    assert (answer["sessions"][0]["id"], answer["sessions"][0]["task"]) == (above.id, below.title)


@pytest.mark.parametrize(
    ("writer", "command"),
    [
        (Codex, f"cat > a.py <<'EOF'\n{TAX}EOF"),
        (Gemini, "cd . && echo '    return round(price * RATE)' >> ./a.py"),
        (Codex, "sed -i 's/int(price/round(price/' a.py"),
        (Codex, "apply_patch <<EOF\n*** Begin Patch\n*** Update File: a.py\n@@\n def tax(price):\n"
                "-    return int(price * RATE)\n+    return round(price * RATE)\n*** End Patch\nEOF"),
    ],
)  # fmt: skip
def test_an_edit_through_the_shell_is_found(writer, command, home, shop, ask):
    editor = writer(home, shop.root, shop.tick()).prompt(ASK_TAX).shell(command, "ok")
    reader = shop.session("Find where we round prices")
    reader.shell("grep 'return round(price * RATE)' a.py 2>&1 > found.txt", "ok")
    shop.write("a.py", TAX)
    shop.commit("Add tax")
    assert links(ask("a.py:2", editor)) == BY_TEXT


def test_an_edit_of_part_of_a_line_takes_that_line_alone(shop, ask):
    shop.session(ASK_FEE).write("a.py", TAX.replace("round(price", "int(price"))
    shop.session(ASK_TAX).replace("a.py", "int(price", "round(price")
    shop.commit("Add tax")
    assert {s["request"]: s["lines"] for s in ask("a.py")["sessions"]} == {
        ASK_FEE: [1],
        ASK_TAX: [2],
    }


@given(
    st.lists(
        st.sampled_from(["@@", "+", "-", " ", "\n", "content: ", "old_string: ", "s/", "a.py"])
    ),
    st.booleans(),
)
def test_no_call_is_taken_to_add_a_line_that_it_does_not_hold(parts, edits):
    fields = {"at": 0, "ordinal": 0, "revision": (0, 0, 0), "edits": edits}
    edit = Edit(Message(id="", session="", type="call", text="".join(parts), **fields))
    assert not edit.adds("returnround(price*RATE)")
    assert not edit.adds("")


def test_the_command_says_what_is_inferred_and_touches_nothing(machine, shop):
    session = shop.session(f"{ASK_TAX}\x1b[2J").reply("Rounding, for cents.").write("a.py", TAX)
    commit = shop.commit("Add tax")
    shop.write(".gitattributes", "*.py diff=trap\n")
    for setting in ("diff.trap.textconv", "diff.trap.command", "diff.external"):
        shop.git("config", setting, f"touch {shop.root}/ran")
    shop.git("config", "color.ui", "always")
    os.utime(shop.root / "a.py", (1e9, 1e9))
    machine.run("import")
    before = {path: path.stat().st_mtime_ns for path in shop.root.rglob("*")}

    text = machine.run("why", "a.py:2", cwd=shop.root).stdout
    shown = machine.json("show", session.id)
    machine.run("start", cwd=shop.root)
    for fact in (shown["id"][:8], commit[:7], "inferred", f"Asked: {ASK_TAX}\n", "for cents"):
        assert fact in text
    link = {"hash": commit, "subject": "Add tax", "link": "inferred", "evidence": "text"}
    assert shown["commits"] == [link]
    assert {path: path.stat().st_mtime_ns for path in shop.root.rglob("*")} == before


def test_show_lists_a_rewritten_commit_under_its_present_hash(machine, shop):
    session = shop.session(ASK_TAX).write("a.py", TAX).commit("Add tax")
    shop.git("commit", "--amend", "-qm", "Charge VAT")
    machine.run("import")
    assert f"{shop.head()[:7]} Charge VAT\n" in machine.run("show", session.id).stdout


def test_an_isolated_project_and_a_forgotten_session_stay_unseen(machine, shop):
    session = shop.session(ASK_TAX).write("a.py", TAX).commit("Add tax")
    other = Repository(machine, "other")
    other.write("a.py", TAX)
    machine.run("import")
    machine.sql("UPDATE projects SET isolated = 1")
    assert links(machine.json("why", "a.py:2", cwd=shop.root)) == CERTAIN
    for target in ("a.py:2", shop.root / "a.py:2"):
        assert links(machine.json("why", target, cwd=other.root)) == []
    machine.run("forget", session.id, "--yes")
    assert "No stored session" in machine.run("why", "a.py:2", cwd=shop.root).stdout


@pytest.mark.parametrize(
    ("target", "words"),
    [("no.py:1", "no file"), (".", "no file"), ("README.md:2", "has 1 line"), ("README.md:0", "no line 0"),
     ("big", "limit")],
)  # fmt: skip
def test_a_bad_target_gets_a_clear_error(target, words, shop, ask):
    shop.write("big", "\n" * (why.MAX_BYTES + 1))
    with pytest.raises(why.RecallettaError, match=words):
        ask(target)


def test_without_git_a_line_is_not_called_uncommitted(home, machine, shop):
    done = machine.run("why", "README.md:1", cwd=shop.root, env={"PATH": str(home)}, code=1)
    assert "git blame failed" in done.stderr


def test_a_session_that_only_rewords_a_commit_does_not_take_its_lines(shop, ask):
    shop.session(ASK_TAX).write("a.py", TAX).commit("Add tax")
    shop.session("Reword the last commit").commit("Charge VAT", "--amend")
    assert links(ask("a.py:2")) == CERTAIN
    shop.write("b.py", FEE)
    shop.commit("Add a fee by hand")
    shop.session("Reword the last commit").commit("Charge a fee", "--amend")
    assert links(ask("b.py:2")) == []


def test_a_persons_line_is_not_certainly_due_to_the_request_for_another_edit(shop, ask):
    shop.write("a.py", "RATE = compute_rate()\n")
    session = shop.session(ASK_TAX).replace("a.py", "()\n", f"()\n{TAX}")
    session.prompt("Commit all that is here").commit("Add tax")
    committed = ("Commit all that is here", "certain", "commit")
    assert links(ask("a.py:1")) == [committed, (ASK_TAX, "inferred", "time")]


@pytest.mark.parametrize("name", ["a:1", "-a.py", ":(top)a", "a*.py"])
def test_a_name_that_looks_like_syntax_is_a_name(name, shop, ask):
    shop.session(ASK_TAX).write(name, TAX).commit("Add tax")
    assert links(ask(f"{name}:2")) == links(ask(f"{name}:2:7:")) == CERTAIN


def test_a_key_in_a_commits_subject_is_not_passed_on(machine, shop):
    key = "ghp_" + "a1B2" * 9
    shop.session(ASK_TAX).write("a.py", TAX)
    shop.commit(f"Use {key} for the rates")
    machine.run("import")
    for command in (["why", "a.py:2"], ["start"], ["resume"]):
        text = machine.run(*command, cwd=shop.root).stdout
        assert "for the rates" in text
        assert key not in text
