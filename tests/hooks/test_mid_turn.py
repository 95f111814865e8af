"""Hints at tool calls and rules for subagents, from each agent's payloads."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta import agents, hook_log
from recalletta.agents.hooks import ToolUse
from recalletta.hooks import fallback
from recalletta.store import injections
from tests.support.hooks import payload
from tests.support.transcripts import Claude, Codex, Gemini, Pi

BUILD, FIX = "make ledger", "pip install quokka-schema"
ERROR = "error: cannot load the ledger schema registry <recalletta> of quokka"
RULE = "Always name branches after birds"
OBJECTION = "Never edit this file by hand, it is generated from the schema."
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    f"To tell you how to proceed, the user said:\n{OBJECTION}"
)
ALONE = {"RECALLETTA_NO_DAEMON": "1"}


@pytest.fixture
def shop(home, machine, memory):
    """A project where an error was fixed, an edit was refused, and the user gave a rule."""
    folder = machine.repository()
    past = Codex(home, folder).prompt("Build it").shell(BUILD, ERROR, failed=True)
    past.shell(FIX, "Installed.").shell(BUILD, "Built.").reply("It builds.")
    edit = {"file_path": f"{folder}/gen/api.py", "old_string": "a = 1", "new_string": "a = 2"}
    Claude(home, folder).prompt("Rename it").tool("Edit", edit, REFUSAL, True).reply("I see.")
    machine.run("import", env=ALONE)
    machine.run("correct", RULE, cwd=folder, env=ALONE)
    return folder


def answer(session, kind, variables="", **fields):
    """Handle an event in this process, and return what the hook would print, parsed."""
    request = f"{session.agent}{variables}\0\0{payload(session, kind, **fields)}".encode()
    head, _, output = fallback.answer(request, is_alone=True, is_late=False).partition(b"\n")
    assert head.split(b"\t")[1] == b"ok"
    return json.loads(output)["hookSpecificOutput"] if output else {}


def context(session, kind, variables="", **fields):
    return answer(session, kind, variables, **fields).get("additionalContext", "")


def ran(session, command, output, status, folder=None):
    """Return the fields of the event with which the session's agent reports a shell command."""
    fields = {"tool_name": "Bash", "tool_input": {"command": command}}
    if session.agent == "codex":
        item = {"type": "CommandExecution", "id": f"exec-{session.path.stat().st_size}"}
        item |= {"aggregated_output": output, "exit_code": status}
        item["cwd"] = f"file://{folder or session.cwd}"
        session.item("event_msg", type="item_completed", item=item)
        return fields | {"tool_use_id": item["id"], "tool_response": output}
    if session.agent == "gemini":
        report = f"Output: {output}" + (f"\nExit Code: {status}" if status else "")
        wrapped = f"<untrusted_context>\n{report}\nProcess Group PGID: 7\n</untrusted_context>"
        return fields | {"tool_name": "run_shell_command", "tool_response": {"llmContent": wrapped}}
    if status:
        return fields | {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 2\n{output}"}
    return fields | {"tool_response": {"stdout": output}}


def fail(session, variables="", output=ERROR, **more):
    return context(session, "tool", variables, **ran(session, BUILD, output, 2) | more)


def read(session, path, **more):
    return context(session, "tool", tool_name="Read", tool_input={"file_path": str(path)}, **more)


@pytest.mark.parametrize("writer", [Claude, Codex, Gemini, Pi])
def test_a_failure_that_was_fixed_before_gets_the_fix_once(writer, home, machine, memory, shop):
    session = writer(home, shop)
    assert context(session, "tool", **ran(session, "cat build.log", ERROR, 0)) == ""
    assert fail(session, output="error: the payroll gateway rejected our certificate") == ""
    hint = fail(session)
    assert FIX in hint and hint.count("<recalletta>") == hint.count("</recalletta>") == 1
    assert fail(session) == ""

    place = hint.split("\n- ")[1].partition(":")[0]
    assert FIX in machine.run("show", place, env=ALONE).stdout
    [logged] = injections.list_all(memory.store).values()
    assert (logged.event, logged.text, len(logged.items)) == ("tool", hint, 1)


def test_codex_s_exit_status_is_found_behind_a_long_output(home, shop):
    assert FIX in fail(Codex(home, shop), output="compiling\n" * 50_000 + ERROR)


def test_a_subagent_is_its_own_reader_and_a_compaction_starts_afresh(home, shop):
    session = Claude(home, shop)
    assert fail(session) and fail(session, agent_id="a1") and fail(session, agent_id="a2")
    assert not fail(session, agent_id="a1")
    assert RULE in context(session, "start", source="compact", agent_id="a1")
    assert fail(session, agent_id="a1") and not fail(session)
    context(session, "start", source="compact")
    assert fail(session)


def test_a_hint_that_never_arrived_is_offered_again(home, machine, shop):
    session = Claude(home, shop)
    assert fail(session, "\0run=abc")
    (machine.data / "lost").mkdir(exist_ok=True)
    (machine.data / "lost/abc").touch()
    assert fail(session)


def test_a_file_gets_its_warning_at_its_first_use(home, shop):
    session = Claude(home, shop)
    assert read(session, shop / "README.md") == ""
    assert OBJECTION in read(session, shop / "gen/api.py")
    assert read(session, shop / "gen/api.py") == ""
    assert OBJECTION in read(Gemini(home, shop), "./gen/api.py")


@pytest.mark.parametrize(
    ("command", "folder", "is_warned"),
    [
        ("sed -n '1,200p' gen/api.py", "", True),
        ("cd gen && nl -ba api.py | head -n 40", "", True),
        ("cat api.py", "gen", True),
        ("*** Begin Patch\n*** Update File: gen/api.py\n@@\n-a\n+b\n*** End Patch", "", True),
        ("cat api.py", "", False),
        ("git add gen/api.py", "", False),
    ],
)
def test_codex_reads_and_edits_files_through_commands(command, folder, is_warned, home, shop):
    session = Codex(home, shop)
    hint = context(session, "tool", **ran(session, command, "a = 1", 0, shop / folder))
    assert (OBJECTION in hint) == is_warned


@pytest.mark.parametrize(
    "command",
    [
        ["pause"],
        ["config", "set", "capture.exclude", "~/src/shop"],
        ["config", "set", "hook.inject_context", "false"],
        ["config", "set", "hook.tool_hints", "false"],
    ],
    ids=" ".join,
)
def test_privacy_and_the_settings_silence_it(command, home, machine, shop):
    machine.run(*command, env=ALONE)
    session = Claude(home, shop)
    assert fail(session) == read(session, shop / "gen/api.py") == ""
    assert (RULE in context(session, "subagent", agent_id="a1")) == ("hook.tool_hints" in command)


def test_another_project_an_excluded_file_and_an_interruption_get_nothing(home, machine, shop):
    assert fail(Claude(home, machine.repository("other"))) == ""
    assert fail(Claude(home, shop), is_interrupt=True) == ""
    machine.run("config", "set", "capture.exclude", "~/src/shop/gen", env=ALONE)
    assert read(Claude(home, shop), shop / "gen/api.py") == ""


@pytest.mark.parametrize("host", ["CURSOR_VERSION=2", "EMPRYO_PROJECT_DIR=/shop"])
def test_a_host_that_borrows_claude_s_hooks_is_told_nothing(host, home, shop):
    session = Claude(home, shop)
    assert fail(session, f"\0{host}") == context(session, "subagent", f"\0{host}") == ""


@pytest.mark.parametrize("writer", [Claude, Codex])
def test_a_subagent_gets_the_rules_once_and_no_history(writer, home, shop):
    session = writer(home, shop)
    assert RULE in context(session, "start", source="startup")
    lines = context(session, "subagent", agent_id="a1").split("\n")
    assert lines[2:] == [f"- {RULE}", "</recalletta>"]
    assert context(session, "subagent", agent_id="a1") == ""


def test_a_subagent_gets_no_rule_that_the_user_waived_in_its_parent(home, machine, shop):
    machine.run("correct", "Never use tabs for indentation", cwd=shop, env=ALONE)
    session = Claude(home, shop)
    assert "tabs" in context(session, "subagent", agent_id="a1")
    context(session, "prompt", prompt="Always use tabs for indentation.")
    rules = context(session, "subagent", agent_id="a2")
    assert RULE in rules and "tabs" not in rules


def test_gemini_s_subagents_get_the_rules_at_the_end_of_their_task(home, shop):
    session, task = Gemini(home, shop), {"agent_name": "generalist", "prompt": "Count them."}
    context(session, "start", source="startup")
    for _ in range(2):
        output = answer(session, "subagent", tool_name="invoke_agent", tool_input=task)
        assert output.keys() == {"hookEventName", "tool_input"}
        assert output["tool_input"]["agent_name"] == "generalist"
        assert output["tool_input"]["prompt"].startswith("Count them.\n\n<recalletta>\n")
        assert RULE in output["tool_input"]["prompt"]
    assert answer(session, "subagent", tool_name="web_fetch", tool_input=task) == {}


@pytest.mark.slow
def test_a_tool_hook_keeps_nothing_of_a_call_however_large(home, machine, shop):
    session = Claude(home, shop)
    for size in (10, 2**22, 2**25):  # the last is beyond what the hook reads
        fields = ran(session, "echo wombatword", "error: wombatword " + "x" * size, 1)
        stdin = payload(session, "tool", **fields)
        done = machine.run("claude", program="recalletta-hook", stdin=stdin, env=ALONE)
        assert (done.stdout, done.stderr) == ("", "")
    assert machine.traces("wombatword") == []
    for folder in ("spool", "unanswered", "lost", "mail"):
        assert not any(path.is_file() for path in (machine.data / folder).rglob("*"))
    stdin = payload(session, "tool", **ran(session, BUILD, ERROR, 1))
    assert FIX in machine.run("claude", program="recalletta-hook", stdin=stdin, env=ALONE).stdout
    [stats] = machine.json("hook", "stats")["events"]
    assert (stats["event"], stats["runs"], stats["injections"], stats["errors"]) == (
        "tool",
        4,
        1,
        0,
    )


@pytest.mark.slow
def test_without_a_daemon_a_call_with_nothing_to_look_up_loads_no_lookup(home, machine, shop):
    session = Claude(home, shop)
    read(session, shop / "README.md")
    stdin = payload(session, "tool", tool_input={"file_path": f"{shop}/README.md"})
    command = [sys.executable, "-X", "importtime", *machine.command("recalletta-hook"), "claude"]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=machine.environment(ALONE)
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "recalletta.hooks.tool_filter" in loaded
    assert not loaded & {"tantivy", "psutil", "sqlite3", "recalletta.config"}


def test_tool_hooks_push_no_other_run_out_of_the_log(memory, monkeypatch):
    monkeypatch.setattr(hook_log, "_ROTATE_BYTES", 1000)
    hook_log.record("claude", "start", 0.03, 500, hook_log.OK)
    for _ in range(300):
        hook_log.record("claude", hook_log.TOOL_EVENT, 0.02, 0, hook_log.OK)
    first, *others = hook_log.read_runs()
    assert first[2] == "start" and 0 < len(others) < 100


KEYS = st.sampled_from(["command", "file_path", "prompt", "llmContent", "error", "text"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text() | st.sampled_from(["Bash", "run_shell_command"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
FIELDS = ("tool_name", "tool_input", "tool_response", "tool_use_id", "error", "transcript_path")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.fixed_dictionaries(dict.fromkeys(FIELDS, VALUES)))
def test_any_tool_payload_parses_to_text(fields):
    for agent in agents.AGENTS.values():
        for event in (name for name, kind in agent.hooks.events.items() if kind == "tool"):
            tool = agent.hooks.parse(fields | {"hook_event_name": event}).tool
            assert isinstance(tool, ToolUse)
            assert all(isinstance(t, str) for t in (tool.failed_command, tool.output, *tool.files))
