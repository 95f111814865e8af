"""`recalletta kb`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import times
from recalletta.actions import forget
from recalletta.actions import search as actions_search
from recalletta.cli import editor, options, output, pin, pin_proposals, search_results, viewer
from recalletta.cli.options import AsJson, Limit, ProjectName, Yes
from recalletta.config import Config
from recalletta.errors import Conflict, RecallettaError, UsageError
from recalletta.kb import changes, import_export, paths
from recalletta.kb import entries as kb_entries
from recalletta.model import SHORT_ID, Json
from recalletta.store import kb, projects, redaction
from recalletta.store.database import Store
from recalletta.store.kb import Entry
from recalletta.store.sessions import Scope
from recalletta.text import plural, storable

app = typer.Typer()
group = typer.Typer(help="Keep Markdown notes that every agent can find.", no_args_is_help=True)
app.add_typer(group, name="kb")

Name = Annotated[str, typer.Argument(metavar="PATH", help="The entry's path, or its id.")]
Text = Annotated[str | None, typer.Argument(help="Else --file, standard input or $EDITOR.")]
File = Annotated[Path | None, typer.Option("--file", help="Take the text from this file.")]
Global = Annotated[bool, typer.Option("--global", help="The entries that all projects share.")]


@dataclass
class Shelf:
    """The entries that `-r` and `--global` choose."""

    store: Store
    config: Config
    project: str | None  # None for the global ones

    @property
    def redact(self) -> kb_entries.Redact:
        return redaction.current(self.store, self.config).text

    def entry(self, spelling: str, *, or_global: bool = False) -> Entry:
        """To read, a global entry will do. To change one, it must be asked for."""
        shelves = [self.project, None] if or_global else [self.project]
        visible = viewer.visible(self.store, self.config)
        if found := paths.entry(self.store, spelling, shelves, visible):
            return found
        fix = (
            "add --global"
            if paths.entry(self.store, spelling, [None], visible)
            else "recalletta kb list"
        )
        which = "entry of this project" if self.project else "global entry"
        raise RecallettaError(f"{spelling!r} is no {which}.", fix=fix)

    def own(self, spelling: str) -> Entry:
        return paths.own(self.entry(spelling))

    def json(self, entry: Entry) -> Json:
        return entry.json(projects.names(self.store))

    def add(self, path: str, text: str) -> changes.Written:
        viewer.require_may_write(self.store, self.config, self.project)
        author, redact = pin_proposals.author(self.store), self.redact
        with self.store.transaction():
            changes.require_free(self.store, self.project, path)
            return changes.write(self.store, redact, self.project, path, text, author)

    def replace(self, seen: Entry, text: str) -> changes.Written:
        """Save the next version. If another came after `seen`, show it and ask first."""
        store, redact = self.store, self.redact
        viewer.require_may_write(store, self.config, seen.project)
        author = pin_proposals.author(store, seen)
        while True:
            try:
                with store.transaction():
                    entry = changes.unchanged(store, seen.id, seen.version.number)
                    return changes.write(store, redact, entry.project, entry.path, text, author)
            except Conflict:
                latest = self.own(seen.id)
                output.note(f"{latest.path} has changed since you began to edit it:")
                output.note(changes.difference(seen.version.text, latest.version.text))
                _note_rivals(latest)
                question = "Save yours as the next version? The other stays in the history."
                if not (output.is_interactive() and output.agrees(question)):
                    raise
                seen = latest

    def report(self, written: changes.Written, before: Entry | None, as_json: bool) -> None:
        entry = written.entry
        if written.was_redacted:
            output.note("What looked like a secret was replaced.")
        if written.proposal:
            pin_proposals.report(as_json, self.json(entry), written.proposal)
            return
        done = "Unchanged:" if entry == before else "Saved"
        said = f"{done} {entry.path}, version {entry.version.number} ({entry.id[:SHORT_ID]})."
        output.result(as_json, self.json(entry), said)


@contextmanager
def _shelf(project: str | None, is_global: bool, *, create: bool = False) -> Iterator[Shelf]:
    if project is not None and is_global:
        raise UsageError("Give -r or --global, not both.")
    config = settings.load()
    with Store() as store:
        if is_global:
            yield Shelf(store, config, None)
        elif create:
            yield Shelf(store, config, options.taken_project(store, config, project).id)
        else:
            yield Shelf(
                store, config, options.known_project(store, config, project) or kb.NO_PROJECT
            )


def _note_rivals(entry: Entry) -> None:
    if said := entry.rivalry(f"recalletta kb show {entry.id[:SHORT_ID]} --version {{}}"):
        output.note(f"This entry was {said}. The next edit settles it; all versions are kept.")


@group.command()
def add(
    path: Annotated[str, typer.Argument(help="Such as deploy/staging.md.")],
    text: Text = None,
    file: File = None,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Write a new entry."""
    with _shelf(project, is_global, create=True) as shelf:
        path = kb_entries.new_path(shelf.redact, path)
        if kb.at(shelf.store, shelf.project, path):
            raise RecallettaError(
                f"{path} exists, and was left as it is.",
                fix="to replace its text, use `recalletta kb edit` in place of `kb add`",
            )
        with editor.text(text, file, "") as written:
            shelf.report(shelf.add(path, written), None, as_json)


