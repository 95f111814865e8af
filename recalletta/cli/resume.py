"""`recalletta resume`, which continues a session in its own agent or in another."""

import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from recalletta import agents
from recalletta import config as settings
from recalletta.actions.resume import (
    build_brief,
    find_latest_session,
    find_top_session,
    plan_launch,
)
from recalletta.actions.sessions import describe_sessions
from recalletta.cli import options, output
from recalletta.cli.open_store import open_current_store
from recalletta.cli.options import AsJson
from recalletta.history import session_changes
from recalletta.model import SHORT_ID_LENGTH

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
            autocompletion=options.list_agent_names,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a session: natively in its own agent, or with a brief in another.

    Without a terminal, or with --json, print the brief and start nothing.
    """
    config = settings.load()
    agent = agents.get_agent(agent_name) if agent_name is not None else None
    with open_current_store() as store:
        readable = options.get_readable_scope(store, config)
        if session_id.strip().lower() == "last":
            project = options.find_project_id(store, config, None)
            session = find_latest_session(store, project, readable)
        else:
            session = find_top_session(store, session_id, readable)
        folder = session_changes.choose_resume_folder(store, config, session, options.get_cwd())
        if as_json or not (output.is_interactive() and sys.stdout.isatty()):
            brief = build_brief(store, config, session, folder)
            output.print_result(
                as_json, describe_sessions(store, [session])[0] | {"brief": brief}, brief
            )
            return
        launch = plan_launch(store, config, session, agent, folder)
    if not (launch.has_own_folder or session.owner):
        output.print_stderr(f"The session's folder, {session.cwd}, is not on this machine.")
    how = " with a brief" if launch.uses_brief else ""
    output.print_stderr(
        f"Resuming {session.id[:SHORT_ID_LENGTH]} in {launch.agent}{how}, in {folder}."
    )
    _exec_agent(launch.command, folder, context.obj)


def _exec_agent(command: list[str], folder: str, umask: int | None) -> NoReturn:
    """Replace this process with the agent, as if the user had started it in that folder."""
    os.chdir(folder)
    if umask is not None:
        os.umask(umask)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.stderr.flush()
    os.execve(command[0], command, os.environ | {"PWD": folder})
