"""The hooks, as they are installed for Claude Code."""

import json
import shlex
import time
import uuid
from functools import partial
from pathlib import Path

from recalletta.install import command_lines
from tests.benchmarks.latency.inputs import Inputs
from tests.benchmarks.latency.timer import Timer, run

_PAUSE_SECONDS = 0.1  # for the daemon's work after the last hook
_QUIET = (1.5, 1.5)


def read_installed() -> dict[str, list[str]]:
    """Return the words of each event's hook, without the shell's guard."""
    events = json.loads((Path.home() / ".claude/settings.json").read_text())["hooks"]
    return {
        event: shlex.split(command_lines.remove_braces(hook["command"]).partition(" 2>")[0])
        for event, groups in events.items()
        for group in groups
        for hook in group["hooks"]
        if not command_lines.is_waiter(hook["command"])
    }


def measure(timer: Timer, rounds: list[Inputs]) -> None:
    """Take a new session through each event, in each round."""
    installed = read_installed()
    for inputs in rounds:
        session = str(uuid.uuid4())
        transcript = Path.home() / ".claude/projects/live" / f"{session}.jsonl"
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.touch()
        common = {"session_id": session, "transcript_path": str(transcript), "cwd": inputs.cwd}
        read = {"tool_name": "Read", "tool_input": {"file_path": f"{inputs.cwd}/{inputs.file}"}}
        failed = {"tool_name": "Bash", "tool_input": {"command": "make"}}
        for label, event, fields, target in (
            ("start", "SessionStart", {"source": "startup"}, (2, 2)),
            ("prompt of the history", "UserPromptSubmit", {"prompt": inputs.sentence}, (2.2, 3)),
            ("prompt with no subject", "UserPromptSubmit", {"prompt": "yes, go ahead"}, (2.2, 3)),
            ("file read", "PostToolUse", read, _QUIET),
            ("failed command", "PostToolUseFailure", failed | {"error": inputs.word}, _QUIET),
            ("subagent", "SubagentStart", {"agent_id": "a1", "agent_type": "Plan"}, (2, 2)),
            ("turn end", "Stop", {}, _QUIET),
            ("compaction", "PreCompact", {}, None),
            ("end", "SessionEnd", {}, _QUIET),
        ):
            if timer.wants(name := f"hook: {label}"):
                time.sleep(_PAUSE_SECONDS)
                payload = json.dumps(common | fields | {"hook_event_name": event})
                timer.take(name, partial(run, *installed[event], stdin=payload), target)
