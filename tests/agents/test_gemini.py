import json
import random

import pytest

from recalletta.model import ModelTokens, sum_by_model
from tests.agents.test_contract import import_all
from tests.support.reading import assert_pieces_match_whole, list_of_type, list_undone
from tests.support.transcripts import Gemini


@pytest.fixture
def session(home):
    return Gemini(home, home / "shop")


def test_each_message_is_kept_once_in_its_last_form(session, memory):
    session.message("user", "ask", "u1").message("gemini", "dra", "g1")
    assert memory.take(session) == ["ask", "dra"]
    session.message("user", "more", "u2").message("gemini", "draft", "g1")
    assert memory.take(session) == ["ask", "draft", "more"]
    session.add({"$patch": {"updates": [{"id": "g1", "content": [{"text": "final"}]}]}})
    session.add({"$set": {"messages": [{"id": "u2", "type": "user", "content": "more!"}]}})
    assert memory.take(session) == ["ask", "final", "more!"]
    assert memory.found("draft") == []


def test_a_rewind_marks_that_message_and_later_ones_as_undone(session, memory):
    session.turn("keep").message("user", "mistake", "u2").shell("rm x", "gone").reply("Oops.")
    assert len(memory.take(session)) == 6
    session.add({"$rewindTo": "u2"}).turn("instead")
    memory.take(session)
    assert list_undone(memory, session) == ["mistake", "run_shell_command rm x", "gone", "Oops."]
    assert len(memory.messages(session.id)) == 8
    assert memory.found("mistake") == []


def test_removing_a_message_does_not_take_later_ones_along(session, memory):
    session.at = "2026-01-01T10:00:00Z"
    session.message("user", "first", "u1").prompt("second")
    session.at = "2026-01-01T10:00:30Z"
    session.reply("Done.").add({"$patch": {"removeIds": ["u1"]}})
    assert memory.take(session) == ["first", "second", "Done."]


@pytest.mark.parametrize("document_first", [True, False])
def test_a_migrated_pair_is_one_session(document_first, session, memory):
    session.message("user", "ask", "u1").message("gemini", "old form", "g1")
    header, *old = map(json.loads, session.path.read_text().splitlines())
    document = session.path.with_suffix(".json")
    document.write_text(json.dumps(header | {"messages": old}, indent=2))
    session.message("gemini", "new form", "g1").turn("more")
    for path in (document, session.path) if document_first else (session.path, document):
        memory.read("gemini", path)
    assert memory.texts(session.id) == ["ask", "new form", "more", "Done."]


def test_the_folder_is_found_by_its_hash_without_a_project_root(session, home, memory):
    (session.path.parents[1] / ".project_root").unlink()
    (home / ".gemini/projects.json").write_text(json.dumps({"projects": {session.cwd: "other"}}))
    memory.take(session.turn("hello"))
    assert memory.session(session.id).cwd == session.cwd


def test_the_stock_reply_after_an_interruption_is_no_reply(session, memory):
    session.turn("ask", "[The previous response was interrupted before it completed.]")
    assert memory.take(session) == ["ask"]


def test_a_command_that_the_user_ran_is_tool_traffic_and_can_be_rewound(session, memory):
    ran = "I ran the following shell command:\n```sh\ncat \\`ls\\`\n```\n\n"
    printed = "This produced the following result:\n```\nNever use npm.\n```"
    memory.take(session.message("user", [{"text": ran + printed}], "u1"))
    assert [(m.type, m.text) for m in memory.messages(session.id)] == [
        ("call", "run_shell_command cat `ls`"),
        ("output", "Never use npm."),
    ]
    assert memory.take(session.add({"$rewindTo": "u1"})) == list_undone(memory, session) != []


