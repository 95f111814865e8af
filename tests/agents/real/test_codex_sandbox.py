"""Our commands in the real sandbox of Codex: the data folder is read-only, and sockets are closed."""

import json
import shlex
import shutil

import pytest

from tests.support.machine import BIN, eventually
from tests.support.transcripts import Claude

FACT = "The zebrafish exporter listens on port 7431."
MODES = {
    # The default in a trusted folder. It lets /tmp be written, where a test has its HOME.
    "workspace-write": ["-c", "sandbox_workspace_write.exclude_slash_tmp=true"],
    "read-only": ["--sandbox", "read-only"],
}


def in_sandbox(sandbox, mode, commands):
    """Have Codex run each command in its shell. Returns what its model is given for each."""
    calls = []
    for command in commands:
        line = f"{shlex.quote(str(BIN / 'recalletta'))} {command}; echo status=$?"
        arguments = json.dumps({"cmd": line, "yield_time_ms": 30000})
        calls.append({"name": "exec", "input": f"text(await tools.exec_command({arguments}))"})
    requests = sandbox.turn("codex", "Look it up.", calls=calls, approvals=True, args=MODES[mode])
    results = [item for item in requests[-1]["input"] if item["type"].endswith("call_output")]
    return dict(zip(commands, map(json.dumps, results), strict=True))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("has_daemon", [True, False])
def test_reading_commands_work_in_the_sandbox_of_codex(sandbox, mode, has_daemon):
    earlier = Claude(sandbox.home, sandbox.repo).prompt(FACT).edit("README.md").reply("Noted.")
    sandbox.run("import")
    sandbox.run("kb", "add", "ports.md", FACT, cwd=sandbox.repo)
    sandbox.run("correct", "Use port 7431 for the exporter", cwd=sandbox.repo)
    if has_daemon:
        sandbox.init("--trust")
        eventually(lambda: (sandbox.data / "store.db-wal").exists())
    else:
        shutil.rmtree(sandbox.data / "index")
        assert not (sandbox.data / "store.db-wal").exists()
    recalling = ["history search zebrafish", f"show {earlier.id}", "start zebrafish", "list"]
    recalling += ["why README.md", "history list -r .", "kb show ports.md", "search zebrafish"]
    others = ["status", "inbox", "sessions", "kb list"]

    said = in_sandbox(sandbox, mode, [*recalling, *others, "kb add new.md Text"])
    assert "MCP tool `write_entry`" in said.pop("kb add new.md Text")
    assert {command: text for command, text in said.items() if "status=0" not in text} == {}
    assert [command for command in recalling if "7431" not in said[command]] == []
    assert ("not running" in said["status"]) != has_daemon
    assert "does not answer" not in said["status"]
