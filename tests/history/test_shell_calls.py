"""A stored call gives back the command and the folder that its agent sent."""

import pytest

from recalletta.agents.content import build_call
from recalletta.history.shell_calls import read_shell_call
from recalletta.model import Message

SCRIPT = "cat > a.yml <<EOF\nname: shop\nEOF"


def stored(tool, arguments):
    text = build_call("key", 0, tool, arguments).text
    return Message(
        id="0", session="0", type="call", text=text, at=0, ordinal=0, revision=(0, 0, 0), tool=tool
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Bash", {"command": "make", "description": "Build\nit all", "timeout": 5}, ("make", "")),
        ("Bash", {"command": SCRIPT, "timeout": 5}, (SCRIPT, "")),
        ("exec_command", {"cmd": "make", "workdir": "/a b", "yield_time_ms": 1}, ("make", "/a b")),
        ("shell", {"command": ["bash", "-lc", "make test"]}, ("make test", "")),
        (
            "run_shell_command",
            {"description": "x", "command": "ls", "dir_path": "ui"},
            ("ls", "ui"),
        ),
        ("bash", "npm test", ("npm test", "")),
        ("Bash", {"description": "no command"}, None),
        ("Grep", {"pattern": "make"}, None),
        ("str_replace_editor", {"command": "view"}, None),
    ],
)
def test_a_stored_call_gives_its_command_and_folder(tool, arguments, expected):
    assert read_shell_call(stored(tool, arguments)) == expected
