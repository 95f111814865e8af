"""No input makes one of our own parsers fail in a way that it does not explain.

A longer run: `pytest tests/test_fuzz.py --hypothesis-profile=long`.
"""

import json
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from recalletta import agents, files, times
from recalletta.capture import export_file, external_format
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.hooks.request import HookRequest
from recalletta.install.settings_file import Draft, UnusableFile
from recalletta.kb import entries
from recalletta.redact import Redactor
from recalletta.rules import lifecycle, scan
from recalletta.search import query_parser
from recalletta.store import sessions
from recalletta.store.replication import serialize
from recalletta.web import markdown_ast
from tests.agents.test_contract import IN_FILES, INDEX, SAMPLES, _paths
from tests.support.transcripts import Claude

JUNK = st.sampled_from(
    [None, True, 0, -1, 2**63, 1e308, "", "a\0b", "\ud83d", "0" * 32, "../x", [], [None], {}, [{}]]
)


def made_of(pieces):
    """Text of pieces that mean something to a parser, with any other character between them."""
    piece = st.sampled_from(pieces.split("¦"))
    return st.lists(st.one_of(piece, piece, piece, st.text(max_size=2)), max_size=12).map("".join)


def with_junk(data, record):
    copy = holder = json.loads(json.dumps(record))
    *above, key = data.draw(st.sampled_from(list(_paths(copy))))
    for step in above:
        holder = holder[step]
    holder[key] = data.draw(JUNK)
    return copy


@given(st.text(), st.sampled_from(["utf-8-sig", "utf-16"]), st.binary(max_size=8))
def test_marked_text_is_decoded_as_it_was_and_any_bytes_can_be(text, codec, tail):
    assert files.decode(text.encode(codec)) == text
    assert files.decode(text.encode(codec) + tail, "replace").startswith(text)


@given(made_of("1¦31¦9999¦2024¦0¦.5¦-¦/¦.¦..¦ ¦, ¦d¦y¦mo¦ ago¦last ¦feb¦monday¦T¦10:00¦Z¦+23:59¦٣"))
def test_a_date_is_a_period_that_runs_forward_or_is_refused(text):
    with suppress(UsageError):
        start, end = times.parse_span(text)
        assert -(2**62) < start < end < 2**62
    with suppress(UsageError):
        assert 0 < times.parse_duration(text) < times.MAX_TIME


@given(made_of('a::b¦x_y¦"¦(¦*¦ AND ¦in May¦31 feb 2024¦999 months ago¦?¦ ¦\0¦\ud83d¦İ¦ß¦日本¦\\'))
def test_any_query_is_read_and_can_mark_a_text(text):
    assert all(term.stem for term in query_parser.parse_query(text).terms)
    parts = markdown_ast.mark_matches([text], markdown_ast.compile_query(text))
    assert "".join(part if isinstance(part, str) else part[2] for part in parts) == text


@given(
    made_of('password¦=¦: ¦"¦\\n¦\n¦Bearer ¦://u:¦@h¦hunter2Xy9¦[REDACTED:¦]¦-----BEGIN ¦\ud83d')
)
def test_the_redactor_removes_a_key_from_any_text_and_then_rests(text):
    redact, key = Redactor(), "ghp_" + "aB3dE6gH9" * 4
    assert key not in (once := redact(f"{text} {key} {text}"))
    assert redact(once) == once


@given(
    made_of("---\n¦globs: *\n¦# Rules\n¦- ¦1. ¦> ¦Never ¦x:¦\n¦\r¦  ¦```¦|-|¦<!--¦-->¦**¦[a](¦)")
)
def test_any_markdown_gives_a_plain_tree_and_rules_of_one_line(text):
    assert json.loads(json.dumps(tree := markdown_ast.parse_markdown(text))) == tree
    assert not [rule for rule in scan._extract_markdown_rules(text) if "\n" in rule]


