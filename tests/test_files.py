"""Every way in, with its input as people save and type it, gives what clean input gives."""

import codecs
import json
import shutil
from dataclasses import asdict
from functools import cache
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recalletta import config, files
from recalletta.capture import discovery
from recalletta.cli import key_input
from recalletta.errors import UsageError
from recalletta.hooks.request import HookRequest
from recalletta.install.settings_file import Draft, UnusableFile
from recalletta.rules import instruction_files
from recalletta.rules import scan as rules_scan
from tests.agents.test_contract import IN_FILES, INDEX, SAMPLES
from tests.support.commands import data, refused, run
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

SAVED_AS = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "blank-lines": lambda text: f"\n\n{text}\n \n".encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
}
TURN = "user: Why is Zoë's tax doubled?\n\nassistant: It is\nadded twice.\n"
CAPTURE = {"harness": "mine", "event": "turn_end", "session_id": "s7", "text": TURN}
RULES = '---\nglobs: "*.py"\nalwaysApply: false\n---\n# Rules\n\n- Never use tabs\n- Ask Zoë\n'


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return Path(name).absolute()


def said():
    return [(m["role"], m["text"]) for m in data("show", "s7")["messages"]]


def settings(save):
    put(config.path(), save('[capture]\nexclude = ["/zoë"]\n\n[start]\nbudget = 900\n'))
    return asdict(config.load())


def agents_settings(syntax, text):
    def edit(save):
        draft = Draft(Path("settings").absolute(), syntax, before := save(text))
        draft.put(("ours",), {"a": "é"})
        assert files.bom_and_codec(draft.to_bytes()) == files.bom_and_codec(before)
        return Draft(draft.path, syntax, draft.to_bytes()).data

    return edit


def capture_json(save):
    run("capture", stdin=save(json.dumps(CAPTURE, indent=1, ensure_ascii=False) + "\n"))
    return said()


def capture_text(save):
    run("capture", "--harness=mine", "--event=turn_end", "--session-id=s7", stdin=save(TURN))
    return said()


@cache
def exported():
    """An export. The store is left empty."""
    run("capture", stdin=json.dumps(CAPTURE))
    text = run("export").stdout
    shutil.rmtree("data")
    return text


def export(save):
    run("import", put("export.JSONL", save(exported())))
    return said()


def export_cut_short(save):
    with pytest.raises(AssertionError, match="1 line not understood"):
        run("import", put("export.jsonl", save(exported() + '{"ki')))
    return said()


def entry(save):
    run("kb", "add", "a", "--global", stdin=save("# Zoë\n\n- one\n- two\n"))
    return run("kb", "show", "a").stdout


def scan(save):
    put("shop/.cursor/rules/style.mdc", save(RULES))
    put("shop/package.json", save('{\n"scripts": {"test": "jest"}}\n'))
    put("shop/Makefile", save("lint:\n\truff\n"))
    return rules_scan.find_rules(files.canonical("shop"))


def publish(save):
    return files.decode(instruction_files.replace_block(save("# Zoë\n"), ["Use tabs"])).split()


def hook_payload(save):
    payload = '{"hook_event_name": "UserPromptSubmit",\n"prompt": "Zoë"}\n'
    return HookRequest.decode(b"claude\0\0" + save(payload)).read_event().call


def key(save):
    with CliRunner().isolation(input=save("rcl_a-b_C12345\n")):
        return key_input.read("")


WAYS_IN = {
    **{way.__name__: way for way in (settings, capture_json, capture_text, export, entry)},
    **{way.__name__: way for way in (export_cut_short, scan, publish, hook_payload, key)},
    "json": agents_settings("json", '{\n  "name": "Zoë"\n}\n'),
    "jsonc": agents_settings("jsonc-commas", '// Mine\n{\n  "name": "Zoë",\n} // end\n'),
    "toml": agents_settings("toml", '# Mine\nname = "Zoë"\n\n[a]\nb = 1 # end\n'),
}


@pytest.fixture(autouse=True)
def data_folder(home, monkeypatch):
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(home / "data"))
    monkeypatch.setenv("RECALLETTA_NO_DAEMON", "1")


