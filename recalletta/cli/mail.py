"""`recalletta sessions`, `send` and `inbox`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files, times
from recalletta.actions import mail
from recalletta.cli import invoker, options, output
from recalletta.cli.options import AsJson, Limit, ProjectName
from recalletta.errors import UsageError
from recalletta.mail import render
from recalletta.mail.directory import Member
from recalletta.mail.send import MAX_BYTES, make_too_long_error
from recalletta.model import SHORT_ID_LENGTH
from recalletta.store.database import Store
from recalletta.text import one_line

app = typer.Typer()

_MAX_INPUT_BYTES = 4 * MAX_BYTES


@app.command()
def sessions(project: ProjectName = None, as_json: AsJson = False) -> None:
    """List the live sessions, the latest of your other machines, and those that ended lately.

    It covers all projects unless -r names one.
    """
    with _open_client() as client:
        listed = mail.list_live_sessions(client, project)
    if as_json:
        output.print_json([member.json() for member in listed])
    elif not listed:
        output.print_stderr(
            mail.PAUSED if client.directory.policy.paused else "No session is live."
        )
    else:
        rows = [
            (
                m.id[:SHORT_ID_LENGTH],
                _format_state(m),
                m.presence.agent,
                m.project.name,
                one_line(m.title, 60),
            )
            for m in listed
        ]
        output.print_table(rows, ("yellow", "bold", "cyan", "dim"))


@app.command()
def send(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID] [TEXT]", help="With no TEXT, or with -, stdin is sent."),
    ] = None,
    project: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Send a message to a live session, or with -r to all the others of a project."""
    if project is None and not words:
        raise UsageError("Say whom the message is for: ID or -r.", fix="recalletta sessions")
    words = words or []
    text = _read_text(words[1:] if project is None else words)
    with _open_client() as client:
        if project is None:
            result = mail.send_to_session(client, words[0], text)
        else:
            result = mail.send_to_project(client, project, text)
    output.print_result(as_json, [message.json() for message in result.sent], *result.forecasts)


@app.command()
def inbox(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="A session; else the calling one, or all of them."),
    ] = None,
    sent: Annotated[bool, typer.Option("--sent", help="What it sent, not what it got.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show the latest messages, each waiting or delivered. Looking delivers nothing."""
    with _open_client() as client:
        latest = mail.list_mail(client, name, sent=sent)[-limit:]
    if as_json:
        output.print_json([message.json() for message in latest])
        return
    if not latest:
        output.print_stderr(
            mail.PAUSED if client.directory.policy.paused else "There are no messages."
        )
    for message in latest:
        route = f"from {render.describe_sender(message)} to {message.recipient[:SHORT_ID_LENGTH]}"
        output.print_line(
            (message.state, "bold"), f"  {route}, ", (times.format_ago(message.sent_at), "dim")
        )
        output.print_line(render.quote(message.text))


@contextmanager
def _open_client() -> Iterator[mail.MailClient]:
    """Open the store, and yield the mail client of the session or terminal that runs this command.

    Raise if mail is turned off.
    """
    config = settings.load()
    with Store() as store:
        yield mail.identify_client(
            store,
            config,
            options.get_cwd,
            invoker.get_session_ids(),
            invoker.get_parent_pid(),
            invoker.detect_agent(),
        )


def _format_state(member: Member) -> str:
    """Return a session's state or, for one on another machine, when it was last seen."""
    if member.is_remote:
        return f"elsewhere, {times.format_ago(member.presence.seen_at)}"
    return member.state


def _read_text(words: list[str]) -> str:
    """Return the text to send: the arguments, or stdin if there are none or only `-`.

    Raise if stdin is too long or is not text, or if there are no arguments and nothing is piped in.
    """
    if words not in ([], ["-"]):
        return " ".join(words)
    if not sys.stdin or (not words and sys.stdin.isatty()):
        raise UsageError("There is no text to send.", fix="give it as an argument, or on stdin")
    if len(data := sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)) > _MAX_INPUT_BYTES:
        raise make_too_long_error()
    try:
        return files.decode(data)
    except files.NotText as error:
        raise UsageError(f"Cannot read stdin: {error}. Nothing was sent.") from None
