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
_OPEN, _CLOSE = "{ ", "; }"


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


def grouped(command: str) -> str:
    """Return a hook command as one shell group, so that an appended here-document feeds the hook.

    Without the braces it would feed the guard at the command's end. Windows has no such guard.
    """
    command = ungrouped(command)
    return f"{_OPEN}{command}{_CLOSE}" if command.endswith((_GUARD, _WAITER_GUARD)) else command


def ungrouped(command: str) -> str:
    """Return a command without the braces of `grouped`. Assignments in front of them stay."""
    front = _leading_assignments(command)
    if not (rest := command.removeprefix(front)).startswith(_OPEN):
        return command
    return front + rest.removeprefix(_OPEN).removesuffix(_CLOSE)


def is_program(path: object, name: str) -> bool:
    return isinstance(path, str) and re.split(r"[/\\]", path)[-1] in (name, f"{name}.exe")


def assignments(command: str) -> str:
    """The `NAME=value ` words that a user put in front of a command's program."""
    return _leading_assignments(ungrouped(command))


def _leading_assignments(command: str) -> str:
    found = _ASSIGNMENTS.match(command)
    return found[0] if found else ""


def is_hook(command: object) -> bool:
    """Whether a shell command is our hook and nothing else, so that we may replace it."""
    words = ungrouped(str(command)).removesuffix(_GUARD).removesuffix(_WAITER_GUARD)
    return starts_hook(command) and bool(_PLAIN_WORDS.fullmatch(words))


def waits(command: str) -> bool:
    """Whether a command that `starts_hook` is the waiter for messages."""
    return any(word.rstrip(";") == WAIT for word in _words(command))


def starts_hook(command: object) -> bool:
    """Whether a shell command begins with our hook, of any version and wherever installed."""
    if not isinstance(command, str):
        return False
    try:
        words = _words(command)
    except ValueError:
        return False
    return bool(words) and is_program(words[0], HOOK)


def _words(command: str) -> list[str]:
    return shlex.split(ungrouped(command).removeprefix(assignments(command)))


def _program(name: str) -> str:
    """Our environment's own copy. Links are not followed: their targets move with upgrades."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    scripts = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    if found := shutil.which(name, path=os.pathsep.join([*scripts, *os.get_exec_path()])):
        return os.path.abspath(found)
    raise RecallettaError(
        f"The program {name} is missing. Nothing was changed.", fix="install recalletta again"
    )
