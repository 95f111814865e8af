import json

import pytest

from tests.agents.test_contract import import_all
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


def test_a_rewind_takes_back_that_message_and_later_ones(session, memory):
    session.turn("keep").message("user", "mistake", "u2").shell("rm x", "gone").reply("Oops.")
    assert len(memory.take(session)) == 6
    session.add({"$rewindTo": "u2"}).turn("instead")
    assert memory.take(session) == ["keep", "Done.", "instead", "Done."]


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
    assert memory.take(session.add({"$rewindTo": "u1"})) == []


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
