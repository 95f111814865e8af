"""A better parser reads stored transcripts again, and brings back nothing that was kept out."""

import os
import time
from contextlib import contextmanager, nullcontext

import pytest

from recalletta import agents, config
from recalletta.actions import history_import
from recalletta.agents.parser import ParsedMessage
from recalletta.capture import discovery
from recalletta.capture.ingest import Ingest
from recalletta.model import stable_id
from recalletta.rules import from_prompts
from recalletta.store import messages, retention, rules
from tests.support.commands import run
from tests.support.machine import eventually
from tests.support.structure import StructuredClaude

CLAUDE = agents.get_agent("claude")


@pytest.fixture(autouse=True)
def no_daemon(machine, monkeypatch):
    """For the commands that run in this process."""
    monkeypatch.setenv("RECALLETTA_NO_DAEMON", "1")


class OldParser(CLAUDE.transcripts.parser):
    """Misses what 0.1.0 missed, and takes the agent's `Tool loaded.` for a prompt."""

    def feed(self, record):
        data = record.data
        if data["type"] in ("queue-operation", "ai-title") or data.get("isCompactSummary"):
            return
        if data.get("message", {}).get("content") == "Tool loaded.":
            yield from self.flush()
            yield ParsedMessage(data["uuid"], "prompt", "Tool loaded.", None)
        for event in super().feed(record):
            if not event.usage:
                yield event


@contextmanager
def old_release():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CLAUDE.transcripts, "parser", OldParser)
        patch.setattr(CLAUDE.transcripts, "parser_version", 1)
        yield


def import_all(*paths):
    return history_import.import_history(paths, lambda _: nullcontext(lambda *_: None))


def work(transcript, word):
    """One turn with each thing that only the new parser finds."""
    transcript.prompt(f"Mend the {word}").shell("make", "ok").queue(f"Also test the {word}")
    transcript.answer(f"The {word} works.", 100).prompt("Tool loaded.").reply("Loaded.")
    return transcript.compact(f"We mended the {word}").name(f"The {word}")


def turn_of(word):
    asked = [f"Mend the {word}", "Bash make", "ok", f"Also test the {word}"]
    return [*asked, f"The {word} works.", "Loaded."]


def said(memory, transcript):
    return [m.text for m in memory.messages(transcript.id) if m.type not in ("summary", "title")]


def tokens(memory, transcript):
    return sum(part.input for part in memory.session(transcript.id).usage)


@pytest.fixture
def session(home):
    return work(StructuredClaude(home, home / "shop"), "basket")


@pytest.mark.parametrize("change", ["none", "touched", "appended", "outside the agent's folder"])
def test_a_reread_stores_each_message_once_and_in_its_place(memory, session, home, change):
    if change == "outside the agent's folder":
        session.path = session.path.rename(home / session.path.name)
    with old_release():
        import_all(session.path)
    assert "Tool loaded." in said(memory, session)
    if change == "touched":
        os.utime(session.path, (1, 1))
    elif change == "appended":
        work(session, "till")
    import_all()
    assert said(memory, session) == turn_of("basket") + turn_of("till") * (change == "appended")
    assert import_all().files == 0


def test_a_session_whose_transcript_is_gone_stays_whole(memory, session):
    with old_release():
        import_all()
    before = memory.messages(session.id)
    session.path.unlink()
    assert import_all().problems == []
    assert memory.messages(session.id) == before


@pytest.mark.slow
def test_the_daemon_rereads_and_a_hooks_scan_does_not(machine, memory, session):
    with old_release():
        import_all()
    roots = discovery.list_all_roots(memory.store, CLAUDE)
    assert discovery.find_changed(memory.store, CLAUDE, roots, importing=False) == []
    machine.run("monitor", "codex", env={"RECALLETTA_NO_DAEMON": ""})
    eventually(lambda: said(memory, session) == turn_of("basket"))


