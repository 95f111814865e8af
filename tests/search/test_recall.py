"""What an agent is handed for a prompt: the answer, its last word, and nothing it has already."""

import pytest

from recalletta import config
from recalletta.context import hint
from recalletta.search import engine
from recalletta.store.sessions import Scope
from tests.support.transcripts import Claude

PROBLEM = "The invoice export times out for large customers"
REPORT = "The invoice export times out again for a large customer"
PROPOSAL = (
    "The export loads every row at once. I propose to raise the gateway limit to ten minutes."
)
CHORES = [
    ("Add a retry to the webhook sender", "Failed deliveries now back off."),
    ("Why does the login page flicker?", "The stylesheet loads late, so I inlined it."),
    ("Rename the basket module", "It is now called cart."),
]


@pytest.fixture
def session(home, memory):
    def session(*turns, at="2025-03-01T12:00:00Z"):
        transcript = Claude(home, home / "shop", at)
        for turn in turns:
            transcript.turn(*turn)
        memory.take(transcript)
        return transcript

    for chore in CHORES:
        session(chore)
    return session


@pytest.fixture
def told(home, memory):
    def told(prompt, **more):
        memory.hits("")  # brings the index up to date
        where = str(home / "shop")
        found = hint.build(memory.store, memory.index, config.load(), where, prompt, **more)
        return found.text if found else ""

    return told


def test_the_answer_in_the_middle_is_quoted_though_it_shares_no_word(session, told, memory):
    answer = "A missing index on `lines.parent` caused it, because each row scanned the table."
    past = session(*CHORES, (PROBLEM, answer), *CHORES)
    text = told(REPORT)
    assert f"agent: {answer}" in text
    assert f"user: {PROBLEM}" in text
    assert memory.session(past.id).id[:8] in text


def test_a_proposal_comes_with_the_users_correction(session, told):
    correction = "No, stream it to a file instead.", "Switched to streaming rows into a file."
    session((PROBLEM, PROPOSAL), correction, *CHORES)
    text = told(REPORT)
    assert "Switched to streaming" in text
    for line in text.splitlines():
        assert "gateway limit" not in line or "see the later quotes" in line


def test_a_decision_comes_with_its_change_in_a_later_session(session, told):
    session((PROBLEM, PROPOSAL))
    change = (
        "Revert the gateway limit of ten minutes, it ties up workers",
        "Reverted the gateway limit. A background job writes the file instead.",
    )
    session(change, at="2025-04-01T12:00:00Z")
    assert "A background job writes the file" in told(REPORT)


def test_a_session_is_not_told_what_it_has_said_itself(session, told, memory):
    answer = "The invoice export times out because each row of a large customer scans the table."
    session((PROBLEM, answer))
    running = session(("Look at the exporter", answer), at="2025-04-01T12:00:00Z")
    assert answer not in told(REPORT, lineage=(memory.session(running.id).id,))


@pytest.mark.parametrize("budget", [300, 1000])
def test_quotes_keep_to_their_budget(budget, session, memory):
    for n in range(20):
        session((f"{PROBLEM} in region r{n}", f"Because queue q{n} of host h{n} had limit l{n}."))
    memory.hits("")
    hits = engine.search(memory.store, memory.index, REPORT, Scope(), 10, budget=budget)
    assert 0 < sum(len(quote.text) for hit in hits for quote in hit.quotes) <= budget


@pytest.mark.parametrize("query", ["quokka error", "why does the build fail with a quokka error"])
def test_a_rare_word_in_tool_output_beats_common_ones(query, session, memory, home):
    for n in range(45):
        session((f"Why does the build fail with error {n}?", "The build error is fixed."))
    wanted = Claude(home, home / "shop", "2025-02-01T12:00:00Z")
    wanted.prompt("Run it")
    memory.take(wanted.shell("python a.py", "KeyError: quokka_balance", failed=True))
    assert memory.found(query)[0] == wanted.id


def test_a_prompt_with_one_rare_word_gets_a_hint_about_that_word(session, told):
    for n in range(45):
        session((f"The server returns an error for request {n}", "The server error is fixed."))
    session(("Set up zebrafish", "It needs port 7731."), at="2025-02-01T12:00:00Z")
    text = told("the server returns an error for zebrafish")
    assert "port 7731" in text


