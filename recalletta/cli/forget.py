"""`recalletta forget`."""

import getpass
import sys
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files, times
from recalletta.cli import output
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.errors import UsageError
from recalletta.model import SHORT_ID, Session, session_json
from recalletta.operations import forgetting
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.text import one_line

_LISTED = 20
_MOST_INPUT_BYTES = 2**20

app = typer.Typer()


@app.command()
def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    project: ProjectName = None,
    before: Annotated[
        str | None, typer.Option(metavar="DATE", help="Sessions that ended before this.")
    ] = None,
    text: Annotated[
        bool, typer.Option("--text", help="Scrub one string, read from stdin, everywhere.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase sessions, or one string, from the store, index, queue and service for good."""
    if text == bool(ids or project is not None or before is not None):
        raise UsageError("Say what to forget: IDs, -r or --before; or else --text alone.")
    config = settings.load()
    with Store() as store:
        if text:
            choice = forgetting.of_text(store, _read_secret())
        else:
            scope = sessions.Scope(
                project=None if project is None else projects.find(store, config, project).id,
                ended_before=None if before is None else times.parse_span(before)[0],
            )
            choice = forgetting.of_sessions(store, ids or [], scope)
        for note in choice.notes:
            output.note(note)
        chosen, what, names = choice.sessions, str(choice), projects.names(store)
        if not as_json:
            _list(chosen, names)
        service = None
        if not dry_run:
            output.confirm(f"Forget {what} for good?", yes)
            with output.progress("Erasing") as progress:
                outcome = forgetting.carry_out(store, config, choice, progress)
            for note in outcome.notes:
                output.note(note)
            service = outcome.service
    shown = [session_json(session, names[session.project]) for session in chosen]
    said = f"Would forget {what}." if dry_run else f"Forgot {what}."
    output.result(as_json, {"sessions": shown, "dry_run": dry_run, "service": service}, said)


def _read_secret() -> str:
    """From stdin, since an argument would stay in the shell's history."""
    if output.is_interactive():
        return getpass.getpass("The text to forget (not shown): ")
    try:
        return files.decode(sys.stdin.buffer.read(_MOST_INPUT_BYTES)).strip()
    except UnicodeDecodeError:
        raise UsageError(
            "The text on stdin is not UTF-8 or UTF-16. Nothing was forgotten."
        ) from None


def _list(chosen: list[Session], names: dict[str, str]) -> None:
    output.table(
        [
            (
                s.id[:SHORT_ID],
                times.day(s.started_at),
                output.of(s.owner, s.agent),
                names[s.project],
                one_line(s.title, 60),
            )
            for s in chosen[:_LISTED]
        ],
        ("yellow", "dim", "cyan", "dim"),
    )
    if len(chosen) > _LISTED:
        output.say(f"and {len(chosen) - _LISTED:,} more")