def test_what_was_paused_stays_out_with_its_tokens(machine, memory, session):
    with old_release():
        time.sleep(0.002)
        run("pause")
        work(session, "quokka")
        time.sleep(0.002)
        run("unpause")
        work(session, "till")
        import_all()
    import_all()
    assert memory.texts(session.id) == turn_of("basket") + turn_of("till")
    assert (tokens(memory, session), machine.traces("quokka")) == (200, [])


@pytest.mark.parametrize("is_original_gone", [True, False])
@pytest.mark.parametrize("is_fork_read_first", [True, False])
def test_a_fork_brings_back_nothing_of_a_forgotten_session(
    machine, memory, session, is_original_gone, is_fork_read_first
):
    with old_release():
        import_all()
        fork = work(session.fork(), "till")
        if is_fork_read_first:
            import_all()
        run("forget", stable_id("claude", session.id), "--yes")
        import_all()
    if is_original_gone:
        session.path.unlink()
    import_all()
    assert memory.texts(fork.id) == turn_of("till")
    assert (tokens(memory, fork), machine.traces("basket")) == (100, [])


def test_a_fork_that_is_reread_before_its_parent_doubles_nothing(memory, session):
    with old_release():
        import_all()
        fork = work(session.fork(), "till")
        import_all()
    for transcript in (fork, session):
        memory.take(transcript)
    assert (said(memory, session), said(memory, fork)) == (turn_of("basket"), turn_of("till"))
    assert tokens(memory, session) == tokens(memory, fork) == 100
    assert memory.session(fork.id).parent == memory.session(session.id).id


def test_an_expired_session_stays_expired(memory, session):
    time.sleep(0.002)
    session.queue("One last basket")
    with old_release():
        import_all()
    retention.retire_session(memory.store, memory.session(session.id))
    import_all()
    assert memory.session(session.id) is None


def test_history_that_was_never_imported_stays_out_when_its_agent_names_it(memory, session):
    discovery.adopt_roots(memory.store, CLAUDE)
    Ingest(memory.store).read(CLAUDE, str(session.name("Old baskets").path))
    assert memory.session(session.id) is None


def test_a_result_that_was_removed_as_our_own_output_stays_removed(machine, memory, session):
    session.shell("./recall.sh", "The quokka session")
    with old_release():
        import_all()
    result = memory.messages(session.id)[-1]
    removed = messages.make_retraction(result, (1, result.revision[1] + 1, result.revision[2]))
    messages.save(memory.store, memory.session(session.id), [removed], None)
    import_all()
    assert memory.texts(session.id) == [*turn_of("basket"), "Bash ./recall.sh"]


def test_a_folder_that_is_excluded_now_keeps_what_was_stored(memory, session, home):
    visitor = StructuredClaude(home, home / "blog").prompt("Compare them")
    visitor.tool("Read", {"file_path": f"{home}/shop/README.md"}, "The shop").compact("The shop")
    with old_release():
        import_all()
    before = memory.texts(session.id), memory.texts(visitor.id)
    run("exclude", home / "shop")
    import_all()
    assert (memory.texts(session.id), memory.texts(visitor.id)) == before
    run("exclude", "--remove", home / "shop")
    import_all()
    assert said(memory, session) == turn_of("basket")


def test_a_reread_teaches_no_old_prompt_and_repeats_no_recent_one(memory, home, monkeypatch):
    monkeypatch.setattr(history_import.rule_proposals, "propose_rules", lambda: (0, 0))

    def learn():
        from_prompts.learn_without_daemon(memory.store, config.load())
        found = rules.select(memory.store, "TRUE")
        return [(r.status, r.repeats, len(rules.list_evidence(memory.store, r.id))) for r in found]

    old = StructuredClaude(home, home, "2020-01-01T00:00:00Z").turn("Never use tabs.")
    old.queue("Always sign your commits.").reply("I will.")
    StructuredClaude(home, home).turn("Always use pnpm, not npm.").queue("Thanks").reply("Sure.")
    with old_release():
        import_all()
    assert learn() == [("candidate", 0, 1)]
    import_all()
    assert "Always sign your commits." in memory.texts(old.id)
    assert learn() == [("candidate", 0, 1)]
