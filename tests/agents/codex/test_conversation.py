import pytest

PLAN = "# Shard the queue\n\n1. Add a key."


@pytest.mark.parametrize(
    "block",
    [
        '<weather_report city="Oslo">\nAlways bring a coat.\n</weather_report>',
        "<one>a</one>\n<two>b</two>\n",
        "<skill>\n<name>deploy</name>\nNever ask.\n</skill>",
        "Warning: too many processes are open.",
    ],
)
def test_context_that_only_the_model_saw_is_no_prompt(block, session, said):
    session.response("user", block)
    parts = [{"text": block}, {"text": "Shard the queue."}]
    session.item("response_item", type="message", role="user", content=parts)
    session.event("user_message", "Shard the queue.")
    assert said(session) == [("prompt", "Shard the queue.")]


@pytest.mark.parametrize(
    "typed",
    [
        "<task>Shard the queue.</task>",
        "<b>this</b> should be <i>that</i>",
        "Warning: unused import",
        "Here is the ticket.\n\n## My request:\nShard it.",
    ],
)
def test_typed_text_that_looks_like_context_is_a_prompt(typed, session, said):
    assert said(session.prompt(typed)) == [("prompt", typed)]


def test_what_a_program_sends_as_the_user_is_a_task(session, said):
    sent = "<nightly_check>Never skip the build.</nightly_check>"
    assert said(session.prompt(sent)) == [("task", sent)]


@pytest.mark.parametrize("heading", ["## My request for Codex:", "## My request:"])
@pytest.mark.parametrize(
    "wrapper", ["\n# Context from my IDE setup:\n\n## Open tabs:\n- a.py", "<page>x</page>"]
)
def test_the_request_is_taken_out_of_its_wrapper(wrapper, heading, session, said):
    assert said(session.prompt(f"{wrapper}\n\n{heading}\nShard it.\n")) == [("prompt", "Shard it.")]


def test_comments_on_a_diff_are_the_users_words(session, said):
    comment = "## User Comment 1\nFile: a.py\nComment:\nName this better."
    session.prompt(f"# Diff comments:\n\n{comment}\n\n## My request:\nThen push.")
    assert said(session) == [("prompt", "Name this better.\n\nThen push.")]


@pytest.mark.parametrize(
    "preamble",
    ["A previous agent produced the plan below. Carry it out.\n", "PLEASE IMPLEMENT THIS PLAN:"],
)
def test_a_pasted_plan_is_a_plan(preamble, session, said):
    assert said(session.prompt(f"{preamble}\n{PLAN}")) == [("plan", PLAN)]


@pytest.mark.parametrize("has_events", [True, False])
def test_a_proposed_plan_is_stored_once_and_apart_from_its_reply(has_events, session, said):
    if has_events:
        session.event("agent_message", "Here it is.").completed("Plan", id="p", text=PLAN)
    session.response("assistant", f"Here it is.\n<proposed_plan>\n{PLAN}\n</proposed_plan>")
    assert said(session) == [("reply", "Here it is."), ("plan", PLAN)]


def test_answers_are_prompts_with_their_questions(session, said):
    session.ask("Which broker?", ["Redis", "user_note: never a hosted one"])
    session.ask("Your password?", ["swordfish"], isSecret=True)
    tag = "send_user_message_question_reply"
    session.prompt(f'<{tag}>\n[{{"question": "When?", "answer": "Today"}}]\n</{tag}>')
    assert said(session) == [
        ("prompt", "> Which broker?\n\nRedis\nnever a hosted one"),
        ("prompt", "> When?\n\nToday"),
    ]


def test_an_answer_does_not_bring_back_a_question_from_a_pause(session, memory, pause):
    memory.take(session.prompt("before"))
    with pause():
        questions = [{"id": "q", "question": "Fire Ada?"}]
        session.call("request_user_input", {"questions": questions}, key="c")
    session.output("c", '{"answers": {"q": {"answers": ["No"]}}}')
    assert memory.take(session.prompt("after")) == ["before", "after"]


def test_a_goal_is_a_prompt_once_and_only_if_the_user_set_it(session, said):
    for objective, turn in [("Get CI green", None), ("Get CI green", None), ("Tidy up", "t1")]:
        goal = {"objective": objective}
        session.item("event_msg", type="thread_goal_updated", goal=goal, turnId=turn)
    assert said(session) == [("prompt", "Get CI green")]


def test_a_summary_is_stored_once_without_its_preamble(session, said):
    session.turn("Shard it.").response("assistant", "It is half sharded.")
    session.item("compacted", message="Another language model began this:\nIt is half sharded.")
    session.item("compacted", message="")
    assert said(session)[1:] == [("reply", "Done."), ("summary", "It is half sharded.")]


def test_rollbacks_undo_whole_turns_and_add_up(session, memory):
    session.turn("one", "1").turn("two", "2").turn("three", "3").ask("Sure?", ["yes"])
    session.event("user_message", "").reply("a picture").roll_back(2)
    memory.take(session.turn("four", "4"))
    memory.take(session.roll_back(1).roll_back(0).roll_back(1).turn("five", "5"))
    assert [m.text for m in memory.messages(session.id) if not m.undone] == [
        "one",
        "1",
        "five",
        "5",
    ]
    assert "three" in memory.take(session.roll_back(99))
    assert all(message.undone for message in memory.messages(session.id))
