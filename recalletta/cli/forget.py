"""`recalletta forget`."""

import getpass
import sys
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files, times
from recalletta.actions import forget as actions_forget
from recalletta.actions.forget import SessionChoice, TextChoice
from recalletta.cli import invoker, options, output, viewer
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.errors import UsageError
from recalletta.model import SHORT_ID, Json, Session, session_json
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
    everything: Annotated[
        bool,
        typer.Option("--all", help="With -r: also its rules, entries, pins and linked memories."),
    ] = False,
    match_case: Annotated[
        bool, typer.Option("--match-case", help="With --text: leave other letter cases alone.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase sessions, a project or one string from the store, index, queue and service for good."""
    if text == bool(ids or project is not None or before is not None):
        raise UsageError("Say what to forget: IDs, -r or --before; or else --text alone.")
    if (everything and text) or (match_case and not text):
        raise UsageError("--all goes with -r, and --match-case with --text.")
    config, is_agent = settings.load(), invoker.agent() is not None
    asks = not (yes or dry_run) and output.is_interactive()
    with Store() as store:
        choice: SessionChoice | TextChoice
        secret = _read_secret() if text else ""
        if text:
            choice = actions_forget.of_text(store, secret, any_case=not match_case)
        else:
            scope = sessions.Scope(
                project=None if project is None else options.any_project(store, config, project).id,
                ended_before=None if before is None else times.parse_span(before)[0],
            )
            choice = actions_forget.of_sessions(store, ids or [], scope, everything=everything)
            if not all(map(viewer.visible(store, config).shows, choice.sessions)):
                invoker.require_user("erase the sessions of a private project from outside it")
        # Excerpts help to decide. Afterwards they would only be one more copy of the text.
        quotes = not is_agent and (dry_run or not yes)
        for note in choice.notes:
            output.note(note)
        if not as_json:
            _list(_visible(store, choice.sessions, is_agent), projects.names(store))
            if isinstance(choice, TextChoice):
                _show_matches(choice, quotes)
            else:
                _show_rest(choice, is_agent)
        if asks and isinstance(choice, TextChoice) and choice.other_cases:
            offer = f" ({choice.offer()})" if as_json and quotes else ""
            if not output.agrees(f"Forget the other letter cases too{offer}?"):
                choice = actions_forget.of_text(store, secret, any_case=False)
        shown = _json(store, choice, is_agent, quotes)
        service = None
        if not dry_run:
            if choice.alters_orders:
                invoker.require_user("erase or alter rules or pinned text")
            output.confirm(f"Forget {choice} for good?", yes)
            with output.progress("Erasing") as progress:
                outcome = actions_forget.carry_out(store, config, choice, progress)
            for note in outcome.notes:
                output.note(note)
            service = outcome.service
    said = f"Would forget {choice}." if dry_run else f"Forgot {choice}."
    output.result(as_json, shown | {"dry_run": dry_run, "service": service}, said)


def _visible(store: Store, chosen: list[Session], is_agent: bool) -> list[Session]:
    """An agent gets no titles, and nothing of a private project, since it would repeat them."""
    if not is_agent:
        return chosen
    for session in chosen:
        actions_forget.blank(session)
    shown = filter(viewer.visible(store, settings.load()).shows, chosen)
    return [session for session in shown if not projects.is_private(store, session.project)]


def _json(store: Store, choice: SessionChoice | TextChoice, is_agent: bool, quotes: bool) -> Json:
    names, listed = projects.names(store), _visible(store, choice.sessions, is_agent)
    shown: Json = {"sessions": [session_json(s, names[s.project]) for s in listed]}
    if isinstance(choice, TextChoice):
        cases = choice.other_cases if quotes and choice.is_plain else {}
        shown |= {
            "whole_word": choice.is_plain,
            "any_case": choice.any_case,
            "files": choice.files,
            "excerpts": [excerpt._asdict() for excerpt in choice.excerpts] if quotes else [],
            "other_cases": [{"text": text, "count": count} for text, count in cases.items()],
        }
    elif choice.rest:
        shown["erased" if choice.everything else "stays"] = choice.rest.json(with_text=not is_agent)
    return shown


def _show_matches(choice: TextChoice, quotes: bool) -> None:
    if quotes:
        output.table(choice.excerpts, ("yellow",))
    if choice.files:
        output.say(f"In our files: {', '.join(choice.files)}. A backup among them is deleted.")
    output.say(choice.matching())
    if choice.other_cases and quotes:
        output.say(f"Other letter cases: {choice.offer()}. --match-case leaves them alone.")


def _show_rest(choice: SessionChoice, is_agent: bool) -> None:
    if staying := choice.staying():
        output.say(f"{staying} Add --all to erase that too.")
    if choice.rest and not is_agent:
        rows = choice.rest.rows()
        output.table(rows[:_LISTED], ("dim",))
        if len(rows) > _LISTED:
            output.say(f"and {len(rows) - _LISTED:,} more")


def _read_secret() -> str:
    """From stdin, since an argument would stay in the shell's history."""
    if output.is_interactive():
        return getpass.getpass("The text to forget (not shown): ")
    if len(data := sys.stdin.buffer.read(_MOST_INPUT_BYTES + 1)) > _MOST_INPUT_BYTES:
        raise UsageError("The text to forget must be 4 to 100,000 characters long.")
    try:
        return files.decode(data).strip()
    except files.NotText as error:
        raise UsageError(f"Cannot read stdin: {error}. Nothing was forgotten.") from None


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
