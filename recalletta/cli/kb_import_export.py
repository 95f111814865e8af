"""`recalletta kb import` and `kb export`."""

from dataclasses import asdict
from pathlib import Path

import typer

from recalletta.actions.kb import export_entries, import_entries
from recalletta.cli import output, pin_proposals, viewer
from recalletta.cli.kb_scope import Global, open_scope
from recalletta.cli.options import AsJson, ProjectName
from recalletta.errors import RecallettaError
from recalletta.kb.import_export import TransferReport
from recalletta.text import plural


def import_folder(
    folder: Path, project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """Make entries of a folder's Markdown files, in this project unless -r or --global is given.

    A file that differs from its entry adds a version. It fails if no file could be imported.
    """
    if not folder.is_dir():
        raise RecallettaError(f"{folder} is not a folder.", fix="for one file, kb add PATH --file")
    with open_scope(project, is_global, create=True) as scope:
        viewer.require_may_write(scope.store, scope.config, scope.project)
        author = pin_proposals.identify_author(scope.store)
        report = import_entries(scope.store, scope.config, scope.project, folder, author)
    _print_report("Imported", report, as_json)
    if not (report.written or report.unchanged or report.proposed):
        raise RecallettaError(f"{folder} has no Markdown file that could be imported.")


def export_folder(
    folder: Path, project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """Write this project's entries, or the global ones, as Markdown files.

    Teammates' entries are left out. It fails if there is no entry, or one had to be skipped.
    """
    with open_scope(project, is_global) as scope:
        report = export_entries(scope.store, scope.project, folder)
    _print_report("Exported", report, as_json)
    if report.skipped:
        raise typer.Exit(1)


def _print_report(verb: str, report: TransferReport, as_json: bool) -> None:
    """Print each skipped or proposed file, and then the totals of an import or export."""
    for skipped in report.skipped:
        output.print_stderr(f"Skipped {skipped['path']}: {skipped['problem']}")
    for path in report.proposed:
        output.print_stderr(
            f"{path} is pinned, so its new text waits for the user (`recalletta pin --pending`)."
        )
    rest = f"{len(report.unchanged):,} unchanged, {len(report.skipped):,} skipped"
    output.print_result(
        as_json, asdict(report), f"{verb} {plural(len(report.written), 'file')}; {rest}."
    )
