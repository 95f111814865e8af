"""`resume`: going on with a session, in its own agent or in another."""

import os
import shutil
import signal
import sys
from dataclasses import replace
from typing import Annotated, NoReturn

import typer

from recalletta import agents, files
from recalletta import config as settings
from recalletta.agents.base import Agent
from recalletta.capture import discovery
from recalletta.cli import options, output
from recalletta.cli.open_store import opened
from recalletta.cli.options import AsJson
from recalletta.config import Config
from recalletta.context import brief
from recalletta.errors import RecallettaError
from recalletta.history import session_changes
from recalletta.model import SHORT_ID, Session, session_json
from recalletta.store import projects, sessions
from recalletta.store.database import Store

app = typer.Typer()


@app.command()
def resume(
    context: typer.Context,
    session_id: Annotated[
        str, typer.Argument(metavar="[ID]", help="A session; `last` is this project's latest.")
    ] = "last",
    agent_name: Annotated[
        str | None,
        typer.Option(
            "--in",
            metavar="AGENT",
            help="Default: the session's own.",
            autocompletion=options.agent_names,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a session: natively in its own agent, or with a brief in another.

    Without a terminal, print the brief and start nothing.
    """
    config = settings.load()
    chosen = agents.named(agent_name) if agent_name is not None else None
    with opened() as store:
        session = _session(store, config, session_id)
        is_there = bool(session_changes.own_folder(store, config, session))
        folder = session_changes.folder(store, config, session, options.cwd())
        is_printed = as_json or not (output.is_interactive() and sys.stdout.isatty())
        if is_printed:
            text = _brief(store, config, session, folder)
            shown = session_json(session, projects.names(store).get(session.project, ""))
            output.result(as_json, shown | {"brief": text}, text)
            return
        agent = chosen or agents.AGENTS.get(session.agent)
        if not agent or agent.resuming.prompt_arguments is None:
            raise RecallettaError(
                f"recalletta knows no way to start {agent.name if agent else session.agent} "
                "with a session. Nothing was started.",
                fix=f"run `recalletta resume {session.id[:SHORT_ID]} --in AGENT` with another "
                "agent, or pipe `recalletta resume` to get the brief and paste it",
            )
        program = _program(agent, session)
        is_own = agent.name == session.agent and is_there
        if is_own and agent.resuming.resume_arguments and _can_reopen(store, agent, session):
            how, arguments = "", [*agent.resuming.resume_arguments, session.session_id]
        else:
            how = " with a brief"
            arguments = [*agent.resuming.prompt_arguments, _brief(store, config, session, folder)]
    if not (is_there or session.owner):
        output.note(f"The session's folder, {session.cwd}, is not on this machine.")
    output.note(f"Resuming {session.id[:SHORT_ID]} in {agent.name}{how}, in {folder}.")
    _become([program, *arguments], folder, context.obj)


def _session(store: Store, config: Config, spelling: str) -> Session:
    readable = options.readable(store, config)
    if spelling.strip().lower() != "last":
        top = sessions.top(store, found := sessions.find(store, spelling, readable))
        return top if readable.shows(top) else found
    project = options.known_project(store, config, None)
    own = replace(readable, project=project, own=True)
    if project and (latest := sessions.newest(store, own, 1, "updated_at")):
        return latest[0]
    raise RecallettaError(
        "No session is stored for this folder's project.",
        fix="pick one from `recalletta history list`, then run `recalletta resume ID`",
    )


def _brief(store: Store, config: Config, session: Session, folder: str) -> str:
    return brief.build(store, session, session_changes.checkout(store, config, session, folder))


def _program(agent: Agent, session: Session) -> str:
    name = agent.program or agent.name
    if program := shutil.which(name):
        return os.path.abspath(program)
    raise RecallettaError(
        f"The program `{name}` is not on your PATH. Nothing was started.",
        fix=f"install it, or run `recalletta resume {session.id[:SHORT_ID]} --in AGENT`",
    )


def _can_reopen(store: Store, agent: Agent, session: Session) -> bool:
    """Whether the agent still has the transcript where it would look for it."""
    read_from = (
        "SELECT path FROM sources WHERE pk IN (SELECT source FROM messages WHERE session = ?)"
    )
    paths = map(os.fsdecode, store.column(read_from, sessions.key(store, session.id)))
    kept = [files.canonical(path) for path in paths if discovery.exists(agent, path)]
    roots = [files.canonical(root) for root in agent.transcripts.roots(os.environ)]
    is_plain = session.session_id[:1].isalnum()  # never taken for an option
    return is_plain and any(files.is_within(path, root) for path in kept for root in roots)


def _become(command: list[str], folder: str, umask: int | None) -> NoReturn:
    """Hand this process to the agent, as if the user had started it in that folder."""
    os.chdir(folder)
    if umask is not None:
        os.umask(umask)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.stderr.flush()
    os.execve(command[0], command, os.environ | {"PWD": folder})
