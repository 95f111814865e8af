import json
import os
import tracemalloc

import psutil
import pytest

from recalletta import agents
from recalletta.agents import records
from recalletta.agents.parser import ParsedMessage
from recalletta.capture import discovery, ingest, recorder, transcript_reader
from recalletta.store import transcript_offsets
from tests.support.transcripts import WRITERS, Claude, Codex

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(params=WRITERS)
def session(request, home):
    return request.param(home, home / "shop")


def test_a_line_cut_inside_a_character_is_stored_once_it_is_whole(home, memory):
    session = Claude(home, home)
    line = json.dumps(session.record("user", "完了 ok"), ensure_ascii=False).encode() + b"\n"
    cut = line.index("了".encode()) + 1
    assert memory.take(session.raw(line[:cut])) == []
    assert memory.take(session.raw(line[cut:])) == ["完了 ok"]
    assert discovery.list_problems(memory.store) == []


def test_broken_and_unknown_records_are_counted_and_passed(session, memory):
    session.prompt("before").raw(b"{broken\n[1]\n" + b"[" * 100_000 + b"\n").add({"type": "novel"})
    assert memory.take(session.reply("after")) == ["before", "after"]
    assert discovery.list_problems(memory.store)[0]["problem"] == "4 records not understood"


def test_a_file_that_yields_nothing_shows_in_status(session, machine):
    session.raw(b"not json\n")
    machine.run("import")
    assert "no messages found" in machine.json("status")["problems"][0]["problem"]


@pytest.mark.slow
def test_odd_characters_survive_storing_printing_and_uploading(home, machine, service):
    session = Claude(home, home)
    line = json.dumps(session.record("user", "a\u2028b\u2029c\x85d"), ensure_ascii=False)
    session.raw(line.encode() + b"\n").reply("half \ud83d nul \0 \x1b[2Jend")
    session.raw(
        json.dumps(session.record("user", "bad @ byte")).encode().replace(b"@", b"\xff") + b"\n"
    )
    key = machine.log_in(service)
    machine.run("import")
    machine.run("sync")
    expected = ["a\u2028b\u2029c\x85d", "half \ufffd nul \ufffd end", "bad \ufffd byte"]
    assert machine.texts(session.id) == expected
    assert "\x85" not in machine.run("show", session.id).stdout
    uploaded = service.client(key).get(f"/v1/sessions/{session.id}").json()["messages"]
    assert [message["text"] for message in uploaded] == expected


