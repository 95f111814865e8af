"""`recalletta history`, which lists and searches past sessions."""

import typer

from recalletta import config as settings
from recalletta import times
from recalletta.cli import options, output, search
from recalletta.cli.open_store import open_current_store
from recalletta.cli.options import AgentName, AsJson, Limit, ProjectName, When
from recalletta.model import SHORT_ID_LENGTH, session_json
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
    """Search prompts, replies and tool output, of all projects unless -r names one.

    The best session comes first. Other folders' isolated projects are left out unless named.
    """
    search.search(query, limit, project, agent, when, file, ["messages"], remote, as_json)


@group.command("list")
def list_sessions(
    limit: Limit = 20,
    project: ProjectName = None,
    agent: AgentName = None,
    when: When = None,
    as_json: AsJson = False,
) -> None:
    """List the sessions of all projects, or of the one that -r names, newest first.

    Other folders' isolated projects are left out unless named.
    """
    with open_current_store() as store:
        scope = options.build_scope(store, settings.load(), project, agent, when)
        listed = sessions.list_newest(store, scope, limit)
        names = projects.names_by_id(store)
    if as_json:
        output.print_json([session_json(each, names.get(each.project, "")) for each in listed])
    elif not listed:
        output.print_stderr(
            "No sessions. `recalletta import` reads the ones that your agents have kept."
        )
    else:
        rows = [
            (
                session.id[:SHORT_ID_LENGTH],
                times.format_ago(session.started_at),
                output.format_owned(session.owner, session.agent),
                names[session.project],
                one_line(session.title, 70),
            )
            for session in listed
        ]
        output.print_table(rows, ("yellow", "dim", "cyan", "dim"))
