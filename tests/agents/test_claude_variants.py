"""Queued prompts, refusals, plans and rewinds of Claude Code, in their less usual forms."""

import pytest

from tests.agents.test_claude_history import PLAN, REFUSAL, SAID, Chained


class ReadAtEachRecord(Chained):
    def raw(self, data):
        self.memory.take(super().raw(data))
        return self


@pytest.fixture(params=[Chained, ReadAtEachRecord])
def session(request, home, memory):
    transcript = request.param(home, home / "shop")
    transcript.memory = memory
    return transcript


def texts(session, *types, undone=False):
    session.memory.take(session)
    found = session.memory.messages(session.id)
    return [m.text for m in found if m.type in types and m.undone == undone]


def command(name, arguments=""):
    return (
        f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>\n"
        f"<command-args>{arguments}</command-args>"
    )


@pytest.mark.parametrize("ending", ["dequeue", "popAll", "attachment"])
def test_a_prompt_that_a_remove_left_in_the_queue_is_not_taken_for_absorbed(ending, session):
    session.prompt("fix it").queue("enqueue", "gently").queue("enqueue", "then push")
    session.queue("remove").reply("Fixed.")
    if ending == "dequeue":
        session.queue("dequeue").turn("then push")
    elif ending == "attachment":
        session.queue("remove").attach("then push")
    else:
        session.queue("popAll", "then push")
    last = [] if ending == "popAll" else ["then push"]
    assert texts(session, "prompt") == ["fix it", "gently", *last]


def test_the_same_words_queued_twice_are_two_prompts(session):
    session.prompt("fix it").queue("enqueue", "stop").queue("enqueue", "stop")
    session.queue("remove").queue("remove").attach("stop").attach("stop").reply("Stopped.")
    assert texts(session, "prompt") == ["fix it", "stop", "stop"]


def test_words_that_were_absorbed_can_be_typed_again(session):
    session.prompt("fix it").queue("enqueue", "go on").queue("remove").reply("Half done.")
    assert texts(session.turn("go on"), "prompt") == ["fix it", "go on", "go on"]


def test_words_that_were_attached_can_be_typed_again(session):
    session.prompt("fix it").queue("enqueue", "go on").queue("remove").attach("go on")
    session.reply("Half done.").turn("go on")
    assert texts(session, "prompt") == ["fix it", "go on", "go on"]


def test_another_prompt_does_not_displace_a_queued_one(session):
    session.prompt("fix it").queue("enqueue", "gently").prompt("and fast").queue("remove")
    assert texts(session, "prompt") == ["fix it", "and fast", "gently"]


@pytest.mark.parametrize("typed", ["/ship", "/ship  to staging"])
@pytest.mark.parametrize("operation", ["remove", "dequeue"])
def test_a_queued_custom_command_is_one_prompt(typed, operation, session):
    session.prompt("fix it").queue("enqueue", "/config").queue("enqueue", typed).queue(operation)
    if operation == "dequeue":
        session.prompt(command("ship", typed[5:].strip()))
    session.queue("remove").reply("Shipped.")
    assert [text.split() for text in texts(session, "prompt")] == [["fix", "it"], typed.split()]


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("<command-name>/ship</command-name>\n<command-message>ship</command-message>", ["/ship"]),
        ("<command-name>/model</command-name>\n<command-args>opus</command-args>", []),
        ("<command-name>/novel</command-name>\n     <command-message>novel</command-message>", []),
        (command("review", "12"), ["/review 12"]),
    ],
)
def test_a_custom_command_is_known_in_either_order_of_its_tags(text, typed, session):
    assert texts(session.turn(text), "prompt") == typed


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (REFUSAL + "The user provided the following reason for the rejection:  use pnpm", {}),
        (REFUSAL + "\nTo tell you how to proceed, the user said:\nuse pnpm", {}),
        (f"<tool_use_error>{SAID}use pnpm</tool_use_error>", {}),
        (f"Error: {SAID}use pnpm", {}),
        ("Declined.", {"userFeedback": "use pnpm"}),
        (REFUSAL, {"toolUseResult": {"userFeedback": "use pnpm"}}),
    ],
)
def test_the_reason_for_a_refusal_is_found_in_each_wording(text, fields, session):
    session.result("Bash", text, failed=True, **fields)
    assert texts(session, "prompt", "output") == ["Refused by the user.", "use pnpm"]


def test_each_of_several_parallel_calls_is_refused_with_a_prompt_of_its_own(session):
    calls = [{"type": "tool_use", "id": key, "name": "Bash", "input": {}} for key in "ab"]
    session.add(session.record("assistant", calls))
    for key in "ab":
        result = {"type": "tool_result", "tool_use_id": key, "content": SAID + "no"}
        session.add(session.record("user", [result | {"is_error": True}]))
    assert texts(session, "prompt") == ["no", "no"]


@pytest.mark.parametrize(
    ("text", "fields"),
    [(f"Implement the following plan:\n\n{PLAN}", {}), (PLAN, {"planContent": PLAN})],
)
def test_a_pasted_plan_is_known_by_its_heading_or_its_mark(text, fields, session):
    session.add(session.record("user", text, **fields))
    assert (texts(session, "plan"), texts(session, "prompt")) == ([PLAN], [])


def test_several_rewinds_over_parallel_calls_and_a_compaction(session):
    first = session.turn("one").last
    call = session.prompt("two").result("Bash", "a.py").last
    session.result("Bash", "b.py").rewind_to(call).reply("Listed.").rewind_to(None)
    session.add(session.record("system", subtype="compact_boundary"))
    second = session.add(session.record("user", "So far: two.", isCompactSummary=True)).last
    session.turn("three").rewind_to(second).turn("four")
    assert texts(session, "prompt", undone=True) == ["three"]
    third = session.rewind_to(first).turn("five").last
    session.turn("six").rewind_to(third).turn("seven")
    assert texts(session, "prompt", "output", "summary") == ["one", "five", "seven"]


@pytest.mark.parametrize("kind", ["attachment", "system"])
def test_a_rewind_is_found_behind_a_notice(kind, session):
    kept = session.turn("one").last
    session.turn("two").rewind_to(kept).add(session.record(kind)).turn("three")
    assert texts(session, "prompt", undone=True) == ["two"]


def test_a_turn_that_began_with_only_an_image_can_be_undone(session):
    kept = session.turn("one").last
    session.turn([{"type": "image"}], "It is red.").rewind_to(kept).turn("two")
    assert texts(session, "reply", undone=True) == ["It is red."]


@pytest.mark.parametrize(
    "text",
    [
        "<command-name>/clear</command-name>\n  <command-message>clear</command-message>",
        "[Request interrupted by user for tool use]",
        "This session is being continued from a previous conversation.\nSummary:\nOne.",
        f"Implement the following plan:\n\n{PLAN}",
    ],
)
def test_a_fresh_context_undoes_nothing(text, session):
    session.turn("one").rewind_to(None).prompt(text).turn("two")
    assert texts(session, "prompt") == ["one", "two"]