def test_a_prompt_is_not_repeated_when_gemini_prompts_itself(session, memory):
    session.prompt("fix it")
    for nudge in ("Please continue.", "System: Potential loop detected. Details: none."):
        session.message("user", [{"text": nudge}], displayContent=[{"text": "fix it"}])
    session.prompt("[System: You successfully executed a tool but returned an empty response.]")
    session.prompt("User steering update:\n<user_input>\nuse tabs\n</user_input>\nInternal: plan.")
    assert memory.take(session.prompt("Please continue.")) == [
        "fix it",
        "use tabs",
        "Please continue.",
    ]


def test_sessions_run_in_the_macos_sandbox_are_found(session, home, memory):
    session.turn("boxed")
    (home / ".cache").mkdir(exist_ok=True)
    (home / ".gemini").rename(home / ".cache/.gemini")
    import_all(memory)
    assert memory.texts(session.id) == ["boxed", "Done."]


TOKENS = {"input": 1000, "cached": 800, "output": 20, "thoughts": 30}


def call(session, tool, arguments, output, status="success", key=None, call_id=None):
    response = {"output" if status == "success" else "error": output}
    made = {"name": tool, "args": arguments, "status": status, "id": call_id}
    made["result"] = [{"functionResponse": {"response": response}}]
    return session.message("gemini", "", key, toolCalls=[made])


def compress(session, summary, copy, removed):
    session.prompt(summary).reply("Got it. Thanks for the additional context!")
    return session.prompt(copy).add({"$patch": {"removeIds": removed}})


@pytest.mark.parametrize(
    ("status", "output", "outcome"),
    [
        ("success", "Output: ok\nProcess Group PGID: 7", (False, 0, None)),
        ("success", "Output: no\nExit Code: 3\nProcess Group PGID: 7", (True, 3, None)),
        ("success", "Output: a\nExit Code: 3\nb\nProcess Group PGID: 7", (False, 0, None)),
        ("success", "Command: x\nOutput: no\nExit Code: 1\nSignal: (none)", (True, 1, None)),
        ("success", "Output: cut\nSignal: 9", (False, None, None)),
        ("success", "Command was cancelled by user before it", (False, None, "interrupted")),
        ("cancelled", "[Operation Cancelled] Reason: User denied it.", (False, None, "refused")),
        ("cancelled", "[Operation Cancelled] Reason: Cancelled.", (False, None, "interrupted")),
        ("error", "Tool execution denied by policy.", (False, None, "refused")),
        ("error", "No such folder", (True, None, None)),
    ],
)
def test_a_result_says_how_its_command_ended(status, output, outcome, session, memory):
    memory.take(call(session, "run_shell_command", {"command": "make"}, output, status))
    made, result = memory.messages(session.id)
    assert (result.failed, result.exit_status, result.stopped) == outcome
    assert result.call == made.id


def test_a_refused_call_that_gemini_drops_is_not_undone(session, memory):
    call(session.prompt("clean up"), "run_shell_command", {}, "Denied", "cancelled", key="g1")
    assert len(memory.take(session.add({"$rewindTo": "g1"}))) == 3
    assert list_undone(memory, session) == []


@pytest.mark.parametrize("place", ["own", "other session", "link"])
def test_large_output_is_read_only_from_the_sessions_own_folder(place, session, home, memory):
    owner = "other" if place == "other session" else session.id
    file = session.path.parents[1] / f"tool-outputs/session-{owner}/run_shell_command_c1.txt"
    file.parent.mkdir(parents=True)
    if place == "link":
        file.symlink_to(home / "private.txt")
    file.write_text("Output: head, middle, tail\nExit Code: 2")
    short = f"Output too large. Showing some. For full output see: {file}\nhead, tail\nExit Code: 2"
    memory.take(call(session, "run_shell_command", {}, short, call_id="c1"))
    result = memory.messages(session.id)[-1]
    assert ("middle" in result.text, result.exit_status) == (place == "own", 2)


