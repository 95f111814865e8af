"""`recalletta show`, which prints one session, or one place in it."""

import os
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import times
from recalletta.actions import session_excerpt
from recalletta.actions.session_excerpt import SessionExcerpt
from recalletta.actions.sessions import (
    SessionStructure,
    describe_sessions,
    display_text,
    find_commits,
    format_usage,
    load_details,
    load_structure,
)
from recalletta.cli import options, output
from recalletta.cli.open_store import open_current_store
from recalletta.cli.options import AsJson, ProjectName
from recalletta.history import key_sentences, withdrawn_rules
from recalletta.message_marks import list_marks
from recalletta.model import (
    ROLES,
    SHORT_ID_LENGTH,
    Json,
    Message,
    Session,
    message_json,
)
from recalletta.store import message_positions, sessions
from recalletta.text import one_line, plural

_ROLE_STYLES = {"user": "bold green", "assistant": "bold blue", "tool": "dim"}
_DIGEST_LABELS = {"decisions": "Decided", "failed": "Failed", "fixed": "Fixed", "left": "Left"}

app = typer.Typer()


@app.command()
def show(
    session_id: Annotated[
        str,
        typer.Argument(
            metavar="ID|last",
            help="Our id, the agent's, or the start of either. ID@N opens at position N.",
        ),
    ],
    project: ProjectName = None,
    at: Annotated[
        int | None, typer.Option("--at", metavar="N", help="Open at this position.")
    ] = None,
    query: Annotated[
        str, typer.Option("--query", metavar="TEXT", help="Open at the best-matching message.")
    ] = "",
    full: Annotated[
        bool,
        typer.Option("--full", help="Do not shorten tool traffic, or the message at the position."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print a session, with its digest and what was learned in it.

    With a position or a query, print only a few thousand characters around that place.
    `last` is your latest session in any project, unless -r names one.
    """
    config = settings.load()
    with open_current_store() as store:
        is_narrowed = project is not None or session_excerpt.is_last(session_id)
        readable = options.get_readable_scope(store, config)
        scope = options.build_scope(store, config, project) if is_narrowed else readable
        session, at = session_excerpt.resolve_place(store, session_id, scope, at)
        described = describe_sessions(store, [session])[0]
        for note in [] if as_json else withdrawn_rules.list_notes(store, session):
            output.print_line((note, "yellow"))
        if at is not None or query.strip():
            excerpt = session_excerpt.load_excerpt(store, session, at, query, full=full)
            if as_json:
                output.print_json(described | _excerpt_json(excerpt))
            else:
                _print_excerpt(session, described["project"], excerpt)
            return
        details = load_details(store, session, readable)
        structure = load_structure(store, session, readable)
        commits = find_commits(store, config, session, os.curdir)
        heading = described | {
            "commits": [commit.to_json() for commit in commits],
            "summary": details.summary,
            "files": sessions.touched_files(store, session.id),
            "subagents": describe_sessions(store, details.subagents),
            "inherited": [message_json(message) for message in details.inherited],
        }
        heading |= details.digest.to_json() | structure.to_json()
        conversation = message_positions.iter_all(store, session.id)
        if as_json:
            listed = (_positioned_json(*each) for each in conversation)
            output.print_json_streaming(heading, "messages", listed)
            return
        _print_heading(
            session, heading, structure, [one_line(str(commit), 120) for commit in commits]
        )
        for position, message in conversation:
            labelled = position if ROLES[message.type] == "user" else None
            _print_message(message, session.owner, labelled, display_text(message, full=full))


def _print_heading(
    session: Session, heading: Json, structure: SessionStructure, commits: list[str]
) -> None:
    """Print a session's title, then a table of its origin, relatives, structure, summary, files,
    commits and digest.
    """
    output.print_line((session.id[:SHORT_ID_LENGTH], "yellow"), "  ", (session.title, "bold"))
    began = f"{times.to_local(session.started_at):%Y-%m-%d %H:%M}"
    facts = [session.agent, heading["project"], session.branch, (session.commit or "")[:10], began]
    rows = [("Session", " · ".join(filter(None, facts))), ("Folder", session.cwd)]
    if session.owner:
        rows.append(("Owner", f"{session.owner}, who shares it with you"))
    if session.parent:
        parent = session.parent[:SHORT_ID_LENGTH]
        if heading["inherited"]:
            parent += f", after {plural(len(heading['inherited']), 'message')}"
        rows.append((f"{str(session.relation).title()} of", parent))
    for subagent in heading["subagents"]:
        rows.append(("Subagent", f"{subagent['id'][:SHORT_ID_LENGTH]} {subagent['title']}"))
    rows += _list_structure_rows(session, structure)
    if heading["summary"]:
        rows.append(("Summary", f"{heading['summary']} (written by a model)"))
    if heading["files"]:
        rows.append(("Files", one_line(", ".join(heading["files"]), 400)))
    rows += (("Commit", commit) for commit in commits)
    digest = heading["digest"] | heading["learnings"]
    tools = [f"{name} ({count})" for name, count in digest["tools"].items()]
    for label, names in (("Topics", digest["topics"]), ("Tools", tools)):
        if names:
            rows.append((label, one_line(", ".join(names), 400)))
    todos = [one_line(todo, key_sentences.MAX_LENGTH) for todo in structure.open_todos]
    for key, label in _DIGEST_LABELS.items():
        rows += ((label, sentence) for sentence in digest[key] if sentence not in todos)
    rows += (("To do", todo) for todo in todos)
    output.print_table(rows, ("dim",))


def _list_structure_rows(session: Session, structure: SessionStructure) -> list[tuple[str, str]]:
    """Return the table's rows for a session's name, plans, models and pull requests."""
    rows = [("Name", structure.name)] if structure.name else []
    related = [("Planned in", structure.planned_in)]
    related += (("Carried out in", other) for other in structure.carried_out_in)
    for label, other in related:
        if other:
            rows.append((label, f"{other.id[:SHORT_ID_LENGTH]} {other.title}"))
    rows += (("Model", line) for line in format_usage(session))
    return rows + [("Pull request", address) for address in structure.pull_requests]


def _print_excerpt(session: Session, project: str, excerpt: SessionExcerpt) -> None:
    """Print a session's title and origin, the messages of an excerpt, and how to read on."""
    output.print_line((session.id[:SHORT_ID_LENGTH], "yellow"), "  ", (session.title, "bold"))
    opened = next(part.message for part in excerpt.parts if part.position == excerpt.position)
    facts = [session.agent, project, session.branch, times.format_day(opened.at)]
    if session.owner:
        facts.append(f"shared by {session.owner}")
    if session.parent:
        facts.append(f"{session.relation} of {session.parent[:SHORT_ID_LENGTH]}")
    facts.append(f"opened at @{excerpt.position} of {excerpt.last_position}")
    for line in (" · ".join(filter(None, facts)), *session_excerpt.format_match_notes(excerpt)):
        output.print_line((line, "dim"))
    for part in excerpt.parts:
        if count := excerpt.omitted.get(part.position):
            output.print_line((f"[{plural(count, 'message')} left out]", "dim"))
        if part.is_line:
            label = _format_label(part.message, session.owner, part.position)
            output.print_line((f"{label}: {part.text}", "dim"))
        else:
            _print_message(part.message, session.owner, part.position, part.text)
    ways_on = session_excerpt.format_ways_on(session, excerpt, "`recalletta show {}`", "--full")
    output.print_line("\n", (ways_on, "dim"))


def _excerpt_json(excerpt: SessionExcerpt) -> Json:
    """Return the fields that an excerpt adds to a session's JSON. Its messages are whole."""
    return {
        "position": excerpt.position,
        "last_position": excerpt.last_position,
        "earlier": excerpt.earlier,
        "later": excerpt.later,
        "other_matches": excerpt.other_matches,
        "missing_words": excerpt.missing_words,
        "messages": [_positioned_json(part.position, part.message) for part in excerpt.parts],
    }


def _positioned_json(position: int, message: Message) -> Json:
    """Return a message as JSON, with its position."""
    return message_json(message) | {"position": position}


def _print_message(message: Message, owner: str | None, position: int | None, text: str) -> None:
    """Print the text that is shown of a message, under its label and time."""
    role = ROLES[message.type]
    label = _format_label(message, owner, position)
    output.print_line(
        "\n", (label, _ROLE_STYLES[role]), (f"  {times.to_local(message.at):%H:%M}", "dim")
    )
    output.print_line((text, "dim" if role == "tool" or message.undone else ""))


def _format_label(message: Message, owner: str | None, position: int | None) -> str:
    """Return a message's position, if one is given, its speaker and its marks.

    `owner` is the teammate who shared the session, if any, whose name then replaces "user".
    """
    role = ROLES[message.type]
    if role == "tool":
        label = f"tool {message.type}"
    elif role == "user" and owner:
        label = owner
    else:
        label = role
    if marks := list_marks(message):
        label += f" ({', '.join(marks)})"
    return label if position is None else f"@{position} {label}"