@given(
    made_of('a = 1\n¦[s]\n¦[[s]]\n¦[s.t]\n¦s.b = ""\n¦s = {}\n¦# [s] "\n¦c = """\n[s]"""\n¦\r\n¦ '),
    made_of('"s": {},¦"a": [1,],¦"s": 1,¦"a": "//"¦/* } */¦// "\n¦/*¦"¦\r\n¦ '),
)
def test_settings_take_an_edit_and_keep_the_rest_or_are_left_alone(toml, members):
    for syntax, text in (("toml", toml), ("jsonc-commas", f"{{{members}}}")):
        with suppress(UnusableFile):
            draft = Draft(Path("settings").absolute(), syntax, text.encode())
            others = {key: value for key, value in draft.data.items() if key != "s"}
            draft.put(("s", "ours"), {"x": 1})
            after = tomllib.loads(draft.text) if syntax == "toml" else draft.data
            assert after["s"]["ours"] == {"x": 1}
            draft.drop(("s", "ours"))
            assert draft.get(("s", "ours")) is None
            assert {key: draft.data[key] for key in others} == others


@given(st.data(), st.sampled_from(list(agents.AGENTS)))
def test_any_hook_payload_is_read_by_any_agent(data, name):
    sample = data.draw(st.sampled_from(sorted((SAMPLES / "hooks").glob("*.json"))))
    event = data.draw(st.sampled_from(["", *agents.AGENTS[name].hooks.events]))
    payload = json.loads(sample.read_text()) | ({"hook_event_name": event} if event else {})
    request = HookRequest.decode(f"{name}\0\0{json.dumps(with_junk(data, payload))}".encode())
    if event := request.read_event():
        call = event.call
        texts = [call.session_id, call.cwd, call.prompt, *call.transcripts, *call.folders]
        assert all(isinstance(text, str) for text in texts)


@given(st.data())
def test_a_capture_is_text_that_can_be_stored_or_is_refused(data):
    fields = dict.fromkeys(("harness", "text", "session_id", "cwd", "project"), "a")
    with suppress(UsageError):
        capture = external_format.validate(
            with_junk(data, fields | {"event": "turn_end", "contract": 1})
        )
        assert b"\0" not in "".join(vars(capture).values()).encode()


@given(st.data(), st.sampled_from([s for s in INDEX if s["agent"] in IN_FILES]))
def test_damaged_bytes_never_break_a_transcripts_reader(home, data, sample):
    source = SAMPLES / sample["path"]
    content = bytearray(source.read_bytes())
    if source.suffix != ".zst":
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.integers(0, 300))] = data.draw(st.binary(max_size=6))
    (path := home / source.name).write_bytes(content)
    with suppress(RecallettaError):
        starts = [
            record.start
            for record in agents.get_agent(sample["agent"]).transcripts.records(path, 0)
        ]
        assert starts == sorted(starts)


@cache
def dumped(memory, home):
    memory.take(Claude(home, home).turn("Why is tax doubled?").shell("ls", "a.py"))
    lifecycle.correct(memory.store, Config(), "Never use tabs", None)
    entries.save_text(memory.store, str, None, "a.md", "Text", "user")
    with (path := home / "whole.jsonl").open("wb") as file:
        chosen = sessions.select(memory.store, "TRUE")
        export_file.write_jsonl(
            serialize.export_changes(memory.store, chosen, is_whole=True, project=None), file
        )
    return [json.loads(line) for line in path.read_text().splitlines()]


@given(st.data())
def test_a_wrong_value_in_an_export_costs_at_most_its_line(home, memory, data):
    header, *records = dumped(memory, home)
    fresh = {"id": data.draw(st.binary(min_size=16, max_size=16)).hex()}
    wrong = with_junk(data, data.draw(st.sampled_from(records)) | fresh)
    (path := home / "export.jsonl").write_text(f"{json.dumps(header)}\n{json.dumps(wrong)}\n")
    assert export_file.import_export(memory.store, path, print)[1] <= 1
