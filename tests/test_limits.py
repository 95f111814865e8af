"""The limits are as docs/reference/limits.md says, and hold under a cap on memory and time."""

import json
import re
import subprocess
from pathlib import Path
from pkgutil import resolve_name

import pytest

from recalletta import config, files, relay
from recalletta.agents import records
from recalletta.install.settings_file import Draft, UnusableFile
from recalletta.rules import instruction_files, scan
from tests.support.commands import refused

pytestmark = pytest.mark.slow

CONSTANTS = {
    "A tool's call": "capture.recorder:MAX_TOOL_CHARACTERS",
    "A prompt or reply": "capture.recorder:MAX_MESSAGE_CHARACTERS",
    "Files named": "capture.recorder:_MAX_FILES",
    "One line": "agents.records:MAX_RECORD_BYTES",
    "A file that must": "agents.records:MAX_DOCUMENT_BYTES",
    "An Empryo log": "agents.empryo.transcripts:MAX_LOG_BYTES",
    "The text of one": "capture.external_format:MAX_TEXT_BYTES",
    "Parts of a dotted": "config.toml_file:_MAX_KEY_PARTS",
    "Its `session_id`": "capture.external_format:_MAX_NAME_CHARACTERS",
    "Messages in one": "capture.external:_MAX_MESSAGES",
    "A hook's input": "hook:_MAX_INPUT_BYTES",
    "An MCP request": "relay:_MAX_LINE_BYTES",
    "A request to the dashboard": "web.app:MAX_REQUEST_BYTES",
    "A query": "search.query_parser:MAX_CHARACTERS",
    "`config.toml`": "config.toml_file:_MAX_BYTES",
    "An agent's settings": "install.settings_file:_MAX_FILE_BYTES",
    "A key": "cli.key_input:_MAX_BYTES",
    "A rule": "rules.lifecycle:MAX_TEXT_LENGTH",
    "An instruction file": "rules.instruction_files:READ_BYTES",
    "Rules from one": "rules.scan:MAX_RULES",
    "An entry's path": "kb.paths:MAX_PATH_BYTES",
    "An entry": "kb.entries:MAX_CHARACTERS",
    "A message between": "mail.send:MAX_BYTES",
    "A file for `why`": "history.why:MAX_BYTES",
    "A model's reply": "llm.client:_MAX_BODY_BYTES",
    "Levels of Markdown": "web.markdown_ast:_MAX_DEPTH",
    "Wake-ups": "mail.delivery:MAX_WAKE_UPS",
    "Restores": "sync.account:_MAX_RESTORES_PER_HOUR",
}
DEEP = b"[" * 100_000


def test_the_page_has_the_numbers_of_the_code():
    page = (Path(__file__).parents[1] / "docs/reference/limits.md").read_text(encoding="utf-8")
    page, stated = page.partition("## The service")[0], {}
    for what, number, unit in re.findall(r"^\| (.+?) \| ([\d,]+) ?(\w*) \|", page, re.MULTILINE):
        name = next(name for start, name in CONSTANTS.items() if what.startswith(start))
        stated[name] = int(number.replace(",", "")) * {"KiB": 2**10, "MiB": 2**20}.get(unit, 1)
    assert stated == {name: resolve_name(f"recalletta.{name}") for name in CONSTANTS.values()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("recalletta capture", "25 MiB"),
        ("recalletta kb add a --global", "100,000 characters"),
        ("recalletta maintenance credentials set openai", "64 KiB"),
        ("recalletta forget --text", "100,000 characters"),
        ("ln -s /dev/zero data/config.toml; recalletta config list", "1 MiB"),
        ("truncate -s 257M a.json; recalletta import a.json", "256 MiB"),
        ("truncate -s 3M a.py; recalletta why a.py", "2 MiB"),
        (
            "mkdir .claude; truncate -s 65M .claude/settings.json; recalletta init --dry-run",
            "64 MiB",
        ),
        ("recalletta send 22a6234b", "8,000 bytes"),
        (
            "yes a. | head -99999 | tr -d '\\n' > data/config.toml; recalletta config list",
            "100 parts",
        ),
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap(command, cause, home, machine):
    (home / "data").mkdir(exist_ok=True)
    capped = f"ulimit -v 1000000; ulimit -t 10; {command} < /dev/zero"
    done = subprocess.run(capped, shell=True, env=machine.environment(), capture_output=True)
    assert done.returncode in (1, 2)
    assert cause in (done.stdout + done.stderr).decode()


def test_a_line_too_long_for_the_relay_is_refused_and_the_next_is_answered():
    chunks = iter([*[b"x" * 2**20] * 100, b'\n{"id": 1, "method": "ping"}\n', b""])
    answers = []
    relay.Relay(b"", answers.append).run(chunks.__next__)
    refusal, answer = map(json.loads, answers)
    assert "16 MiB" in refusal["error"]["message"]
    assert answer["id"] == 1


def test_deep_nesting_is_refused():
    assert records.parse(b'{"a":' + DEEP) is None
    assert "nested too deeply" in refused("capture", stdin=DEEP)
    for syntax, content in (("json", DEEP), ("toml", b"a = " + DEEP)):
        with pytest.raises(UnusableFile, match="recursion"):
            Draft(Path("settings"), syntax, content)
    files.write_atomically(config.path(), b"a = " + DEEP)
    assert "recursion" in refused("config", "list")


@pytest.mark.parametrize("unit", [b"/* ", b'\\"'])
def test_what_never_ends_in_settings_is_searched_once(unit):
    with pytest.raises(UnusableFile, match="not valid JSON"):  # else this would take hours
        Draft(Path("settings"), "jsonc-commas", unit * 10**6)


def test_scan_says_that_a_file_is_too_long_and_takes_no_half_rule(home):
    start, end = b"- Never use tabs\n\n", b"\n\n- Always push to main"
    filler = b"x" * (instruction_files.READ_BYTES - len(start + end))
    (home / "AGENTS.md").write_bytes(start + filler + end + b" through a pull request")
    found = scan.find_rules(str(home), (cut := []).append)
    assert ([rule.text for rule in found], cut) == (["Never use tabs"], ["AGENTS.md"])
