"""The commands that we write into other programs' settings, and how we know them again."""

import os
import re
import shlex
import shutil
import sys
import sysconfig

from recalletta import paths
from recalletta.errors import RecallettaError

HOOK, SERVER = "recalletta-hook", "recalletta-mcp"

# What `--trust` allows. A tool that destroys anything must never be listed.
SAFE_TOOLS = (
    "search",
    "read_session",
    "recent_sessions",
    "start_context",
    "why",
    "report_correction",
    "read_entry",
    "write_entry",
    "claim_task",
    "complete_task",
    "live_sessions",
    "send_message",
    "read_inbox",
)

_ASSIGNMENTS = re.compile(r"""(?:\w+=(?:[^\s'"]|'[^']*'|"[^"]*")*\s+)*""")
_PLAIN_WORDS = re.compile(r"""(?:[^'"\\;&|<>()`\n]|\\.|'[^']*'|"(?:[^"`$]|\$(?!\())*")*""")
# Once recalletta is gone, the shell complains and exits with 127, and Gemini blocks every prompt.
_GUARD = " 2>/dev/null || true"
WAIT = "--wait"
_WAITER_GUARD = "; [ $? != 2 ] || exit 2"  # it wakes its agent with that status and its stderr


def folders() -> list[str]:
    """Agents and service managers filter the environment, so each command names our folders."""
    return ["--data-dir", paths.data_dir(), "--config-dir", paths.config_dir()]


def hook(agent: str) -> list[str]:
    return [_program(HOOK), *folders(), agent]


def server(agent: str) -> list[str]:
    return [_program(SERVER), *folders(), "--agent", agent]


def for_shell(words: list[str]) -> str:
    if sys.platform == "win32":  # Git Bash eats backslashes, and cmd knows no single quotes
        words = [word.replace("\\", "/") for word in words]
        return " ".join(w if re.fullmatch(r"[\w/:.-]+", w) else f'"{w}"' for w in words)
    # Gemini expands `$NAME` anywhere in its settings, whatever the quotes.
    return shlex.join(words).replace("$", "$''") + (_WAITER_GUARD if WAIT in words else _GUARD)


def is_program(path: object, name: str) -> bool:
    return isinstance(path, str) and re.split(r"[/\\]", path)[-1] in (name, f"{name}.exe")


def assignments(command: str) -> str:
    """The `NAME=value ` words that a user put in front of a command."""
    found = _ASSIGNMENTS.match(command)
    return found[0] if found else ""


def is_hook(command: object) -> bool:
    """Whether a shell command is our hook and nothing else, so that we may replace it."""
    words = str(command).removesuffix(_GUARD).removesuffix(_WAITER_GUARD)
    return starts_hook(command) and bool(_PLAIN_WORDS.fullmatch(words))


def waits(command: str) -> bool:
    """Whether a command that `starts_hook` is the waiter for messages."""
    words = shlex.split(command.removeprefix(assignments(command)))
    return any(word.rstrip(";") == WAIT for word in words)


def starts_hook(command: object) -> bool:
    """Whether a shell command begins with our hook, of any version and wherever installed."""
    if not isinstance(command, str):
        return False
    try:
        words = shlex.split(command.removeprefix(assignments(command)))
    except ValueError:
        return False
    return bool(words) and is_program(words[0], HOOK)


def _program(name: str) -> str:
    """Our environment's own copy. Links are not followed: their targets move with upgrades."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    scripts = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    if found := shutil.which(name, path=os.pathsep.join([*scripts, *os.get_exec_path()])):
        return os.path.abspath(found)
    raise RecallettaError(
        f"The program {name} is missing. Nothing was changed.", fix="install recalletta again"
    )
