"""The command `forget`."""

import getpass
import sys
from typing import Annotated

import typer

from recalletta import config, files, times
from recalletta.actions.forget import (
    SessionSelection,
    TextSelection,
    clear_session_text,
    erase_selection,
    select_sessions,
    select_text,
)
from recalletta.cli import invoker, options, output, viewer
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.errors import UsageError
from recalletta.model import SHORT_ID_LENGTH, Json, Session, session_json
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.text import one_line

_MAX_ROWS = 20
_MAX_INPUT_BYTES = 2**20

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
    """Erase sessions, a project or one string from the store, index, queue and service for good.

    It shows what would go, and asks first. Only you, not an agent, may erase rules, pinned text, or
    a private project's sessions from outside it.
    """
    if text == bool(ids or project is not None or before is not None):
        raise UsageError("Say what to forget: IDs, -r or --before; or else --text alone.")
    if (everything and text) or (match_case and not text):
        raise UsageError("--all goes with -r, and --match-case with --text.")
    settings = config.load()
    is_agent = invoker.detect_agent() is not None
    can_ask = not (yes or dry_run) and output.is_interactive()
    with Store() as store:
        selection: SessionSelection | TextSelection
        secret = _read_secret() if text else ""
        if text:
            selection = select_text(store, secret, any_case=not match_case)
        else:
            scope = sessions.Scope(
                project=None
                if project is None
                else options.find_any_project(store, settings, project).id,
                ended_before=None if before is None else times.parse_span(before)[0],
            )
            selection = select_sessions(store, ids or [], scope, everything=everything)
            if not all(
                map(viewer.get_visible_scope(store, settings).is_visible, selection.sessions)
            ):
                invoker.require_user("erase the sessions of a private project from outside it")
        # Excerpts help to decide. Afterwards they would only be one more copy of the text.
        with_excerpts = not is_agent and (dry_run or not yes)
        for note in selection.notes:
            output.print_stderr(note)
        if not as_json:
            _print_sessions(
                _censor_for_agent(store, selection.sessions, is_agent), projects.names_by_id(store)
            )
            if isinstance(selection, TextSelection):
                _print_matches(selection, with_excerpts)
            else:
                _print_leftovers(selection, is_agent)
        if can_ask and isinstance(selection, TextSelection) and selection.other_cases:
            offer = f" ({selection.describe_other_cases()})" if as_json and with_excerpts else ""
            if not output.ask_yes_or_no(f"Forget the other letter cases too{offer}?"):
                selection = select_text(store, secret, any_case=False)
        data = _selection_to_json(store, selection, is_agent, with_excerpts)
        service = None
        if not dry_run:
            if selection.alters_instructions:
                invoker.require_user("erase or alter rules or pinned text")
            output.confirm(f"Forget {selection} for good?", yes)
            with output.show_progress("Erasing") as progress:
                outcome = erase_selection(store, settings, selection, progress)
            for note in outcome.notes:
                output.print_stderr(note)
            service = outcome.service
    summary = f"Would forget {selection}." if dry_run else f"Forgot {selection}."
    output.print_result(as_json, data | {"dry_run": dry_run, "service": service}, summary)


def _censor_for_agent(store: Store, chosen: list[Session], is_agent: bool) -> list[Session]:
    """Return the sessions that may be listed: all of them for the user, and no private one for an
    agent.

    For an agent, the title, folder, branch, commit and tags of every given session object are also
    blanked in place, since it would repeat them in its own transcript.
    """
    if not is_agent:
        return chosen
    for session in chosen:
        clear_session_text(session)
    shown = filter(viewer.get_visible_scope(store, config.load()).is_visible, chosen)
    return [session for session in shown if not projects.is_private(store, session.project)]


def _selection_to_json(
    store: Store, selection: SessionSelection | TextSelection, is_agent: bool, with_excerpts: bool
) -> Json:
    """Return what will be forgotten as JSON, with excerpts of the string only if `with_excerpts`.

    For an agent, private sessions and all stored text are left out, and the selection's session
    objects are blanked in place.
    """
    names = projects.names_by_id(store)
    listed = _censor_for_agent(store, selection.sessions, is_agent)
    data: Json = {"sessions": [session_json(s, names[s.project]) for s in listed]}
    if isinstance(selection, TextSelection):
        cases = selection.other_cases if with_excerpts and selection.is_plain else {}
        data |= {
            "whole_word": selection.is_plain,
            "any_case": selection.any_case,
            "files": selection.files,
            "excerpts": [excerpt._asdict() for excerpt in selection.excerpts]
            if with_excerpts
            else [],
            "other_cases": [{"text": text, "count": count} for text, count in cases.items()],
        }
    elif selection.leftovers:
        data["erased" if selection.everything else "stays"] = selection.leftovers.to_json(
            with_text=not is_agent
        )
    return data


def _print_matches(selection: TextSelection, with_excerpts: bool) -> None:
    """Print where a string was found and how it is matched, with excerpts if they are allowed."""
    if with_excerpts:
        output.print_table(selection.excerpts, ("yellow",))
    if selection.files:
        output.print_line(
            f"In our files: {', '.join(selection.files)}. A backup among them is deleted."
        )
    output.print_line(selection.describe_matching())
    if selection.other_cases and with_excerpts:
        output.print_line(
            f"Other letter cases: {selection.describe_other_cases()}. --match-case leaves them alone."
        )


def _print_leftovers(selection: SessionSelection, is_agent: bool) -> None:
    """Print the rules, entries and linked memories that a project has besides its sessions.

    If they will stay, their counts are printed with a hint to add `--all`. The first 20 are listed,
    except to an agent. Nothing is printed unless a whole project was selected.
    """
    if staying := selection.describe_leftovers():
        output.print_line(f"{staying} Add --all to erase that too.")
    if selection.leftovers and not is_agent:
        rows = selection.leftovers.format_rows()
        output.print_table(rows[:_MAX_ROWS], ("dim",))
        if len(rows) > _MAX_ROWS:
            output.print_line(f"and {len(rows) - _MAX_ROWS:,} more")


def _read_secret() -> str:
    """Read the string to forget from a hidden prompt or stdin, which keeps it out of shell history.

    Raise UsageError if stdin is too long, or is not text.
    """
    if output.is_interactive():
        return getpass.getpass("The text to forget (not shown): ")
    if len(data := sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)) > _MAX_INPUT_BYTES:
        raise UsageError("The text to forget must be 4 to 100,000 characters long.")
    try:
        return files.decode(data).strip()
    except files.NotText as error:
        raise UsageError(f"Cannot read stdin: {error}. Nothing was forgotten.") from None


def _print_sessions(chosen: list[Session], project_names: dict[str, str]) -> None:
    """Print a table of the first 20 sessions, and the number of any others."""
    output.print_table(
        [
            (
                s.id[:SHORT_ID_LENGTH],
                times.format_day(s.started_at),
                output.format_owned(s.owner, s.agent),
                project_names[s.project],
                one_line(s.title, 60),
            )
            for s in chosen[:_MAX_ROWS]
        ],
        ("yellow", "dim", "cyan", "dim"),
    )
    if len(chosen) > _MAX_ROWS:
        output.print_line(f"and {len(chosen) - _MAX_ROWS:,} more")
