"""Who runs this command: the user or an agent.

The check only stops accidents. A program that hides its variables and its parent passes for the
user.
"""

import os
import shlex
import sys
from contextlib import suppress
from functools import cache

from recalletta import agents
from recalletta.cli import output
from recalletta.errors import RecallettaError
from recalletta.mail import agent_process
from recalletta.model import stable_id

_caller_parent: int | None = None  # set in the daemon's runner, whose own parent says nothing


def stand_in_for_child_of(pid: int) -> None:
    """Judge the following commands as if this process were a child of that one."""
    global _caller_parent
    _caller_parent = pid
    _find_agent_above.cache_clear()


def get_parent_pid() -> int:
    """Return the pid of the process that started the command."""
    return os.getppid() if _caller_parent is None else _caller_parent


def get_session_ids() -> dict[str, str]:
    """Map our id of each agent session that the environment names to that agent's name."""
    return {
        stable_id(known.name, own_id): known.name
        for known in agents.AGENTS.values()
        if (own_id := os.environ.get(known.process.session_variable or ""))
    }


def detect_agent() -> str | None:
    """Return the name of the agent that runs this command, or None for the user.

    A terminal inside an editor such as Cursor is the user's, unless the editor marks it as its
    agent's.
    """
    if named := _find_agent_by_variables():
        return named
    above = _find_ancestor_agent()
    is_editor_terminal = above and agents.AGENTS[above].process.has_editor and output.has_terminal()
    return None if is_editor_terminal else above


def list_working_folders() -> list[str]:
    """Return the folders where the calling agent's session seems to work, then the current folder.

    If none is known, the list holds one empty string.
    """
    from recalletta.mail import presence

    live = [here for session in get_session_ids() if (here := presence.get(session))]
    found = [here.cwd for here in live]
    if not live and (host := agent_process.find_nearest(get_parent_pid(), agents.AGENTS.values())):
        hosted = (here for here in presence.list_all() if here.host and host.is_same(here.host))
        found = [here.cwd for here in hosted if here.reported == "working"][:1]
        if not (found or agents.AGENTS[host.agent].process.has_editor):
            found = [*filter(None, [host.read_cwd()])]
    with suppress(FileNotFoundError):
        found.append(os.getcwd())
    return found or [""]


def verify_user(question: str) -> bool:
    """Return whether the user, and not an agent, gives this command.

    With no sign of an agent or editor in the environment or the parent processes, that is True.
    Otherwise `question` is asked on the terminal, and without one the result is False. No flag
    answers the question, since an agent would add that flag.
    """
    suspect = _find_agent_by_variables() or _find_ancestor_agent()
    if suspect is None:
        return True
    if not output.is_interactive():
        return False
    output.print_stderr(
        f"This command runs below {suspect}. Only the user may answer, never an agent."
    )
    return output.ask_yes_or_no(question)


def require_user(action: str, command: str | None = None) -> None:
    """Raise RecallettaError unless the user gives this command, asking on the terminal if in doubt.

    `action` completes "Only the user can …". The error names `command`, or else this command line,
    for the user to run.
    """
    if not verify_user(f"{action[0].upper()}{action[1:]}?"):
        command = command or shlex.join(["recalletta", *sys.argv[1:]])
        raise RecallettaError(
            f"Only the user can {action}. Nothing was changed.",
            fix=f"the user runs this in a terminal of their own: {command}",
        )


def _find_agent_by_variables() -> str | None:
    """Return the name of an agent whose environment variables are set, or None.

    A sandbox may hide an agent's process, but not its variables.
    """
    for known in agents.AGENTS.values():
        if os.environ.get(known.process.session_variable or known.process.shell_variable):
            return known.name
    return None


def _find_ancestor_agent() -> str | None:
    """Return the name of the nearest agent among this process's ancestors, or None."""
    return _find_agent_above(get_parent_pid())


@cache
def _find_agent_above(parent: int) -> str | None:
    """Return the name of the nearest agent among a process and its ancestors, or None.

    A command asks several times, so the answer is kept until the runner takes on the next caller.
    """
    host = agent_process.find_nearest(parent, agents.AGENTS.values())
    return host.agent if host else None
