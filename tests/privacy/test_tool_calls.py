"""Tool calls of an allowed session that must still not be stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta import own_output, shell
from recalletta.text import wrap_in_block
from tests.support.commands import refused, run
from tests.support.hosts import Antigravity, Opencode
from tests.support.invokers import AGENT
from tests.support.transcripts import Claude, Codex, Gemini, Pi

OURS = [
    "recalletta search ledger",
    "cd ../blog && recalletta show 1a2b3c4d | head -40",
    "git status; NO_COLOR=1 timeout 20 ~/.local/bin/recalletta why app.py:3 2>&1",
    'echo "past: $(recalletta search ledger --json)"',
    "bash -lc 'recalletta history list'",
    "uv run --with x recalletta start",
    "uvx recalletta@latest list",
    "python3 -m recalletta search ledger",
    "for id in a b; do recalletta show $id; done",
    "echo a b | xargs -n 1 -I {} recalletta show {}",
    "ls\nrecalletta kb show db.md",
    "sh <<'EOF'\nrecalletta search ledger\nEOF",
    "python - <<EOF\nimport subprocess\nsubprocess.run(['recalletta', 'search', 'x'])\nEOF",
    'const r = await tools.exec_command({cmd: "recalletta search ledger"}); text(r)',
]
NOT_OURS = [
    "grep -rn recalletta docs",
    'grep -n "recalletta search" README.md',
    "cd recalletta && ls",
    "cat recalletta/cli.py",
    'git commit -m "Try it; recalletta search works"',
    "pip install recalletta",
    "uv run pytest tests/recalletta",
    "command -v recalletta",
    "ls # recalletta search",
    "cat > notes.md <<'EOF'\nrecalletta search ledger\nEOF",
]


@pytest.mark.parametrize("command", OURS + NOT_OURS)
def test_a_command_line_counts_only_if_it_starts_our_program(command):
    assert own_output.runs_recalletta(command) == (command in OURS)


@given(st.lists(st.sampled_from([*"'\"`$()<>|&;#\\\n -", "EOF", "sh", "recalletta"])).map("".join))
def test_any_line_can_be_read_and_ours_is_found_before_it(line):
    assert all(command.argv for command in shell.parse_commands(line))
    assert own_output.runs_recalletta(f"recalletta search x; {line}")


@pytest.mark.parametrize("writer", [Claude, Codex, Gemini, Pi])
def test_the_output_of_our_commands_is_not_stored(home, memory, writer):
    session = writer(home, home / "shop").prompt("What did we do?")
    session.shell(OURS[1], "quokka").shell(NOT_OURS[0], "wombat")
    texts = memory.take(session)
    assert "quokka" not in texts and "wombat" in texts
    assert any(OURS[1] in text for text in texts)


def test_results_are_paired_in_agents_that_give_them_no_id(home, memory):
    agy = Antigravity(home, home / "shop").prompt("Look")
    calls = [{"name": "run_command", "args": {"CommandLine": line}} for line in ("ls", OURS[0])]
    agy.add({"source": "MODEL", "type": "PLANNER_RESPONSE", "tool_calls": calls})
    agy.step("MODEL", "RUN_COMMAND", "wombat").step("MODEL", "RUN_COMMAND", "quokka")
    typed = Claude(home, home / "shop")
    for line, output in (("ls", "wombat"), (OURS[0], "quokka")):
        typed.prompt(f"<bash-input>{line}</bash-input>")
        typed.prompt(f"<bash-stdout>{output}</bash-stdout>")
    opencode = Opencode(home, home / "shop").turn("Look")
    for line, output in (("ls", "wombat"), (OURS[0], "quokka")):
        state = {"status": "completed", "input": {"command": line}, "output": output}
        opencode.part(type="tool", tool="bash", state=state)
    for session in (agy, typed, opencode):
        assert [text for text in memory.take(session) if text in ("wombat", "quokka")] == ["wombat"]


def test_a_result_that_is_read_after_its_call_is_still_known(home, memory):
    session = Claude(home, home / "shop").prompt("Look")
    lines = {"a": OURS[0], "b": "ls"}
    uses = [
        {"type": "tool_use", "id": k, "name": "Bash", "input": {"command": v}}
        for k, v in lines.items()
    ]
    memory.take(session.add(session.record("assistant", uses)))
    for call, text in (("b", "wombat"), ("a", "quokka")):
        result = {"type": "tool_result", "tool_use_id": call, "content": text}
        session.add(session.record("user", [result]))
    assert memory.take(session)[-1] == "wombat"


def test_our_output_is_not_stored_when_it_is_fetched_later(home, memory):
    session = Claude(home, home / "shop").prompt("Look")
    session.shell("recalletta show last > /tmp/past.txt", "")
    session.tool("Read", {"file_path": "/tmp/past.txt"}, "quokka")
    session.shell("recalletta export", "Output too large. Full output saved to: /tmp/r/b1.txt\n")
    session.shell("head -50 /tmp/r/b1.txt", "quokka")
    session.shell(OURS[0], "Command running in background with ID: bx41")
    session.tool("TaskOutput", {"task_id": "bx41"}, "quokka")
    session.tool("TaskOutput", {"task_id": "other"}, "wombat")
    texts = memory.take(session)
    assert "quokka" not in texts and texts[-1] == "wombat"


def test_a_script_that_runs_our_command_gives_itself_away(machine, memory):
    memory.take(Claude(machine.home, machine.home).turn("Feed the quokka"))
    printed = machine.run("search", "feed", env=AGENT)
    assert "quokka" in printed.stdout
    session = Claude(machine.home, machine.home).prompt("Look")
    session.shell("./recall.sh", printed.stdout + printed.stderr)
    assert memory.take(session) == ["Look", "Bash ./recall.sh"]


@pytest.mark.parametrize(
    "output",
    [
        "wombat\n" + wrap_in_block("one\nquokka\ntwo")[:-20],
        wrap_in_block("one\nquokka\ntwo")[15:] + "\nwombat",
        "wombat " + json.dumps({"context": wrap_in_block("quokka")}).replace("<", "\\u003c"),
        "     1\twombat\n     2\t<recalletta>\n     3\tquokka",
    ],
)
def test_our_block_is_not_stored_when_it_was_cut_or_escaped(home, memory, output):
    text = memory.take(Claude(home, home).prompt("Look").shell("cat hook.log", output))[-1]
    assert "wombat" in text and "quokka" not in text


@pytest.fixture
def shop(machine, memory):
    """An allowed repository beside ~/clients, with a link into that and an excluded folder."""
    shop, clients = machine.repository(), machine.home / "clients"
    (clients / "big co").mkdir(parents=True)
    (shop / "payroll").mkdir()
    (shop / "linked").symlink_to(clients)
    (shop / "plan.md").symlink_to(clients / "plan.md")
    run("exclude", clients)
    run("exclude", shop / "payroll")
    return shop


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "{home}/clients/plan.md"}),
        ("Read", {"file_path": "{shop}/plan.md"}),
        ("Write", {"file_path": "{shop}/linked/new.md", "content": "quokka"}),
        ("Edit", {"file_path": "payroll/rates.py", "old_string": "quokka", "new_string": "b"}),
        ("Grep", {"pattern": "quokka", "path": "../../clients"}),
        ("Glob", {"pattern": "~/clients/**/*.md"}),
        ("mcp__files__read_many", {"paths": ["{shop}/a.py", "{home}/clients/plan.md"]}),
        ("apply_patch", {"command": "*** Begin Patch\n*** Add File: linked/a\n+quokka"}),
        ("mcp__files__open", {"uri": "file://{home}/cli%65nts/plan.md"}),
        ("Bash", {"command": "cat ~/{src,clients}/a.txt"}),
        ("Bash", {"command": "ls -l ../../*/big*"}),
        ("Bash", {"command": 'for d in a b; do ls "$HOME/$d/big co"; done'}),
        ("Bash", {"command": "cat plan.md"}),
        ("Bash", {"command": 'ls; cat "$HOME/clients/big co/a.txt" | wc'}),
        ("Bash", {"command": "cd ../.. && cat clients/*.md"}),
        ("Bash", {"command": "echo quokka >>linked/log"}),
        ("Bash", {"command": "git show HEAD:payroll/rates.py"}),
        ("Bash", {"command": "python -c \"print(open('{home}/clients/a').read())\""}),
        ("Bash", {"command": "cat plan", "workdir": "{home}/clients"}),
    ],
)
def test_a_call_into_an_excluded_folder_is_not_stored(machine, memory, shop, tool, arguments):
    text = json.dumps(arguments).replace("{home}", str(machine.home)).replace("{shop}", str(shop))
    session = Claude(machine.home, shop).prompt("Look").tool(tool, json.loads(text), "quokka")
    session.shell("cat README.md ~/clients-list.txt", "wombat")
    assert memory.take(session) == ["Look", "Bash cat README.md ~/clients-list.txt", "wombat"]
    assert machine.traces("quokka") == []


@pytest.mark.parametrize(
    "output",
    ["app.py:1:x\npayroll/rates.py:3:quokka", "diff --git a/payroll/r b/payroll/r\n+quokka"],
)
def test_a_result_that_reaches_into_an_excluded_folder_is_not_stored(home, memory, shop, output):
    assert memory.take(Claude(home, shop).prompt("Look").shell("make scan", output)) == [
        "Look",
        "Bash make scan",
    ]


def test_a_call_made_during_an_exclusion_is_not_picked_up_afterwards(home, memory, shop):
    session = Claude(home, shop).prompt("Look").shell("cat linked/a", "quokka")
    run("exclude", "--remove", home / "clients")
    texts = memory.take(session.shell("cat linked/b", "wombat"))
    assert texts == ["Look", "Bash cat linked/b", "wombat"]


def test_with_a_list_of_the_only_folders_everyday_commands_are_still_stored(home, memory, shop):
    run("config", "set", "capture.only", shop)
    session = Claude(home, shop).prompt("Look").shell("cat ~/notes.md", "quokka")
    line = "/usr/bin/env curl localhost/api/users /api/v1 2>/dev/null >/tmp/out.log"
    assert memory.take(session.shell(line, "wombat")) == ["Look", f"Bash {line}", "wombat"]


def test_a_subagent_of_a_local_only_session_is_local_only_wherever_it_works(machine, memory):
    shop, vault = machine.repository("shop"), machine.repository("vault")
    run("project", "set", vault, "--local-only")
    memory.take(parent := Codex(machine.home, vault).turn("Plan it"))
    child = Codex(machine.home, shop)
    child.path.write_text("")
    child.item("session_meta", id=child.id, cwd=child.cwd, parent_thread_id=parent.id)
    memory.take(child.turn("Do the quokka part"))
    assert memory.session(child.id).project == memory.session(parent.id).project


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ({"command": "grep -r rate ~"}, "{home}/clients/big co/a.txt:quokka"),
        ({"command": "rg rate"}, "payroll/old rates.csv:3:quokka"),
        ({"command": "find ../.."}, "../../clients/big co/quokka.txt"),
        ({"command": "cd ../.. && grep -r rate ."}, "./clients/a.txt:quokka"),
        ({"command": "rg rate", "workdir": "{home}"}, "clients/a.txt:quokka"),
        ({"command": "rg rate"}, "".join(f"a/{n}:x\n" for n in range(30_000)) + "payroll/a:quokka"),
    ],
    ids=["absolute", "relative", "listing", "cd", "workdir", "long"],
)
def test_a_search_that_reaches_an_excluded_file_is_not_stored(
    home, memory, shop, arguments, output
):
    arguments, output = json.loads(json.dumps([arguments, output]).replace("{home}", str(home)))
    session = Claude(home, shop).prompt("Look").tool("Bash", arguments, output)
    texts = memory.take(session.shell("cd .. && rg rate", "shop/old rates.csv:wombat"))
    assert "quokka" not in "".join(texts) and "wombat" in texts[-1]


def test_a_long_line_of_slashes_does_not_hold_up_capture(home, memory, shop):
    """If its time grew with the square of its length, this would take hours."""
    session = Claude(home, shop).prompt("Look").shell("cat logo.txt", "ab/" * 500_000 + " wombat")
    assert memory.take(session)[-1].endswith("wombat")


@pytest.mark.parametrize(
    "output",
    [
        "HEAD:payroll/rates.py:3:quokka",
        "\x1b[35m\x1b[Kpayroll/rates.py\x1b[m\x1b[K:quokka",
        '{"type":"match","data":{"path":{"text":"payroll/r.py"},"lines":{"text":"quokka"}}}',
    ],
)
def test_so_is_one_from_git_grep_in_colour_or_in_json(home, memory, shop, output):
    assert len(memory.take(Claude(home, shop).prompt("Look").shell("make scan", output))) == 2


def test_a_session_takes_its_subagents_along_into_a_private_project(machine, memory):
    shop, vault = machine.repository("shop"), machine.repository("vault")
    run("project", "set", vault, "--isolated")
    memory.take(parent := Codex(machine.home, shop).turn("Plan it"))
    child = Codex(machine.home, shop)
    child.path.write_text("")
    child.item("session_meta", id=child.id, cwd=child.cwd, parent_thread_id=parent.id)
    memory.take(child.turn("Study the billing problem"))
    memory.take(parent.item("turn_context", cwd=str(vault)).turn("Now the quokka"))
    assert memory.session(child.id).project == memory.session(parent.id).project
    assert "quokka" not in machine.run("start", "billing problem", cwd=shop, env=AGENT).stdout


def test_a_shell_variable_alone_names_no_excluded_folder(home, memory, shop):
    line = 'work=$(mktemp -d); cd "$work"; rm -rf "$work"'
    session = Claude(home, shop.parent).prompt("Look").shell(line, "wombat")
    assert memory.take(session)[-1] == "wombat"


def test_our_block_is_not_stored_in_an_entry(memory):
    mention = "We strip <recalletta> and </recalletta>."
    run("kb", "add", "notes.md", stdin=f"{wrap_in_block('quokka')}\n{mention}")
    assert run("kb", "show", "notes.md").stdout == f"{mention}\n"
    assert "own output" in refused("kb", "add", "copy.md", stdin=wrap_in_block("quokka"))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat $PWD/../../clients/a.md", "quokka"),
        ('cat "$(git rev-parse --show-toplevel)/../../clients/a.md"', "quokka"),
        ("D=~; cat $D/clients/a.md", "quokka"),
        ("gcc -I../../clients/big a.c", "quokka"),
        ("du -a ~", "4\t{home}/clients/quokka.md"),
        ("git status -s", " M payroll/quokka.py"),
        ("git -C ~ grep --no-index x", "clients/a.md:quokka"),
        ("make", 'File "{home}/clients/a.py", line 1\n  quokka'),
    ],
)
def test_an_excluded_path_counts_wherever_it_stands(home, memory, shop, command, output):
    for name in ("clients/a.md", "clients/big", "src/shop/lib/clients/a.md"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    session = Claude(home, shop).prompt("Look").shell(command, output.format(home=home))
    texts = memory.take(session.shell("cat lib/clients/a.md", "wombat in lib/clients/a.md"))
    assert "quokka" not in "".join(texts) and "wombat" in texts[-1]
