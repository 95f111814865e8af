"""The commands `import` and `export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from recalletta import config, files
from recalletta.actions import daemon_control, history_import
from recalletta.capture import export_file, importer
from recalletta.cli import invoker, options, output, pin_proposals
from recalletta.cli.options import AsJson, ProjectName
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID_LENGTH
from recalletta.store import redaction, sessions
from recalletta.store.database import Store
from recalletta.store.replication import serialize
from recalletta.text import plural

_MAX_LISTED_PROBLEMS = 10

app = typer.Typer()


class ExportFormat(StrEnum):
    """The file formats that `export` writes."""

    jsonl = "jsonl"
    markdown = "markdown"


@app.command("import")
def import_history(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Transcripts, exports or folders of them; else every agent's own folder."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Import every agent's transcripts, or the given transcripts and exports.

    It proposes the preferences that it finds in your prompts as candidates, for `confirm`. It is
    safe to interrupt, and to run again. It fails if a file could not be read in full. Only you, not
    an agent, may import an export that changes rules or pins.
    """
    pin_proposals.guard_import(paths or [])
    if paths and _would_change_rules(paths):
        invoker.require_user("import an export that holds rules")
    summary = run_import(paths or [])
    data = {**vars(summary), "sessions": len(summary.sessions)}
    output.print_result(as_json, data, describe_import(summary), *describe_candidates(summary))
    if summary.failed:
        raise typer.Exit(1)


def _would_change_rules(paths: list[Path]) -> bool:
    """Return whether any export among these paths would add or change rules if it were imported."""
    with Store() as store:
        jobs = importer.list_jobs(store, paths)
    return any(export_file.changes_rules(Path(path)) for agent, path, _ in jobs if agent is None)


def run_import(
    paths: list[Path], project: Path | None = None, first: Path | None = None
) -> importer.ImportSummary:
    """Import these paths, or with none all agents' history, and return the totals.

    `project` and `first` are as in `history_import.import_history`. Progress and problems go to
    stderr, and the daemon is woken even after an error.
    """
    try:
        summary = history_import.import_history(paths, output.show_progress, project, first)
    except KeyboardInterrupt:
        output.print_stderr(
            "Interrupted. What was read is kept; run `recalletta import` to carry on."
        )
        raise
    finally:
        daemon_control.wake()
    for problem in summary.problems[:_MAX_LISTED_PROBLEMS]:
        output.print_stderr(f"{problem['path']}: {problem['problem']}")
    if (more := len(summary.problems) - _MAX_LISTED_PROBLEMS) > 0:
        output.print_stderr(f"And {more:,} more; `recalletta status --json` lists them.")
    return summary


def describe_import(summary: importer.ImportSummary) -> str:
    """Return the sentences that say what an import read, restored, skipped and could not read."""
    counts = f"{plural(summary.messages, 'message')} in {plural(len(summary.sessions), 'session')}"
    parts = []
    if summary.messages:
        parts.append(f"Imported {counts} from {plural(summary.files, 'file')}.")
    if summary.knowledge:
        parts.append(f"Restored {plural(summary.knowledge, 'change')} to rules, entries and pins.")
    if not (parts or summary.remaining):
        parts.append("Nothing new to import.")
    if summary.remaining:
        more = plural(summary.remaining, "more file follows", "more files follow")
        parts.append(f"{more} in the background: see `recalletta status`.")
    if summary.withheld:
        parts.append(f"Left out {plural(summary.withheld, 'excluded file')}.")
    if summary.failed:
        parts.append(f"Could not read all of {plural(summary.failed, 'file')}.")
    return " ".join(parts)


def describe_candidates(summary: importer.ImportSummary) -> list[str]:
    """Return the line that says how many candidates wait after an import, or none if none does."""
    if not summary.candidates:
        return []
    found = (
        f"Found {plural(summary.proposed, 'possible rule')} in your prompts. "
        if summary.proposed
        else ""
    )
    waiting = plural(summary.candidates, "candidate waits", "candidates wait")
    return [f"{found}{waiting} for you: run `recalletta confirm`."]


@app.command()
def export(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Else all sessions.")
    ] = None,
    project: ProjectName = None,
    form: Annotated[
        ExportFormat | None,
        typer.Option("--format", case_sensitive=False, help="jsonl, unless the file ends in .md."),
    ] = None,
    destination: Annotated[
        Path | None, typer.Option("-o", "--output", help="A file, in place of stdout.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write your sessions as JSON lines that `import` reads back, or as Markdown.

    It covers all projects unless IDs or -r are given. Without IDs, JSON lines also hold rules,
    entries and pins. The current redaction patterns are applied to the store first. A teammate's
    session cannot be exported.
    """
    if as_json and form == ExportFormat.markdown:
        raise UsageError("--json and --format markdown do not go together.")
    has_markdown_suffix = (
        not as_json and destination and destination.suffix.lower() in (".md", ".markdown")
    )
    form = form or (ExportFormat.markdown if has_markdown_suffix else ExportFormat.jsonl)
    settings = config.load()
    with Store() as store:
        redaction.redact_stored_text(store, redaction.load(store, settings))
        project_id = (
            None if project is None else options.find_visible_project(store, settings, project).id
        )
        scope = replace(options.get_readable_scope(store, settings), project=project_id)
        if (scope.hidden_projects or scope.hidden_sessions) and not (ids or project_id):
            invoker.require_user("export everything, since some of it is private")
            scope = sessions.Scope()
        chosen = sessions.resolve_with_subagents(store, ids or [], replace(scope, own_only=not ids))
        if foreign := next((session for session in chosen if session.owner), None):
            raise RecallettaError(
                f"Session {foreign.id[:SHORT_ID_LENGTH]} is {foreign.owner}'s. Nothing was exported.",
                fix=f"read it with `recalletta show {foreign.id[:SHORT_ID_LENGTH]}`",
            )
        with _open_destination(destination) as out:
            if form == ExportFormat.markdown:
                export_file.write_markdown(store, chosen, out)
            else:
                dumped = serialize.export_changes(
                    store, chosen, is_whole=not ids, project=scope.project
                )
                export_file.write_jsonl(dumped, out)
    if destination:
        output.print_stderr(f"Exported {plural(len(chosen), 'session')} to {destination}.")


@contextmanager
def _open_destination(destination: Path | None) -> Iterator[BinaryIO]:
    """Yield the binary stream to export to, which is stdout for None.

    A regular file is replaced atomically, and a device or pipe is written directly. A failure to
    write either raises RecallettaError.
    """
    if destination is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    is_stream = destination.exists() and not destination.is_file()
    try:
        with destination.open("wb") if is_stream else files.open_atomically(destination) as file:
            yield file
    except OSError as error:
        raise RecallettaError(
            f"Could not write {destination}: {error.strerror}. Nothing was exported.",
            fix="give -o another place",
        ) from None
