"""Whether a command comes from the user or from an agent.

This stops accidents. A program that hides its variables and its parent passes for the user.
"""

import os
import shlex
import sys
from contextlib import suppress

from recalletta import agents
from recalletta.cli import output
from recalletta.errors import RecallettaError
from recalletta.mail import agent_process
from recalletta.model import stable_id


def sessions() -> dict[str, str]:
    """The sessions that the environment names, each with its agent."""
    return {
        stable_id(known.name, own_id): known.name
        for known in agents.AGENTS.values()
        if (own_id := os.environ.get(known.process.session_variable or ""))
    }


def agent() -> str | None:
    """The agent that runs this command, or None for the user.

    A terminal below an editor such as Cursor is the user's, unless the editor marks it as its agent's.
    """
    if named := _agent_in_environment():
        return named
    above = _agent_above()
    is_editor_terminal = above and agents.AGENTS[above].process.has_editor and output.has_terminal()
    return None if is_editor_terminal else above


def folders() -> list[str]:
    """Where the calling agent's session works, as well as can be told; then this command's folder."""
    from recalletta.mail import presence

    live = [*filter(None, map(presence.get, sessions()))]
    found = [here.cwd for here in live]
    if not live and (host := agent_process.above(os.getppid(), agents.AGENTS.values())):
        hosted = (here for here in presence.every() if here.host and host.is_same(here.host))
        found = [here.cwd for here in hosted if here.reported == "working"][:1]
        if not (found or agents.AGENTS[host.agent].process.has_editor):
            found = [*filter(None, [host.folder()])]
    with suppress(FileNotFoundError):
        found.append(os.getcwd())
    return found or [""]


def is_user(question: str) -> bool:
    """Whether the user gives this command. Below an agent or its editor, ask on the terminal.

    No flag answers the question, since an agent would add it.
    """
    suspect = _agent_in_environment() or _agent_above()
    if suspect is None:
        return True
    if not output.is_interactive():
        return False
    output.note(f"This command runs below {suspect}. Only the user may answer, never an agent.")
    return output.agrees(question)


def require_user(action: str, command: str | None = None) -> None:
    """Refuse unless `is_user`. `action` completes "Only the user can …".

    The refusal names `command`, or else this command line, for the user to run.
    """
    if not is_user(f"{action[0].upper()}{action[1:]}?"):
        command = command or shlex.join(["recalletta", *sys.argv[1:]])
        raise RecallettaError(
            f"Only the user can {action}. Nothing was changed.",
            fix=f"the user runs this in a terminal of their own: {command}",
        )


def _agent_in_environment() -> str | None:
    """A sandbox may hide an agent's process, but not its variables."""
    for known in agents.AGENTS.values():
        if os.environ.get(known.process.session_variable or known.process.shell_variable):
            return known.name
    return None


def _agent_above() -> str | None:
    host = agent_process.above(os.getppid(), agents.AGENTS.values())
    return host.agent if host else None
