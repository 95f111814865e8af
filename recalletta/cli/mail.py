"""`recalletta sessions`, `send` and `inbox`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files, times
from recalletta.cli import invoker, options, output
from recalletta.cli.options import AsJson, Limit, ProjectName
from recalletta.errors import RecallettaError, UsageError
from recalletta.mail import delivery, directory, presence, render
from recalletta.mail import send as mail_send
from recalletta.mail.directory import Directory, Member
from recalletta.mail.send import Sender
from recalletta.model import SHORT_ID
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.text import one_line

app = typer.Typer()

_PAUSED = "Memory is paused, and messages with it."
_MOST_INPUT_BYTES = 4 * mail_send.MOST_BYTES


@app.command()
def sessions(project: ProjectName = None, as_json: AsJson = False) -> None:
    """List the live sessions, the latest of your other machines, and those that ended lately."""
    with _opened() as (book, caller):
        listed = directory.current(_reachable(book, caller, project))
    if as_json:
        output.as_json([member.json() for member in listed])
    elif not listed:
        output.note(_PAUSED if book.policy.paused else "No session is live.")
    else:
        rows = [
            (m.id[:SHORT_ID], _state(m), m.presence.agent, m.project.name, one_line(m.title, 60))
            for m in listed
        ]
        output.table(rows, ("yellow", "bold", "cyan", "dim"))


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
    text = _text(words[project is None :])
    with _opened() as (book, caller):
        if book.policy.paused:
            raise RecallettaError(f"{_PAUSED} Nothing was sent.", fix="recalletta unpause")
        if not book.policy.allows(options.cwd()):
            raise RecallettaError("This folder is excluded from memory. Nothing was sent.")
        to = _reachable(book, caller, project)
        to = [directory.find(words[0], to)] if project is None else mail_send.others(caller, to)
        if project is not None and not (caller.agent or caller.project.isolated):
            caller = Sender(to[0].project)  # the user, who may name an isolated project
        sent = mail_send.send(book, caller, to, text)
        said = [mail_send.outlook(book, member) for member in to]
    output.result(as_json, [message.json() for message in sent], *said)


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
    with _opened() as (book, caller):
        if not book.store.is_read_only:
            delivery.settle(book.store)
        visible = book.visible(caller.project, to_user=not caller.agent)
        whose = caller.session if name is None else directory.find(name, visible).id
        list_mail = mail.list_sent if sent else mail.list_received
        ids = {member.id for member in visible}
        hidden = {here.id for here in presence.every()} - ids
        stored = delivery.with_receipts(book.store, list_mail(book.store, whose))
        found = [m for m in stored if m.recipient in ids and m.sender not in hidden]
    if as_json:
        output.as_json([message.json() for message in found[-limit:]])
    elif not found:
        output.note(_PAUSED if book.policy.paused else "There are no messages.")
    for message in [] if as_json else found[-limit:]:
        route = f"from {render.origin(message)} to {message.recipient[:SHORT_ID]}"
        output.say((message.state, "bold"), f"  {route}, ", (times.ago(message.sent_at), "dim"))
        output.say(render.quoted(message.text))


@contextmanager
def _opened() -> Iterator[tuple[Directory, Sender]]:
    config = settings.load()
    directory.require_enabled(config)
    named = invoker.sessions()
    with Store() as store:
        book = Directory(store, config)
        if member := book.caller(named, os.getppid()):
            yield book, Sender.of(member)
        else:  # an agent whose session is not known is still not the user
            session = next(iter(named), None)
            yield book, Sender(book.project_at(options.cwd()), session, invoker.agent())


def _reachable(book: Directory, caller: Sender, project: str | None) -> list[Member]:
    """Only the user, and only by naming it, reaches an isolated project from outside."""
    visible = book.visible(caller.project, to_user=not caller.agent)
    if project is None:
        return visible
    return book.named(project, options.cwd(), visible if caller.agent else book.everyone)


def _state(member: Member) -> str:
    if member.is_elsewhere:
        return f"elsewhere, {times.ago(member.presence.seen_at)}"
    return member.state


def _text(words: list[str]) -> str:
    if words not in ([], ["-"]):
        return " ".join(words)
    if not sys.stdin or (not words and sys.stdin.isatty()):
        raise UsageError("There is no text to send.", fix="give it as an argument, or on stdin")
    if len(data := sys.stdin.buffer.read(_MOST_INPUT_BYTES + 1)) > _MOST_INPUT_BYTES:
        raise mail_send.too_long()
    try:
        return files.decode(data)
    except files.NotText as error:
        raise UsageError(f"Cannot read stdin: {error}. Nothing was sent.") from None