def test_an_image_is_not_stored_and_an_oversized_line_is_passed(home, memory, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 2**20)
    session = Claude(home, home)
    image = {"type": "image", "source": {"data": "QUJD" * 1000}}
    session.prompt([image, {"type": "text", "text": "see data:image/png;base64," + "Qk+/" * 1000}])
    session.reply("x" * 3 * 2**20).reply("after")
    assert memory.take(session) == ["see data:image/png;base64,[omitted]", "after"]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(home, memory):
    session = Claude(home, home)
    for number in range(1200):
        session.shell("make", f"line {number} of the build log\n" * 1000)
    tracemalloc.start()
    memory.read("claude", session.path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(memory.messages(session.id)) == 2400
    assert peak < session.path.stat().st_size / 3


def test_long_output_keeps_its_ends_and_is_redacted_before_the_cut(session, memory):
    half = (recorder.MAX_TOOL_CHARACTERS - 50) // 2
    head = "start ".ljust(half - 20, ".") + " "
    stored = memory.take(session.shell("env", f"{head}{TOKEN} {'middle ' * 9000}finish"))[1]
    assert len(stored) <= recorder.MAX_TOOL_CHARACTERS
    assert (stored[:5], stored[-6:]) == ("start", "finish")
    assert "characters omitted" in stored
    assert "a1B2" not in stored


def test_our_own_block_is_not_stored_again(session, memory):
    block = "<recalletta>\nProject: shop\n</recalletta>"
    session.prompt(f"{block}\nwhat does <recalletta> mean?").shell("recalletta start", block)
    assert memory.take(session)[0] == "what does <recalletta> mean?"
    assert len(memory.messages(session.id)) == 2


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("replacement", ["x", "3" * 7, "longer " * 200])
def test_a_rewritten_file_leaves_no_gap_and_no_duplicate(in_place, replacement, session, memory):
    kept = session.turn("first").path.read_bytes()
    session.at = "2030-01-01T00:00:00.000Z"
    memory.take(session.prompt("2" * 7))
    if not in_place:
        session.path.unlink()
    session.path.write_bytes(kept)
    session.at = "2030-01-01T00:00:01.000Z"
    session.prompt(replacement)
    os.utime(session.path, (2e9, 2e9))
    assert memory.take(session) == ["first", "Done.", "2" * 7, replacement.strip()]


def test_appending_reads_only_what_is_new(session, memory, monkeypatch):
    for number in range(20):
        session.turn(f"prompt {number}")
    memory.take(session)
    parsed = []
    monkeypatch.setattr(records, "parse", lambda line: parsed.append(line) or json.loads(line))
    assert memory.take(session.prompt("new"))[-1] == "new"
    assert 1 <= len(parsed) <= 2


def test_a_parser_fix_rereads_and_retracts(home, memory, monkeypatch):
    session = Codex(home, home).turn("real", "boilerplate")
    memory.take(session)
    codex = agents.get_agent("codex")

    class Fixed(codex.transcripts.parser):
        def feed(self, record):
            for entry in super().feed(record):
                if entry.text != "boilerplate":
                    yield ParsedMessage(entry.key, entry.type, entry.text.upper(), entry.at)

    monkeypatch.setattr(codex.transcripts, "parser", Fixed)
    monkeypatch.setattr(codex.transcripts, "parser_version", codex.transcripts.parser_version + 1)
    assert str(session.path) not in transcript_offsets.get_read_signatures(
        memory.store, "codex", codex.transcripts.parser_version, True
    )
    assert memory.take(session) == ["REAL"]
    assert memory.session(session.id).title == "REAL"
    assert memory.found("boilerplate") == []


def test_an_interruption_keeps_what_was_committed_and_the_rerun_carries_on(
    home, memory, monkeypatch
):
    monkeypatch.setattr(transcript_reader, "_BATCH_BYTES", 1000)
    session = Claude(home, home)
    for number in range(20):
        session.turn(f"prompt {number}", f"reply {number}")

    def interrupt(offset):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ingest.Ingest(memory.store).read(agents.get_agent("claude"), str(session.path), interrupt)
    assert 0 < len(memory.texts(session.id)) < 40
    assert memory.take(session) == [
        f"{kind} {n}" for n in range(20) for kind in ("prompt", "reply")
    ]


def test_a_file_that_crashes_the_reader_does_not_stop_the_rest(home, machine):
    good = Codex(home, home).turn("fine")
    good.path.with_name("rollout-bad.jsonl.zst").write_bytes(b"not zstandard")
    os.mkfifo(good.path.with_name("rollout-pipe.jsonl"))
    done = machine.run("import", code=1)
    assert "rollout-bad.jsonl.zst: cannot be read" in done.stderr
    assert machine.texts(good.id) == ["fine", "Done."]


def test_a_stored_session_outlives_its_transcript_and_the_index(session, machine):
    session.turn("remember the walrus")
    machine.run("import")
    session.path.unlink()
    for file in (machine.data / "index").iterdir():
        file.unlink()
    machine.run("import")
    assert machine.found("walrus") == [session.id]


@pytest.mark.slow
def test_a_secret_is_in_no_byte_that_we_write_or_send(session, machine, service):
    secret = "ghp_" + "zebrafish7" * 3 + "abcdef"
    session.prompt(f"use {secret}").shell(f"login --token {secret}", f'{{"t": "{secret}"}}').reply(
        secret
    )
    key = machine.log_in(service)
    machine.run("import")
    machine.run("sync")
    assert len(machine.texts(session.id)) == 4
    assert machine.traces("zebrafish7") == []
    assert "zebrafish" not in service.client(key).get(f"/v1/sessions/{session.id}").text
    assert all(
        path.stat().st_mode & 0o077 == 0 for path in [machine.data, *machine.data.rglob("*")]
    )


@pytest.mark.slow
def test_a_new_pattern_reaches_stored_text_and_the_service(home, machine, service):
    session = Claude(home, home).turn("the code is quokka1234")
    key = machine.log_in(service)
    machine.run("import")
    machine.run("sync")
    session.path.unlink()
    machine.run("config", "set", "redact.patterns", r"quokka\d+")
    machine.run("sync")
    assert machine.traces("quokka1234") == []
    uploaded = service.client(key).get(f"/v1/sessions/{session.id}")
    assert "the code is [REDACTED" in uploaded.text
    assert "quokka" not in uploaded.text


@pytest.mark.parametrize("is_older_first", [True, False])
def test_an_older_shorter_copy_takes_nothing_away(is_older_first, session, home, memory):
    (older := home / session.path.name).write_bytes(session.turn("one").path.read_bytes())
    paths = [older, session.turn("two").path]
    for path in paths if is_older_first else reversed(paths):
        memory.read(session.agent, path)
    assert memory.texts(session.id) == ["one", "Done.", "two", "Done."]


def test_a_rescan_passes_over_an_unchanged_transcript_and_no_handle_is_kept(session, memory):
    agent, roots = agents.get_agent(session.agent), [str(session.path.parent)]
    memory.take(session.turn("one"))
    assert discovery.find_changed(memory.store, agent, roots, importing=False) == []
    assert str(session.path) not in [file.path for file in psutil.Process().open_files()]
    session.turn("two")
    (found,) = discovery.find_changed(memory.store, agent, roots, importing=False)
    assert found.path == str(session.path)
