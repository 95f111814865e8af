"""`recalletta forget`."""

import getpass
import sys
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files, redact, times
from recalletta.capture import upkeep
from recalletta.cli import output
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.config import Config
from recalletta.daemon import control
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID, Scrub, Session, session_json
from recalletta.search.index import Index
from recalletta.store import erasure, outbox, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.text import one_line, plural

_INDEX_WAIT = 600.0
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
        scrubs: list[Scrub] = []
        others = 0
        if text:
            scrubs, chosen, others = _holding(store, _read_secret())
        else:
            scope = sessions.Scope(
                project=None if project is None else projects.find(store, config, project).id,
                ended_before=None if before is None else times.parse_span(before)[0],
            )
            chosen = sessions.choose(store, ids or [], scope)
        if not (chosen or others):
            raise RecallettaError("Nothing stored matches that, so nothing was forgotten.")
        names = projects.names(store)
        if text:  # a title may hold the string, whole or cut short
            for session in chosen:
                session.title, session.cwd, session.branch = "", "", None
                session.commit, session.tags = None, []
        what = f"{'that text in ' * text}{plural(len(chosen), 'session')}"
        what += f" and {plural(others, 'other place')}, such as rules and entries" * bool(others)
        if not as_json:
            _list(chosen, names)
        service = None
        if not dry_run:
            output.confirm(f"Forget {what} for good?", yes)
            for scrub in scrubs:
                erasure.add_scrub(store, scrub)
            if not text:
                erasure.forget_sessions(store, [session.id for session in chosen])
            service = _finish(store, config)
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
        raise UsageError("The text on stdin is not UTF-8. Nothing was forgotten.") from None


def _holding(store: Store, secret: str) -> tuple[list[Scrub], list[Session], int]:
    """The scrubs for a string, whichever way its lines end, and the places that hold it."""
    plain = secret.replace("\r\n", "\n")
    spellings = {secret, plain, plain.replace("\n", "\r\n")}
    scrubs = [redact.make_scrub(spelling) for spelling in spellings]
    if any(secret in part for p in projects.select(store) for part in (p.name, *p.aliases)):
        output.note("That text also names a project's folder or remote, which stays known by it.")
    others = redaction.other_places_holding(store, spellings)
    return scrubs, redaction.sessions_holding(store, spellings), others


def _list(chosen: list[Session], names: dict[str, str]) -> None:
    output.table(
        [
            (
                s.id[:SHORT_ID],
                times.day(s.started_at),
                s.agent,
                names[s.project],
                one_line(s.title, 60),
            )
            for s in chosen[:_LISTED]
        ],
        ("yellow", "dim", "cyan", "dim"),
    )
    if len(chosen) > _LISTED:
        output.say(f"and {len(chosen) - _LISTED:,} more")


def _finish(store: Store, config: Config) -> str | None:
    """Erase what is derived, then tell the service. Returns `erased`, `queued` or None."""
    with output.progress("Erasing") as progress:
        if not upkeep.settle(store, config, Index(), _INDEX_WAIT, progress):
            output.note("Another program is using the store; the last traces go when it is done.")
    if not outbox.is_open(store):
        return None
    from recalletta.sync import uploader

    report = uploader.push(store, config, only_deletions=True)
    control.wake()
    if store.value("SELECT 1 FROM outbox WHERE rank = ?", outbox.DELETIONS):
        cause = report.error or "The service refused it."
        output.note(f"{cause} It is erased here; the service's turn is queued (`recalletta sync`).")
        return "queued"
    return "erased"