def test_a_word_as_typed_beats_its_stem(session, memory):
    session(("Read the logs", "The logs say that users log in."))
    wanted = session(("Set up logging for the whole of the shop", "It is set up."))
    assert memory.found("logging")[0] == wanted.id


def test_a_later_session_that_shares_a_word_by_chance_revises_nothing(session, told):
    session((PROBLEM, PROPOSAL))
    unrelated = ("No, the payment gateway is wrong", "I replaced it with the acquirer's own form.")
    session(unrelated, at="2025-04-01T12:00:00Z")
    text = told(REPORT)
    assert "ten minutes" in text
    assert "acquirer" not in text
    assert "later quotes" not in text


def test_a_second_correction_that_begins_like_an_aside_is_the_last_word(session, told):
    session(
        (PROBLEM, PROPOSAL),
        ("No, nobody waits that long", "You're right. I moved it to a thread instead."),
        ("and threads die on deploy. Use the job queue.", "It is now a queued job."),
    )
    assert "queued job" in told(REPORT)


def test_a_short_session_on_the_subject_beats_a_long_one_that_mentions_it(session, told):
    filler = [(f"Tidy module{n}", f"I tidied helper{n} and its tests. " * 20) for n in range(30)]
    session(*filler, ("Look around", "The reason is that the soil sensor is not in this tree."))
    session(("The soil sensor drains its battery", "It now sleeps between readings."))
    text = told("the soil sensor died overnight in the north field")
    assert "sleeps between readings" in text.partition("not in this tree")[0]


def test_what_came_of_a_go_ahead_is_handed_over(session, told):
    session((PROBLEM, PROPOSAL), ("go on", "My first idea was bad. Rows are streamed in batches."))
    assert "streamed in batches" in told(REPORT)


@pytest.mark.parametrize("report", ["", "It reads the rows in three separate steps. " * 30])
def test_a_rejection_after_a_turn_with_tools_is_the_last_word(report, home, memory, session, told):
    transcript = Claude(home, home / "shop").prompt(PROBLEM).reply("Let me look.")
    for _ in range(3):
        transcript.shell("ls", "export.py").reply(f"Checking the exporter. {report}")
    transcript.reply(PROPOSAL).turn("That's wrong, use a cursor instead.", "Rows now stream.")
    memory.take(transcript)
    assert "Rows now stream" in told(REPORT)


def test_a_complaint_about_something_else_revises_nothing(session, told):
    session((PROBLEM, PROPOSAL), ("The logo doesn't show on Safari", "It is now a PNG."))
    assert "later quotes" not in told(REPORT)


def test_a_revert_by_name_is_found_many_turns_later(session, told):
    asides = [(f"Also tidy module{n}", "Tidied.") for n in range(8)]
    revert = "Revert the gateway limit of ten minutes, and paginate", "It is now paginated."
    session((PROBLEM, PROPOSAL), *asides, revert)
    assert "now paginated" in told(REPORT)


def test_a_change_that_was_changed_again_ends_on_the_last(session, told):
    session((PROBLEM, PROPOSAL))
    first = "Drop the gateway limit of ten minutes, use Sidekiq workers instead"
    session((first, "Switched to Sidekiq workers, backed by Valkey."), at="2025-04-01T12:00:00Z")
    second = "Scrap the Sidekiq workers and Valkey", "I replaced them with a nightly cron."
    session(second, at="2025-05-01T12:00:00Z")
    assert "nightly cron" in told(REPORT)


def test_the_line_with_a_rare_word_is_the_one_quoted_from_an_output(home, memory, session, told):
    for n in range(45):
        session((f"Why does the server request fail in case {n}?", "The server request is fixed."))
    output = "server request failed\n" + "ok\n" * 200 + "KeyError: numbat"
    transcript = Claude(home, home / "shop").prompt("go").shell("make", output, failed=True)
    memory.take(transcript.reply("The key was misspelt."))
    assert "KeyError: numbat" in told("why does the server request fail with numbat")