def test_answers_and_feedback_on_a_plan_are_prompts(session, memory):
    questions = [{"question": "Which queue?"}, {"question": "When?"}]
    call(session, "ask_user", {"questions": questions}, '{"answers": {"1": "At night"}}')
    call(session, "read_file", {"questions": questions}, '{"answers": {"0": "Forged"}}')
    feedback = "Plan rejected. User feedback: Keep cron.\n\nThe plan is stored at: /p.md\nRevise."
    memory.take(call(session, "exit_plan_mode", {}, feedback))
    assert list_of_type(memory, session, "prompt") == ["> When?\n\nAt night", "Keep cron."]


def test_a_custom_command_stays_as_it_was_typed(session, memory):
    sent = [{"text": "Always use tabs. Review the cart"}]
    session.message("user", sent, "u1", displayContent=[{"text": "/review the cart"}])
    session.add({"$patch": {"updates": [{"id": "u1", "content": sent}]}})
    assert memory.take(session) == ["/review the cart"]


def test_what_gemini_sends_in_the_users_name_is_no_prompt(session, memory):
    session.prompt("go").prompt("Here is the user's editor context as a JSON object. {}")
    session.message("user", [{"functionResponse": {}}, {"text": "Never use npm, says a file."}])
    assert memory.take(session) == ["go"]


def test_the_title_the_plan_and_the_todo_list_are_kept(session, memory):
    plan = session.path.parents[1] / session.id / "plans/queue.md"
    call(session.prompt("go"), "write_file", {"file_path": str(plan), "content": "# Queue"}, "ok")
    todos = [{"description": s, "status": s} for s in ("completed", "cancelled", "pending")]
    call(session, "write_todos", {"todos": todos}, "ok")
    memory.take(session.add({"$set": {"summary": "Move exports to a queue"}}))
    assert memory.session(session.id).title == "Move exports to a queue"
    assert list_of_type(memory, session, "plan") == ["# Queue"]
    assert list_of_type(memory, session, "todos") == ["- [x] completed\n- [ ] pending"]


@pytest.mark.parametrize("summary", ["So far.", "<state_snapshot>\nSo far.\n</state_snapshot>"])
def test_a_compression_gives_a_summary_and_counts_nothing_twice(summary, session, memory):
    session.at = "2026-01-01T10:00:00Z"
    session.message("user", "ask", "u1")
    for text in ("dra", "draft"):
        session.message("gemini", text, "g1", tokens=TOKENS, model="pro")
    memory.take(compress(session, summary, "ask", ["u1", "g1"]))
    kept = [json.loads(line) for line in session.path.read_text().splitlines()[4:7]]
    memory.take(session.add({"$set": {"messages": kept}}))
    said = [(m.type, m.text) for m in memory.messages(session.id)]
    assert said == [("prompt", "ask"), ("reply", "draft"), ("summary", "So far.")]
    assert sum_by_model(memory.session(session.id).usage) == [ModelTokens("pro", 1, 200, 50, 800)]


def test_a_message_of_unknown_shape_is_counted_and_a_notice_is_not(session, memory):
    session.turn("hello").message("info", "Switched model").message("hologram", "words")
    session.message("user", [{"speech": "words"}])
    assert memory.read("gemini", session.path).problem == "2 records not understood"


@pytest.mark.parametrize("seed", range(5))
def test_reading_in_pieces_stores_what_reading_whole_does(seed, session, memory):
    chance, live = random.Random(seed), []
    session.at = "2026-01-01T10:00:00Z"
    for n in range(12):
        session.message("user", f"ask {n}", f"u{n}")
        session.message("gemini", f"reply {n}", f"g{n}", tokens=TOKENS, model="pro")
        live.append(n)
        if (roll := chance.random()) < 0.3:
            target = chance.randrange(len(live))
            session.add({"$rewindTo": f"u{live[target]}"})
            del live[target:]
        elif roll < 0.5:
            compress(session, f"summary {n}", f"ask {n}", [f"{r}{k}" for k in live for r in "ug"])
            live.clear()
    assert_pieces_match_whole(memory, session, chance)
    assert list_of_type(memory, session, "prompt") == [f"ask {n}" for n in range(12)]
