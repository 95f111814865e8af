"""Antigravity against its documented contract."""

import json

import pytest

from recalletta import agents, times
from tests.support.hosts import Antigravity, hook
from tests.support.machine import eventually
from tests.support.reading import list_of_type
from tests.support.transcripts import Codex

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def invoke(machine, session, number, env=None):
    payload = session.payload(invocationNum=number)
    return hook(machine, "antigravity", payload, "--event", "PreInvocation", env=env)


@pytest.mark.slow
def test_the_first_invocation_is_the_start_and_later_turns_are_prompts(home, machine):
    shop = machine.repository()
    Codex(home, shop).turn("The staging database is called quokka-blue")
    machine.run("import")
    machine.run("daemon", "start")
    session = Antigravity(home, shop).prompt("hello")
    (step,) = invoke(machine, session, 0)["injectSteps"]
    assert "quokka-blue" in step["ephemeralMessage"]
    machine.run("correct", "Never push to main", cwd=shop)
    assert invoke(machine, session, 1) == {}

    session.reply("hi").prompt("Push to main")
    (step,) = invoke(machine, session, 0)["injectSteps"]
    assert "Never push" in step["ephemeralMessage"] and "quokka" not in step["ephemeralMessage"]

    stop = session.reply("No.").payload(fullyIdle=True)
    assert hook(machine, "antigravity", stop, "--event", "Stop") == {}
    eventually(lambda: machine.stored()[2:] == ["hello", "hi", "Push to main", "No."])
    assert machine.json("show", session.id)["project"] == "acme/shop"


def test_a_later_invocation_opens_neither_store_nor_spool(home, machine):
    assert invoke(machine, Antigravity(home, home).prompt("hello"), 3, ALONE) == {}
    assert not [name for name in ("store.db", "spool") if (machine.data / name).exists()]


def test_garbled_input_still_gets_an_object(machine):
    arguments = "antigravity", "--event", "Stop"
    assert machine.run(*arguments, program="recalletta-hook", stdin="{", env=ALONE).stdout == "{}"


def test_the_prompt_is_taken_from_the_transcript_only_while_it_is_unanswered(home):
    session, agent = Antigravity(home, home).prompt("Add a test"), agents.get_agent("antigravity")
    payload = session.payload(hook_event_name="PreInvocation", invocationNum=0)
    assert agent.hooks.parse(payload).prompt == "Add a test"
    session.reply("Added.")
    assert agent.hooks.parse(payload).prompt == ""


def add_step(session, index, kind, source="MODEL", **fields):
    head = {"step_index": index, "source": source, "type": kind, "created_at": session.now()}
    return session.add(head | fields)


def call(session, index, *calls):
    made = [{"name": name, "args": arguments} for name, arguments in calls]
    return add_step(session, index, "PLANNER_RESPONSE", tool_calls=made)


def write_history(home, *entries):
    lines = (json.dumps(entry) + "\n" for entry in entries)
    (home / ".gemini/antigravity-cli/history.jsonl").write_text("".join(lines))


@pytest.mark.parametrize("is_shortened", [True, False])
def test_arguments_are_decoded_only_where_they_were_encoded_twice(is_shortened, home, memory):
    session = Antigravity(home, home)
    arguments = {"TargetFile": "/src/a.md", "CodeContent": '"one"', "Description": "two\nlines"}
    if is_shortened:
        session.path = session.path.with_name("transcript.jsonl")
        arguments = {name: json.dumps(value) for name, value in arguments.items()}
        arguments["Description"] = arguments["Description"][:-1]  # cut short
    memory.take(call(session, 0, ("write_to_file", arguments)))
    (made,) = memory.messages(session.id)
    assert made.files == ["/src/a.md"]
    assert made.text.endswith('CodeContent: "one"\nDescription: two\nlines')


