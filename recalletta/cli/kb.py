"""`recalletta kb`: the commands that read and change entries of the knowledge base."""

from pathlib import Path
from typing import Annotated

import typer

from recalletta import times
from recalletta.actions.kb import create_entry, erase_entry, update_entry, validate_path
from recalletta.cli import (
    editor,
    kb_import_export,
    options,
    output,
    pin,
    pin_proposals,
    viewer,
)
from recalletta.cli.kb_scope import EntryScope, Global, open_scope
from recalletta.cli.options import AsJson, Limit, ProjectName, Yes
from recalletta.errors import EditConflict, RecallettaError
from recalletta.kb import changes, lookup
from recalletta.kb import pin_proposals as kb_pin_proposals
from recalletta.kb.changes import WriteResult
from recalletta.model import SHORT_ID_LENGTH
from recalletta.store import kb, projects
from recalletta.store.kb import EntryRow
from recalletta.store.sessions import Scope
from recalletta.text import plural, to_storable

app = typer.Typer()
group = typer.Typer(help="Keep Markdown notes that every agent can find.", no_args_is_help=True)
app.add_typer(group, name="kb")

Name = Annotated[str, typer.Argument(metavar="PATH", help="The entry's path, or its id.")]
Text = Annotated[str | None, typer.Argument(help="Else --file, standard input or $EDITOR.")]
File = Annotated[Path | None, typer.Option("--file", help="Take the text from this file.")]


