"""Claude Code: its process, home folder and command line."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from recalletta.agents.base import Agent, InstructionFiles, Resuming, Waking, home_folder
from recalletta.agents.process import Process, runs_program

SCRIPTED_ENTRYPOINTS = ("sdk", "claude-code-github-action")


class ClaudeProcess(Process):
    """A running Claude Code."""

    session_variable = "CLAUDE_CODE_SESSION_ID"
    headless_flags = ("-p", "--print")
    attended_variables: ClassVar = {
        "CLAUDE_CODE_ENTRYPOINT": "cli",
        "CLAUDE_CODE_SESSION_ATTENDED": "1",
    }

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is `claude`, or a program in Claude Code's install folders."""
        if runs_program("claude", name, command):
            return True
        # The native installer names the program after its version; older builds ran on Node.
        folders = ("/claude/versions/", "/@anthropic-ai/claude-code/")
        programs = command[:2] if runs_program("cli", name, command) else command[:1]
        return any(folder in program for folder in folders for program in programs)

    def is_unattended(self, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """Return whether the flags or variables show a run by a script, the SDK or a GitHub action."""
        return (
            variables.get("CLAUDE_CODE_ENTRYPOINT", "").startswith(SCRIPTED_ENTRYPOINTS)
            or variables.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"
            or super().is_unattended(command, variables)
        )

    def idle_since(self, pid: int, transcript: str) -> int:
        """Return when Claude Code's `sessions/PID.json` says that the process went idle, else 0.

        The path `transcript` serves only to find the profile's folder.
        """
        from recalletta.agents import records

        with suppress(OSError, IndexError):
            status_file = Path(transcript).parents[2] / f"sessions/{pid}.json"
            match records.parse(status_file.read_bytes()):
                case {"status": "idle", "statusUpdatedAt": int(at)}:
                    return at
        return 0


class Claude(Agent):
    """Claude Code."""

    name = "claude"
    home_variable = "CLAUDE_CONFIG_DIR"
    colour = 0
    keeps_shell_folder = True
    process = ClaudeProcess()
    waking = Waking(by_waiter=True, waiter_events=("SessionStart", "UserPromptSubmit", "Stop"))
    resuming = Resuming(prompt_arguments=(), resume_arguments=("--resume",))
    keeps_notes = True
    instructions = InstructionFiles(
        # Only some versions fall back on AGENTS.md, and a rule is better injected twice than never.
        groups=(("CLAUDE.md",), (".claude/CLAUDE.md",), ("CLAUDE.local.md",)),
        follows_imports=True,
        rule_files=("CLAUDE.md", ".claude/CLAUDE.md"),
    )


def find_homes(environment: Mapping[str, str]) -> list[Path]:
    """Return the folder of every Claude Code profile, beginning with the profile in use."""
    in_use = home_folder(environment, Claude.home_variable, ".claude")
    others = filter(_is_profile_folder, sorted(Path.home().glob(".claude*")))
    return list(dict.fromkeys([in_use, *others]))


def _is_profile_folder(folder: Path) -> bool:
    """Return whether a `.claude*` folder is Claude Code's, unlike another tool's `.claude-mem`."""
    if folder.name == ".claude":
        return folder.is_dir()
    own = ("projects", "settings.json", ".claude.json")
    return folder.name.startswith(".claude-") and any((folder / name).exists() for name in own)
