"""Looking things up: `start`, `history` and `show`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import times
from recalletta.cli import options, output, search
from recalletta.cli.open_store import current_index, opened
from recalletta.cli.options import AgentName, AsJson, Limit, ProjectName, When
from recalletta.model import ROLES, SHORT_ID, Json, Message, Session, message_json, session_json
from recalletta.search.index import Index
from recalletta.store import messages, projects, sessions, summaries
from recalletta.store.database import Store
from recalletta.text import head_and_tail, one_line, plural

_FOLDED_TOOL = 600
_ROLE_STYLES = {"user": "bold green", "assistant": "bold blue", "tool": "dim"}

app = typer.Typer()
history = typer.Typer(help="List and search past sessions.", no_args_is_help=True)
app.add_typer(history, name="history")
app.command("search")(search.everything)
history.command("search")(search.sessions_only)


@app.command()
def start(
    prompt: Annotated[list[str] | None, typer.Argument(help="What you are about to do.")] = None,
    budget: Annotated[
        int | None, typer.Option(min=300, max=9000, help="Most characters to print.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the context for a new session here: git state and relevant past work."""
    from recalletta.context.start import build

    config = settings.load()
    config = replace(config, start_budget=budget or config.start_budget)
    with opened() as store:
        options.known_project(store, config, None)  # refuses an agent that only came by `cd`
        index = current_index(store) if prompt else Index()
        context = build(store, index, config, options.cwd(), " ".join(prompt or ()))
        shown = _sessions_json(store, context.sessions)
    output.result(as_json, {"context": context.text, "sessions": shown}, context.text)


def _sessions_json(store: Store, listed: Iterable[Session]) -> list[Json]:
    names = projects.names(store)
    return [session_json(session, names.get(session.project, "")) for session in listed]


@history.command("list")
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
        shown, names = _sessions_json(store, listed), projects.names(store)
    if as_json:
        output.as_json(shown)
    elif not listed:
        output.note("No sessions. `recalletta import` reads the ones that your agents have kept.")
    else:
        rows = [
            (
                s.id[:SHORT_ID],
                times.ago(s.started_at),
                output.of(s.owner, s.agent),
                names[s.project],
                one_line(s.title, 70),
            )
            for s in listed
        ]
        output.table(rows, ("yellow", "dim", "cyan", "dim"))


@app.command()
def show(
    session_id: Annotated[
        str, typer.Argument(metavar="ID|last", help="Our id, the agent's, or the start of either.")
    ],
    project: ProjectName = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten tool traffic.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a session, with its digest and what was learned in it."""
    from recalletta.history import commits, digest, session_changes

    config = settings.load()
    with opened() as store:
        narrowed = project is not None or session_id.lower() == "last"
        readable = options.readable(store, config)
        scope = options.scope(store, config, project) if narrowed else readable
        session = sessions.find(store, session_id, scope)
        below = filter(readable.shows, sessions.subagents(store, session.id))
        links = commits.of_session(
            store, session_changes.checkout(store, config, session, os.curdir), session
        )
        shown = _sessions_json(store, [session])[0] | {
            "commits": [link.json() for link in links],
            "summary": summaries.of(store, session.id),
            "files": sessions.touched_files(store, session.id),
            "subagents": _sessions_json(store, below),
            "inherited": [message_json(m) for m in messages.inherited(store, session, readable)],
        }
        shown |= digest.of(store, session.id).json()
        own = messages.in_order(store, session.id)
        if as_json:
            output.as_json_ending_with(shown, "messages", map(message_json, own))
            return
        _print_heading(session, shown, [one_line(str(link), 120) for link in links])
        for message in own:
            _print_message(message, session.owner, full)


def _print_heading(session: Session, shown: Json, commits: list[str]) -> None:
    output.say((session.id[:SHORT_ID], "yellow"), "  ", (session.title, "bold"))
    at = f"{times.local(session.started_at):%Y-%m-%d %H:%M}"
    facts = [session.agent, shown["project"], session.branch, (session.commit or "")[:10], at]
    rows = [("Session", " · ".join(filter(None, facts))), ("Folder", session.cwd)]
    if session.owner:
        rows.append(("Owner", f"{session.owner}, who shares it with you"))
    if session.parent:
        inherited = f", after {plural(len(shown['inherited']), 'message')}" * bool(
            shown["inherited"]
        )
        rows.append((f"{str(session.relation).title()} of", session.parent[:SHORT_ID] + inherited))
    rows += (("Subagent", f"{s['id'][:SHORT_ID]} {s['title']}") for s in shown["subagents"])
    if shown["summary"]:
        rows.append(("Summary", f"{shown['summary']} (written by a model)"))
    if shown["files"]:
        rows.append(("Files", one_line(", ".join(shown["files"]), 400)))
    rows += (("Commit", commit) for commit in commits)
    summary = shown["digest"] | shown["learnings"]
    tools = [f"{name} ({count})" for name, count in summary["tools"].items()]
    for label, names in (("Topics", summary["topics"]), ("Tools", tools)):
        rows += [(label, one_line(", ".join(names), 400))] * bool(names)
    for name in ("decisions", "failed", "fixed", "left"):
        rows += ((name.replace("decisions", "decided").title(), text) for text in summary[name])
    output.table(rows, ("dim",))


def _print_message(message: Message, owner: str | None, full: bool) -> None:
    role, text = ROLES[message.type], message.text
    label = f"tool {message.type}{' (failed)' * message.failed}" if role == "tool" else role
    label = owner if owner and role == "user" else label
    if role == "tool" and not full:
        text = head_and_tail(text, _FOLDED_TOOL)
    output.say("\n", (label, _ROLE_STYLES[role]), (f"  {times.local(message.at):%H:%M}", "dim"))
    output.say((text, "dim" if role == "tool" else ""))
