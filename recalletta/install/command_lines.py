"""Builds the commands that we write into other programs' settings, and recognises them again."""

import os
import re
import shlex
import shutil
import sys
import sysconfig

import recalletta
from recalletta import paths
from recalletta.errors import RecallettaError

HOOK_PROGRAM, SERVER_PROGRAM = "recalletta-hook", "recalletta-mcp"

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
WAIT_FLAG = "--wait"
_WAITER_GUARD = "; [ $? != 2 ] || exit 2"  # it wakes its agent with that status and its stderr
_OPEN, _CLOSE = "{ ", "; }"

# The shortcut goes in front of the hook's program, and runs our code without `site` or the
# installer's launcher, which are half of a hook's time. Its arguments are Python's version and our
# package's folder. If either has changed since, it runs the program instead. It is not `-I`, which
# would hide a `--user` install from the hook that loads `site` after all.
_SHORTCUT_FLAGS = ["-ESP", "-c"]
_SHORTCUT_CODE = (
    "import os,sys;v,p,*a=sys.argv[1:];"
    "sys.version.startswith(v) and os.path.isdir(p) or os.execv(a[0],a);"
    "sys.argv=a;sys.path+=[os.path.dirname(p)];from recalletta.hook import main;main()"
)
_SHORTCUT_LENGTH = 6  # words


def folder_arguments() -> list[str]:
    """Return the arguments that name our data and config folders.

    Every command has them, because agents and service managers filter the environment.
    """
    return ["--data-dir", paths.data_dir(), "--config-dir", paths.config_dir()]


def hook_command(agent: str) -> list[str]:
    """Return the command, as words, that runs our hook for an agent, by the shortcut if it can."""
    program = _find_program(HOOK_PROGRAM)
    return [*_build_shortcut(program), program, *folder_arguments(), agent]


def _build_shortcut(program: str) -> list[str]:
    """Return the words of the shortcut, or none if the program may not be this Python's.

    Windows gets none either: there a hook cannot reach the daemon, so it always needs `site`.
    """
    folder = os.path.dirname(program)
    if sys.platform == "win32" or folder not in _list_script_folders():
        return []
    python = os.path.join(folder, "python")  # this name outlasts a change of a venv's version
    if sys.prefix == sys.base_prefix or not os.path.exists(python):
        python = sys.executable
    version = "{}.{}.".format(*sys.version_info)
    return [python, *_SHORTCUT_FLAGS, _SHORTCUT_CODE, version, recalletta.__path__[0]]


def remove_shortcut(words: list[str]) -> list[str]:
    """Return the words of a hook's command from its program on, as 0.1.0 wrote them."""
    return words[_SHORTCUT_LENGTH:] if words[1:3] == _SHORTCUT_FLAGS else words


def has_shortcut(command: str) -> bool:
    """Return whether one of our hook commands begins with the shortcut."""
    words = _split_words(command)
    return remove_shortcut(words) != words


def is_same_without_shortcut(command: str, other: str) -> bool:
    """Return whether one of our hook commands is the other one, less any shortcut."""
    return _split_words(command) == remove_shortcut(_split_words(other))


def drop_dead_shortcut(command: str) -> str:
    """Return one of our hook commands without its shortcut, if only that has stopped working.

    That happens when the Python of a `--user` install is removed, and another installs us again.
    """
    words = _split_words(command)
    rest = remove_shortcut(words)
    if rest == words or os.path.exists(words[0]) or not os.path.exists(rest[0]):
        return command
    return command.replace(_quote(words[:_SHORTCUT_LENGTH]) + " ", "", 1)


def server_command(agent: str) -> list[str]:
    """Return the command, as words, that starts our MCP server for an agent."""
    return [_find_program(SERVER_PROGRAM), *folder_arguments(), "--agent", agent]


def format_for_shell(words: list[str]) -> str:
    """Quote a hook's command as one shell line that, except on Windows, cannot fail the agent's
    turn.

    A guard at its end hides errors, but lets through the exit status 2 with which a waiter for mail
    wakes its agent.
    """
    if sys.platform == "win32":  # Git Bash eats backslashes, and cmd knows no single quotes
        words = [word.replace("\\", "/") for word in words]
        return " ".join(w if re.fullmatch(r"[\w/:.-]+", w) else f'"{w}"' for w in words)
    return _quote(words) + (_WAITER_GUARD if WAIT_FLAG in words else _GUARD)


def _quote(words: list[str]) -> str:
    """Quote words for a shell, and for Gemini, which expands `$NAME` whatever the quotes."""
    return shlex.join(words).replace("$", "$''")


def add_braces(command: str) -> str:
    """Return a hook command as one shell group, so that an appended here-document feeds the hook.

    Without the braces it would feed the guard at the command's end, such as `|| true`. A command
    with no guard, as on Windows, gets no braces.
    """
    command = remove_braces(command)
    return f"{_OPEN}{command}{_CLOSE}" if command.endswith((_GUARD, _WAITER_GUARD)) else command


def remove_braces(command: str) -> str:
    """Return a command without the braces of `add_braces`. Assignments in front of them stay."""
    front = _leading_assignments(command)
    rest = command.removeprefix(front)
    if not rest.startswith(_OPEN):
        return command
    return front + rest.removeprefix(_OPEN).removesuffix(_CLOSE)


def is_program(path: object, name: str) -> bool:
    """Return whether a value is a path to the program with this name, in any folder."""
    return isinstance(path, str) and re.split(r"[/\\]", path)[-1] in (name, f"{name}.exe")


def get_assignments(command: str) -> str:
    """Return the `NAME=value ` words that a user put in front of a command's program."""
    return _leading_assignments(remove_braces(command))


def _leading_assignments(command: str) -> str:
    """Return the `NAME=value ` words at the very start of a command, not looking inside braces."""
    found = _ASSIGNMENTS.match(command)
    return found[0] if found else ""


def is_only_our_hook(command: object) -> bool:
    """Return whether a shell command is our hook and nothing else, so that we may replace it."""
    words = remove_braces(str(command)).removesuffix(_GUARD).removesuffix(_WAITER_GUARD)
    return starts_with_our_hook(command) and bool(_PLAIN_WORDS.fullmatch(words))


def is_waiter(command: str) -> bool:
    """Return whether one of our hook commands is the waiter for mail."""
    return any(word.rstrip(";") == WAIT_FLAG for word in _split_words(command))


def starts_with_our_hook(command: object) -> bool:
    """Return whether a shell command begins with our hook, of any version and wherever installed."""
    if not isinstance(command, str):
        return False
    try:
        words = remove_shortcut(_split_words(command))
    except ValueError:
        return False
    return bool(words) and is_program(words[0], HOOK_PROGRAM)


def _split_words(command: str) -> list[str]:
    """Split a shell command into words, leaving out its braces and leading assignments."""
    return shlex.split(remove_braces(command).removeprefix(get_assignments(command)))


def _list_script_folders() -> list[str]:
    """Return the folders in which this Python's installers put programs."""
    schemes = [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
    return [sysconfig.get_path("scripts", scheme) for scheme in schemes]


def _find_program(name: str) -> str:
    """Return the absolute path of one of our programs, from this Python environment or else from
    PATH.

    Links are not followed, because their targets move with upgrades. Raise `RecallettaError` if it
    is missing.
    """
    folders = [*_list_script_folders(), *os.get_exec_path()]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return os.path.abspath(found)
    raise RecallettaError(
        f"The program {name} is missing. Nothing was changed.", fix="install recalletta again"
    )