@group.command()
def edit(
    path: Name,
    text: Text = None,
    file: File = None,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Replace an entry's text. The earlier versions are kept."""
    with _shelf(project, is_global) as shelf:
        entry = shelf.own(path)
        _note_rivals(entry)
        with editor.text(text, file, entry.version.text) as written:
            shelf.report(shelf.replace(entry, written), entry, as_json)


@group.command()
def show(
    path: Name,
    version: Annotated[int | None, typer.Option(metavar="N", help="An earlier version.")] = None,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Print an entry's text."""
    with _shelf(project, is_global) as shelf:
        entry = paths.as_of(shelf.store, shelf.entry(path, or_global=True), version)
        if entry.owner and not as_json:
            output.note(f"This is {entry.owner}'s, who shares it with you.")
        if entry.version.author == "agent" and not as_json:
            output.note("An agent wrote this version.")
        if not as_json:
            _note_rivals(entry)
        waiting = pin_proposals.waiting(shelf.store, entry)
        if waiting and not as_json:
            output.note("An agent's change to it waits for the user: `recalletta pin --pending`.")
        shown = shelf.json(entry) | {"text": entry.version.text, "proposals": waiting}
        output.result(as_json, shown, entry.version.text)


@group.command("list")
def list_entries(
    project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """List this project's entries, and the global ones."""
    with _shelf(project, is_global) as shelf:
        listed = kb.listed(shelf.store, Scope(shelf.project or kb.NO_PROJECT))
        names = projects.names(shelf.store)
        waiting = {entry.id: pin_proposals.waiting(shelf.store, entry) for entry in listed}
    if as_json:
        output.as_json([entry.json(names) | {"proposals": waiting[entry.id]} for entry in listed])
    elif not listed:
        output.note("No entries. `recalletta kb add PATH` writes one.")
    else:
        rows = [pin.row(entry, names, waiting[entry.id]) for entry in listed]
        output.table(rows, ("yellow", "bold", "dim"))


@group.command()
def search(
    query: Annotated[list[str], typer.Argument(help="Plain words; there is no syntax.")],
    limit: Limit = 10,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Search entries, of all projects unless one is named."""
    words = storable(" ".join(query))
    with _shelf(project, is_global) as shelf:
        store = shelf.store
        scope = Scope(kb.NO_PROJECT) if is_global else options.scope(store, shelf.config, project)
        found, names = (
            actions_search.search(store, words, scope, limit, [], ["kb"]),
            projects.names(store),
        )
    search_results.show([actions_search.json(hit, names) for hit in found], words, as_json)


@group.command()
def move(
    path: Name,
    new_path: str,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Give an entry another path. Its id, versions and pin stay."""
    with _shelf(project, is_global) as shelf:
        entry, target = shelf.own(path), kb_entries.new_path(shelf.redact, new_path)
        author = pin_proposals.author(shelf.store, entry, "move")
        if proposal := changes.apply(shelf.store, entry, "move", author, target):
            pin_proposals.report(as_json, shelf.json(entry), proposal)
            return
        shown = shelf.json(entry) | {"path": target}
    output.result(as_json, shown, f"Moved {entry.path} to {target}.")


@group.command()
def remove(
    path: Name,
    project: ProjectName = None,
    is_global: Global = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase an entry and all its versions for good."""
    with _shelf(project, is_global) as shelf:
        entry = shelf.own(path)
        what = f"{entry.path} and its {plural(entry.version.number, 'version')}"
        output.confirm(f"Erase {what} for good?", yes)
        author = pin_proposals.author(shelf.store, entry, "erase")
        with shelf.store.transaction():
            entry = changes.unchanged(shelf.store, entry.id, entry.version.number)
            proposal = changes.apply(shelf.store, entry, "erase", author)
        if proposal:
            pin_proposals.report(as_json, shelf.json(entry), proposal)
            return
        with output.progress("Erasing") as progress:
            outcome = forget.finish(shelf.store, shelf.config, progress)
        for note in outcome.notes:
            output.note(note)
        output.result(as_json, shelf.json(entry), f"Erased {what}.")


@group.command()
def history(
    path: Name, project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """List an entry's versions, newest first."""
    with _shelf(project, is_global) as shelf:
        entry = shelf.entry(path, or_global=True)
        versions = kb.versions(shelf.store, entry)
    if as_json:
        output.as_json([v.json() | {"text": v.text, "owner": entry.owner} for v in versions])
    else:
        by = {"user": entry.owner or "user", "agent": output.of(entry.owner, "agent")}
        rows = [
            (str(v.number), f"{times.local(v.at):%Y-%m-%d %H:%M}", by[v.author], kb.title(v.text))
            for v in versions
        ]
        output.table(rows, ("yellow", "dim", "cyan"))
        _note_rivals(entry)


@group.command("import")
def import_folder(
    folder: Path, project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """Make entries of a folder's Markdown files. A file that differs adds a version."""
    if not folder.is_dir():
        raise RecallettaError(f"{folder} is not a folder.", fix="for one file, kb add PATH --file")
    with _shelf(project, is_global, create=True) as shelf:
        viewer.require_may_write(shelf.store, shelf.config, shelf.project)
        author = pin_proposals.author(shelf.store)
        report = import_export.take(shelf.store, shelf.redact, shelf.project, folder, author)
    _report("Imported", report, as_json)
    if not (report.written or report.unchanged or report.proposed):
        raise RecallettaError(f"{folder} has no Markdown file that could be imported.")


@group.command("export")
def export_folder(
    folder: Path, project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """Write this project's entries, or the global ones, as Markdown files."""
    with _shelf(project, is_global) as shelf:
        if not (entries := kb.select(shelf.store, f"project IS ? AND {kb.OWN}", shelf.project)):
            raise RecallettaError("There are no such entries to export.", fix="recalletta kb list")
        report = import_export.give(shelf.store, entries, folder)
    _report("Exported", report, as_json)
    if report.skipped:
        raise typer.Exit(1)


def _report(done: str, report: import_export.Report, as_json: bool) -> None:
    for skipped in report.skipped:
        output.note(f"Skipped {skipped['path']}: {skipped['problem']}")
    for path in report.proposed:
        output.note(
            f"{path} is pinned, so its new text waits for the user (`recalletta pin --pending`)."
        )
    rest = f"{len(report.unchanged):,} unchanged, {len(report.skipped):,} skipped"
    output.result(as_json, asdict(report), f"{done} {plural(len(report.written), 'file')}; {rest}.")
