"""`recalletta history`, which lists and searches past sessions."""

import typer

from recalletta import config as settings
from recalletta import times
from recalletta.cli import options, output, search
from recalletta.cli.open_store import opened
from recalletta.cli.options import AgentName, AsJson, Limit, ProjectName, When
from recalletta.model import SHORT_ID, session_json
from recalletta.store import projects, sessions
from recalletta.text import one_line

app = typer.Typer()
group = typer.Typer(help="List and search past sessions.", no_args_is_help=True)
app.add_typer(group, name="history")


@group.command("search")
def search_sessions(
    query: search.Query = None,
    limit: Limit = 10,
    project: ProjectName = None,
    agent: AgentName = None,
    when: When = None,
    file: search.File = None,
    remote: search.Remote = False,
    as_json: AsJson = False,
) -> None:
    """Search prompts, replies and tool output, best session first."""
    search.search(query, limit, project, agent, when, file, ["messages"], remote, as_json)


@group.command("list")
def list_sessions(
    limit: Limit = 20,
    project: ProjectName = None,
    agent: AgentName = None,
    when: When = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, newest first."""
    with opened() as store:
        scope = options.scope(store, settings.load(), project, agent, when)
        listed = sessions.newest(store, scope, limit)
        names = projects.names(store)
    if as_json:
        output.as_json([session_json(each, names.get(each.project, "")) for each in listed])
    elif not listed:
        output.note("No sessions. `recalletta import` reads the ones that your agents have kept.")
    else:
        rows = [
            (
                session.id[:SHORT_ID],
                times.ago(session.started_at),
                output.of(session.owner, session.agent),
                names[session.project],
                one_line(session.title, 70),
            )
            for session in listed
        ]
        output.table(rows, ("yellow", "dim", "cyan", "dim"))
