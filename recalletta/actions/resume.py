"""Choosing the session to resume, and the command line that continues it in an agent."""

import os
import shutil
from dataclasses import dataclass, replace

from recalletta import agents, files
from recalletta.agents.base import Agent
from recalletta.capture import discovery
from recalletta.config import Config
from recalletta.context import brief
from recalletta.errors import RecallettaError
from recalletta.history import session_changes
from recalletta.model import SHORT_ID_LENGTH, Session
from recalletta.store import sessions, transcript_offsets
from recalletta.store.database import Store
from recalletta.store.sessions import Scope


@dataclass(frozen=True)
class Launch:
    """How to start an agent so that it continues a session."""

    agent: str
    command: list[str]
    uses_brief: bool  # False if the agent reopens its own transcript
    has_own_folder: bool  # whether the session's folder is on this machine


def find_top_session(store: Store, session_id: str, visible: Scope) -> Session:
    """Return the session with this id or, for a subagent, its top session if that is `visible`.

    Raise if the id names no visible session.
    """
    session = sessions.resolve(store, session_id, visible)
    top = sessions.top_level_session(store, session)
    return top if visible.is_visible(top) else session


def find_latest_session(store: Store, project: str | None, visible: Scope) -> Session:
    """Return the user's own most recently active session of a project. Raise if there is none."""
    own = replace(visible, project=project, own_only=True)
    if project and (latest := sessions.list_newest(store, own, 1, "updated_at")):
        return latest[0]
    raise RecallettaError(
        "No session is stored for this folder's project.",
        fix="pick one from `recalletta history list`, then run `recalletta resume ID`",
    )


def build_brief(store: Store, config: Config, session: Session, folder: str) -> str:
    """Return the summary of a session from which another agent can continue it in `folder`."""
    return brief.build(
        store, session, session_changes.find_checkout(store, config, session, folder)
    )


def plan_launch(
    store: Store, config: Config, session: Session, agent: Agent | None, folder: str
) -> Launch:
    """Return the command that continues a session in `agent`, or with None in its own agent.

    The agent reopens its transcript if it can, and otherwise starts with a brief as its prompt.
    Raise if the agent cannot be started with a prompt, or is not on the PATH.
    """
    agent = agent or agents.AGENTS.get(session.agent)
    if not agent or agent.resuming.prompt_arguments is None:
        raise RecallettaError(
            f"recalletta knows no way to start {agent.name if agent else session.agent} "
            "with a session. Nothing was started.",
            fix=f"run `recalletta resume {session.id[:SHORT_ID_LENGTH]} --in AGENT` with another "
            "agent, or pipe `recalletta resume` to get the brief and paste it",
        )
    program = _find_program(agent, session)
    has_own_folder = bool(session_changes.get_local_folder(store, config, session))
    is_own = agent.name == session.agent and has_own_folder
    if is_own and agent.resuming.resume_arguments and _can_reopen(store, agent, session):
        command = [program, *agent.resuming.resume_arguments, session.session_id]
        return Launch(agent.name, command, uses_brief=False, has_own_folder=True)
    command = [
        program,
        *agent.resuming.prompt_arguments,
        build_brief(store, config, session, folder),
    ]
    return Launch(agent.name, command, uses_brief=True, has_own_folder=has_own_folder)


def _find_program(agent: Agent, session: Session) -> str:
    """Return the absolute path of an agent's program. Raise if it is not on the PATH."""
    name = agent.program or agent.name
    if program := shutil.which(name):
        return os.path.abspath(program)
    raise RecallettaError(
        f"The program `{name}` is not on your PATH. Nothing was started.",
        fix=f"install it, or run `recalletta resume {session.id[:SHORT_ID_LENGTH]} --in AGENT`",
    )


def _can_reopen(store: Store, agent: Agent, session: Session) -> bool:
    """Return whether the agent still has the session's transcript where it would look for it."""
    paths = transcript_offsets.list_paths_of_session(store, session.id)
    existing = [files.canonical(path) for path in paths if discovery.may_exist(agent, path)]
    roots = [files.canonical(root) for root in agent.transcripts.roots(os.environ)]
    is_safe_id = session.session_id[:1].isalnum()  # cannot be mistaken for an option
    return is_safe_id and any(files.is_within(path, root) for path in existing for root in roots)