@group.command()
def add(
    path: Annotated[str, typer.Argument(help="Such as deploy/staging.md.")],
    text: Text = None,
    file: File = None,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Write a new entry, in this project unless -r or --global is given.

    Secrets in it are redacted. It fails if the path is in use.
    """
    with open_scope(project, is_global, create=True) as scope:
        store, config = scope.store, scope.config
        path = validate_path(store, config, path)
        if kb.get_by_path(
            store, scope.project, path
        ):  # checked now, before the user writes the text
            raise RecallettaError(
                f"{path} exists, and was left as it is.",
                fix="to replace its text, use `recalletta kb edit` in place of `kb add`",
            )
        with editor.read_user_text(text, file, "") as new_text:
            viewer.require_may_write(store, config, scope.project)
            author = pin_proposals.identify_author(store)
            result = create_entry(store, config, scope.project, path, new_text, author)
            _print_saved(scope, result, None, as_json)


@group.command()
def edit(
    path: Name,
    text: Text = None,
    file: File = None,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Replace an entry's text. The earlier versions are kept.

    An agent's change to a pinned entry is only proposed, and waits for you.
    """
    with open_scope(project, is_global) as scope:
        entry = scope.find_to_change(path)
        _warn_if_concurrent(entry)
        with editor.read_user_text(text, file, entry.version.text) as new_text:
            _print_saved(scope, _save_edit(scope, entry, new_text), entry, as_json)


def _save_edit(scope: EntryScope, seen: EntryRow, text: str) -> WriteResult:
    """Save `text` as an entry's next version, or only propose that if an agent changes pinned text.

    If a newer version than `seen` exists, print its diff and ask whether to save all the same. A
    no, or the lack of a terminal, raises EditConflict. Also raise if an agent may not write there.
    """
    store, config = scope.store, scope.config
    viewer.require_may_write(store, config, seen.project)
    author = pin_proposals.identify_author(store, seen)
    while True:
        try:
            return update_entry(store, config, seen.id, seen.version.number, text, author)
        except EditConflict:
            latest = scope.find_to_change(seen.id)
            output.print_stderr(f"{latest.path} has changed since you began to edit it:")
            output.print_stderr(
                kb_pin_proposals.format_diff(seen.version.text, latest.version.text)
            )
            _warn_if_concurrent(latest)
            question = "Save yours as the next version? The other stays in the history."
            if not (output.is_interactive() and output.ask_yes_or_no(question)):
                raise
            seen = latest


def _print_saved(
    scope: EntryScope, result: WriteResult, before: EntryRow | None, as_json: bool
) -> None:
    """Print whether an entry was saved, is the same as `before`, or has a waiting proposal.

    A redacted secret is reported on stderr. `before` is None for a new entry.
    """
    entry = result.entry
    if result.was_redacted:
        output.print_stderr("What looked like a secret was replaced.")
    if result.proposal:
        pin_proposals.print_proposed(as_json, scope.entry_json(entry), result.proposal)
        return
    verb = "Unchanged:" if entry == before else "Saved"
    line = f"{verb} {entry.path}, version {entry.version.number} ({entry.id[:SHORT_ID_LENGTH]})."
    output.print_result(as_json, scope.entry_json(entry), line)


def _warn_if_concurrent(entry: EntryRow) -> None:
    """Print a warning if the entry has versions that were written at the same time."""
    if phrase := entry.format_concurrent(
        f"recalletta kb show {entry.id[:SHORT_ID_LENGTH]} --version {{}}"
    ):
        output.print_stderr(
            f"This entry was {phrase}. The next edit settles it; all versions are kept."
        )


@group.command()
def show(
    path: Name,
    version: Annotated[int | None, typer.Option(metavar="N", help="An earlier version.")] = None,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Print the text of an entry of this project, or else of a global one."""
    with open_scope(project, is_global) as scope:
        entry = lookup.at_version(scope.store, scope.find_to_read(path), version)
        waiting = kb_pin_proposals.list_ids(scope.store, entry)
        entry_json = scope.entry_json(entry) | {"text": entry.version.text, "proposals": waiting}
    if not as_json:
        if entry.owner:
            output.print_stderr(f"This is {entry.owner}'s, who shares it with you.")
        if entry.version.author == "agent":
            output.print_stderr("An agent wrote this version.")
        _warn_if_concurrent(entry)
        if waiting:
            output.print_stderr(
                "An agent's change to it waits for the user: `recalletta pin --pending`."
            )
    output.print_result(as_json, entry_json, entry.version.text)


@group.command("list")
def list_entries(
    project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """List this project's entries, and the global ones."""
    with open_scope(project, is_global) as scope:
        listed = kb.list_in_scope(scope.store, Scope(scope.project or kb.NO_PROJECT))
        names = projects.names_by_id(scope.store)
        waiting = {entry.id: kb_pin_proposals.list_ids(scope.store, entry) for entry in listed}
    if as_json:
        output.print_json(
            [entry.json(names) | {"proposals": waiting[entry.id]} for entry in listed]
        )
    elif not listed:
        output.print_stderr("No entries. `recalletta kb add PATH` writes one.")
    else:
        rows = [pin.format_row(entry, names, waiting[entry.id]) for entry in listed]
        output.print_table(rows, ("yellow", "bold", "dim"))


@group.command()
def search(
    query: Annotated[list[str], typer.Argument(help="Plain words; there is no syntax.")],
    limit: Limit = 10,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Search entries, of all projects unless one is named."""
    from recalletta.actions.search import hit_json, search_entries  # slow to load
    from recalletta.cli import search_results

    words = to_storable(" ".join(query))
    with open_scope(project, is_global) as scope:
        store = scope.store
        among = (
            Scope(kb.NO_PROJECT) if is_global else options.build_scope(store, scope.config, project)
        )
        hits = search_entries(store, words, among, limit)
        names = projects.names_by_id(store)
    search_results.print_hits([hit_json(hit, names) for hit in hits], words, as_json)


@group.command()
def move(
    path: Name,
    new_path: str,
    project: ProjectName = None,
    is_global: Global = False,
    as_json: AsJson = False,
) -> None:
    """Give an entry another path. Its id, versions and pin stay.

    An agent's move of a pinned entry is only proposed, and waits for you.
    """
    with open_scope(project, is_global) as scope:
        entry = scope.find_to_change(path)
        new_path = validate_path(scope.store, scope.config, new_path)
        author = pin_proposals.identify_author(scope.store, entry, "move")
        proposal = changes.apply_or_propose(scope.store, entry, "move", author, new_path)
        entry_json = scope.entry_json(entry)
    if proposal:
        pin_proposals.print_proposed(as_json, entry_json, proposal)
        return
    output.print_result(
        as_json, entry_json | {"path": new_path}, f"Moved {entry.path} to {new_path}."
    )


@group.command()
def remove(
    path: Name,
    project: ProjectName = None,
    is_global: Global = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase an entry and all its versions for good, here and on the service.

    It asks first. An agent's erasure of a pinned entry is only proposed, and waits for you.
    """
    with open_scope(project, is_global) as scope:
        store, config = scope.store, scope.config
        entry = scope.find_to_change(path)
        subject = f"{entry.path} and its {plural(entry.version.number, 'version')}"
        output.confirm(f"Erase {subject} for good?", yes)
        author = pin_proposals.identify_author(store, entry, "erase")
        with output.show_progress("Erasing") as progress:
            result = erase_entry(store, config, entry.id, entry.version.number, author, progress)
        entry_json = scope.entry_json(entry)
    if result.proposal:
        pin_proposals.print_proposed(as_json, entry_json, result.proposal)
        return
    for note in result.notes:
        output.print_stderr(note)
    output.print_result(as_json, entry_json, f"Erased {subject}.")


@group.command()
def history(
    path: Name, project: ProjectName = None, is_global: Global = False, as_json: AsJson = False
) -> None:
    """List an entry's versions, newest first."""
    with open_scope(project, is_global) as scope:
        entry = scope.find_to_read(path)
        versions = kb.list_versions(scope.store, entry)
    if as_json:
        output.print_json([v.json() | {"text": v.text, "owner": entry.owner} for v in versions])
        return
    authors = {"user": entry.owner or "user", "agent": output.format_owned(entry.owner, "agent")}
    rows = [
        (
            str(v.number),
            f"{times.to_local(v.at):%Y-%m-%d %H:%M}",
            authors[v.author],
            kb.extract_title(v.text),
        )
        for v in versions
    ]
    output.print_table(rows, ("yellow", "dim", "cyan"))
    _warn_if_concurrent(entry)


group.command("import")(kb_import_export.import_folder)
group.command("export")(kb_import_export.export_folder)
