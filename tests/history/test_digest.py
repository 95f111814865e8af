import re

import pytest

from recalletta.history import digest
from tests.support.conversation import Conversation
from tests.support.transcripts import Claude

ENDING = """Fixed the rounding by summing cents before the conversion.

```python
# we decided to use floats here
```

## Next steps
- Backfill the invoices of March
"""


def of(memory, transcript):
    memory.take(transcript)
    return digest.get_or_build(memory.store, memory.session(transcript.id).id)


@pytest.fixture
def session(home):
    session = Claude(home, home).prompt("The invoice totals are off by a cent")
    session.shell("pytest -q", "Exit code 1\n2 passed\nAssertionError: 10.01 != 10.0", failed=True)
    session.reply("Let me look. The root cause is that invoice lines are rounded one by one.")
    session.prompt("Use integer cents instead of floats. Should we use Decimal?")
    return session.edit("money.py").shell("pytest -q", "3 passed").reply(ENDING)


def test_a_digest_is_made_of_the_sessions_own_sentences(memory, session):
    made = of(memory, session)
    assert made.topics[0] in ("invoice", "cents")
    assert made.decisions == ["Use integer cents instead of floats."]
    assert (made.tools, made.files) == ({"Bash": 2, "Write": 1}, ["money.py"])
    assert made.failed == ["The root cause is that invoice lines are rounded one by one."]
    assert made.fixed == [
        "`pytest -q` failed (AssertionError: 10.01 != 10.0) until edits to money.py",
        "Fixed the rounding by summing cents before the conversion.",
    ]
    assert made.left == ["Backfill the invoices of March"]


def test_a_digest_follows_its_session(memory, session):
    assert of(memory, session).left
    assert of(memory, session.turn("backfill them", "All of it is done now.")).left == []


def test_show_prints_it_and_start_uses_it(machine, session):
    machine.run("import")
    shown = machine.json("show", "last")
    assert shown["digest"]["decisions"] == ["Use integer cents instead of floats."]
    assert shown["learnings"]["left"] == ["Backfill the invoices of March"]
    assert re.search("^Left +Backfill", machine.run("show", "last").stdout, re.MULTILINE)
    assert "Open: Backfill the invoices of March" in machine.run("start").stdout


@pytest.mark.parametrize("erase", [["last"], ["--text"]])
def test_erased_text_leaves_the_digest_too(erase, machine, session):
    machine.run("import")
    machine.run("show", "last")
    assert machine.sql("SELECT count(*) FROM digests") == [(1,)]
    machine.run("forget", *erase, "--yes", stdin="Backfill")
    assert machine.traces("backfill") == []


@pytest.fixture
def talk(memory, home):
    return Conversation(memory.store, home).say(("prompt", "Speed up the export"))


def made_of(talk):
    return digest.get_or_build(talk.store, talk.id)


@pytest.mark.parametrize(
    ("kind", "text", "decisions"),
    [
        ("reply", "I'll use the release checklist for the upload.", []),
        ("reply", "Options:\n- Use a queue instead of polling\n- Keep the cron entry", []),
        ("prompt", "Maybe we should use a queue for uploads.", []),
        ("prompt", "> Would you like me to run the linter?\n\nYes, run the linter", []),
        ("prompt", "> Which format for exports?\n\nCSV", ["Which format for exports? → CSV"]),
        ("reply", "I chose gzip because old clients lack zstd.", None),
        (
            "plan",
            "# Export\n## Decisions\n- Stream rows, never buffer",
            ["Stream rows, never buffer"],
        ),
    ],
)
def test_a_decision_is_a_firm_choice_with_content(talk, kind, text, decisions):
    assert made_of(talk.say((kind, text))).decisions == ([text] if decisions is None else decisions)


def test_an_objection_takes_back_a_decision_that_it_does_not_name(talk):
    talk.say(("reply", "I chose Redis for the job queue."), ("prompt", "No, use plain Postgres."))
    assert made_of(talk).decisions == ["No, use plain Postgres."]


def test_words_typed_when_refusing_a_call_take_back_its_turn(talk):
    talk.add("reply", "I chose Redis for the job queue.")
    talk.answer(talk.call("apt install redis"), "STOP what you are doing", stopped="refused")
    made = made_of(talk.say(("prompt", "we have no room for another server")))
    assert (made.decisions, made.failed) == ([], [])


def test_an_early_decision_survives_a_long_session(talk):
    talk.add("prompt", "Keep timestamps in UTC.")
    for _ in range(650):
        talk.add("reply", "Reading on.")
    assert made_of(talk).decisions == ["Keep timestamps in UTC."]


def test_a_command_that_named_no_error_was_not_fixed(talk):
    talk.answer(talk.call("git diff --exit-code"), "M a.py", failed=True)
    talk.answer(talk.add("call", "Edit a.py", tool="Edit", files=["a.py"], edits=True), "ok")
    talk.answer(talk.call("git diff --exit-code"), "")
    assert (made_of(talk).failed, made_of(talk).fixed) == ([], [])


def test_a_list_that_the_agent_forgot_leaves_nothing_open(talk):
    assert made_of(talk.say(("todos", "- [ ] Stream the rows"))).left == ["Stream the rows"]
    talk.add("call", "Edit a.py", tool="Edit", files=["a.py"], edits=True)
    assert made_of(talk.say(("reply", "The export is fast now."))).left == []


@pytest.mark.parametrize(
    "answered",
    [
        "> Which pull request would you like me to review?\n\nThe billing export",
        "> Which module should we look at?\n\nThe billing export",
        "> Which ticket covers the export?\n\nSHOP-412",
        "> Do you have a staging account, or only production?\n\nA staging account",
    ],
)
def test_an_answer_that_only_supplies_an_input_is_no_decision(talk, answered):
    assert made_of(talk.say(("prompt", answered))).decisions == []


def test_asking_for_another_way_takes_back_only_the_agents_choice(talk):
    talk.say(("prompt", "Keep timestamps in UTC."), ("reply", "I chose Redis for the job queue."))
    made = made_of(talk.say(("prompt", "We cannot host that. Go with plain Postgres.")))
    assert made.decisions == ["Keep timestamps in UTC.", "Go with plain Postgres."]


@pytest.mark.parametrize(
    "left_out",
    [
        "The probe:\n```\n200 OK\n```",
        "Results:\nPer file:\n\n| a | b |\n|---|---|",
        "**Timings**\n| a | b |",
        "The log says:\n> done",
        "One question:\n- Shall I push?",
    ],
)
def test_a_lead_in_goes_with_what_it_introduced(talk, left_out):
    talk.add("reply", f"The export streams now.\n{left_out}\n\nChanged:\n- the writer")
    assert made_of(talk).outcome == "The export streams now. Changed: the writer"