def test_history_places_a_session_by_its_id_or_its_first_prompt(home, memory):
    by_id, by_prompt, unlisted = (
        Antigravity(home, home, f"2026-01-0{day}T10:00:00Z").turn("Add a test") for day in (1, 2, 3)
    )
    first = {"display": "Add a test", "timestamp": times.from_iso(by_prompt.at) + 300}
    write_history(
        home,
        {"display": "More", "workspace": str(home / "shop"), "conversationId": by_id.id},
        first | {"workspace": str(home / "blog")},
    )
    for session, folder in ((by_id, home / "shop"), (by_prompt, home / "blog"), (unlisted, "")):
        memory.take(session)
        assert memory.session(session.id).cwd == str(folder)


def test_a_session_that_history_also_places_in_an_excluded_folder_is_not_stored(home, machine):
    machine.run("exclude", home / "secret")
    session = Antigravity(home, home).turn("hello")
    folders = (str(home / name) for name in ("open", "secret"))
    write_history(home, *({"workspace": each, "conversationId": session.id} for each in folders))
    machine.run("import")
    assert machine.stored() == []


def test_the_editors_sessions_are_found(home, machine):
    Antigravity(home, home).turn("hello")
    (home / ".gemini/antigravity-cli").rename(home / ".gemini/antigravity")
    machine.run("import")
    assert machine.stored() == ["hello", "Done."]


def test_results_keep_their_own_calls_and_say_how_they_ended(home, memory):
    session = call(
        Antigravity(home, home), 1, *(("run_command", {"CommandLine": c}) for c in "abcd")
    )
    add_step(session, 2, "EPHEMERAL_MESSAGE", "SYSTEM", content="A reminder")
    add_step(
        session, 4, "RUN_COMMAND", content="Created At: x\n\nThe command failed with exit code: 7"
    )
    add_step(session, 3, "RUN_COMMAND", content="The command completed successfully.")
    add_step(session, 5, "ERROR_MESSAGE", "SYSTEM", content="User denied permission.")
    memory.take(add_step(session, 6, "RUN_COMMAND", content="half", status="CANCELED"))
    found = memory.messages(session.id)
    commands = {m.id: m.text[-1] for m in found[:4]}
    assert {commands[m.call]: (m.failed, m.exit_status, m.stopped) for m in found[4:]} == {
        "a": (False, 0, None),
        "b": (True, 7, None),
        "c": (False, None, "refused"),
        "d": (False, None, "interrupted"),
    }


def test_answers_are_prompts_with_their_questions(home, memory):
    questions = [{"question": "Which queue?"}, {"question": "When?"}]
    memory.take(
        session := call(Antigravity(home, home), 1, ("ask_question", {"questions": questions}))
    )
    memory.take(add_step(session, 2, "GENERIC", content="A1: User Skipped\nA2: At night"))
    assert list_of_type(memory, session, "prompt") == ["> When?\n\nAt night"]


def test_the_objective_the_plan_and_real_checkpoints_are_kept(home, memory):
    session = Antigravity(home, home).prompt("go<ADDITIONAL_METADATA>a time</ADDITIONAL_METADATA>")
    plan = {"TargetFile": str(session.path.parents[2] / "implementation_plan.md")}
    call(session, 1, ("write_to_file", plan | {"CodeContent": "# Queue"}))
    for number, objective in enumerate(["Plan the queue", "Build the queue"]):
        text = f"{{{{ CHECKPOINT {number} }}}}\nCut.\n# USER Objective:\n{objective}"
        add_step(session, 2 + number, "CHECKPOINT", "SYSTEM", content=text)
    add_step(session, 4, "DICTATION", "USER_EXPLICIT", content="words")
    assert memory.read("antigravity", session.path).problem == "1 record not understood"
    assert memory.session(session.id).title == "Build the queue"
    assert [list_of_type(memory, session, kind) for kind in ("prompt", "plan", "summary")] == [
        ["go"],
        ["# Queue"],
        ["# USER Objective:\nBuild the queue"],
    ]