@pytest.mark.parametrize("way", WAYS_IN)
def test_input_as_people_save_it_gives_what_clean_input_gives(way):
    assert (clean := WAYS_IN[way](str.encode))
    for name, save in SAVED_AS.items():
        shutil.rmtree("data", ignore_errors=True)
        assert WAYS_IN[way](save) == clean, name


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_another_encoding_is_not_guessed_but_refused_with_the_cause(codec):
    cause = "neither UTF-8 text nor UTF-16 text with a byte order mark"
    text = "Zoë's tax\n".encode(codec)
    assert cause in refused("kb", "add", "a", "--global", stdin=text)
    assert cause in refused("forget", "--text", "--yes", stdin=text)
    with pytest.raises(UnusableFile, match=cause):
        Draft(Path("settings").absolute(), "json", '{"name": "Zoë"}'.encode(codec))

    put(config.path(), before := '[capture]\nexclude = ["/zoë"]\n'.encode(codec))
    assert cause in refused("config", "list")
    assert cause in refused("config", "set", "start.budget", "900")
    assert config.path().read_bytes() == before


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_refused_where_other_bytes_are_forgiven(codec):
    def save(text):
        return text.encode(codec)

    with pytest.raises(UsageError, match="byte order mark"):
        key(save)
    with pytest.raises(ValueError, match="byte order mark"):
        publish(save)
    assert "byte order mark" in refused("capture", stdin=save(json.dumps(CAPTURE)))


def test_a_transcript_is_read_however_it_is_saved_and_whatever_its_endings_case():
    def read(path):
        agent = discovery.detect_agent(path)
        return agent and (
            agent.name,
            [record.data for record in agent.transcripts.records(path, 0)],
        )

    kinds = {(s["agent"], Path(s["path"]).suffix): SAMPLES / s["path"] for s in INDEX}
    for (agent, suffix), path in kinds.items():
        if agent in IN_FILES:
            assert (clean := read(path))[0] == agent
            assert read(put(f"COPY{suffix.upper()}", path.read_bytes())) == clean, path
            for name, save in SAVED_AS.items() if suffix != ".zst" else ():
                assert read(put(path.name, save(path.read_text()))) == clean, (path, name)


def test_half_a_character_does_not_cost_a_transcript_in_utf_16(home, memory):
    transcript = Claude(home, home).turn("Why is tax doubled?")
    transcript.path.write_bytes(transcript.path.read_text().encode("utf-16") + b"{")
    assert memory.take(transcript) == ["Why is tax doubled?", "Done."]


def test_an_export_of_nothing_is_imported_without_complaint():
    assert data("import", put("export.jsonl", run("export").stdout.encode()))["problems"] == []


def test_names_may_be_in_any_letter_case(home):
    shouted = {name.upper(): value for name, value in (CAPTURE | {"cwd": "/shop"}).items()}
    run("capture", stdin=json.dumps(shouted))
    assert [s["cwd"] for s in data("search", "tax", "--agent=MINE", "-t", "Messages")] == ["/shop"]
    assert data("maintenance", "credentials", "set", "OpenAI", stdin="k")["provider"] == "openai"
    run("export", "-o", "all.Markdown")
    assert "## User" in Path("all.Markdown").read_text()

    put("shop/Agents.MD", b"- Never push to main")
    put("shop/.cursor/rules/a.MDC", RULES.replace("globs", "Globs").encode())
    assert [found.text for found in rules_scan.find_rules(str(home / "shop"))][:2] == [
        "Never push to main",
        "In *.py: Never use tabs",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"a": 1,\n"b" 2}', "line 2, column 5"), ("```json", "line 1, column 1"), ("[]", "a list")],
)
def test_a_capture_that_is_not_json_is_refused_with_the_place(text, cause):
    assert cause in refused("capture", stdin=text)


def test_a_secret_is_redacted_in_a_capture_that_is_utf_16_without_a_mark():
    text = "user: The key is ghp_" + "a1B2c3" * 6
    flags = "--harness=mine", "--event=turn_end", "--session-id=s7"
    run("capture", *flags, stdin=text.encode("utf-16-le"))
    assert said() == [("user", "The key is [REDACTED:github-token]")]


def test_a_setting_in_two_spellings_is_not_guessed_at():
    put(config.path(), b'[capture]\nexclude = ["/a"]\n[Capture]\nExclude = ["/b"]')
    assert "sets capture.exclude twice" in refused("config", "list")
