"""The entries that the `kb` commands' `-r` and `--global` options choose."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.cli import options, viewer
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import changes, lookup
from recalletta.model import Json
from recalletta.store import kb, projects
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow

Global = Annotated[bool, typer.Option("--global", help="The entries that all projects share.")]


@dataclass
class EntryScope:
    """An open store, and the project whose entries a command works on."""

    store: Store
    config: Config
    project: str | None  # None for the global entries

    def find_to_read(self, name: str) -> EntryRow:
        """Return the entry with this path or id: the project's, or else a global one. Raise if
        neither.
        """
        return self._find(name, [self.project, None])

    def find_to_change(self, name: str) -> EntryRow:
        """Return the entry with this path or id. Raise if there is none, or it is a teammate's.

        A global entry is found by its path only with `--global`.
        """
        return changes.require_own(self._find(name, [self.project]))

    def _find(self, name: str, searched_projects: list[str | None]) -> EntryRow:
        """Return the visible entry with this path or id, or raise an error that says what to try.

        A path is looked up in `searched_projects` in order, where None stands for the global
        entries.
        """
        visible = viewer.get_visible_scope(self.store, self.config)
        if entry := lookup.find_entry(self.store, name, searched_projects, visible):
            return entry
        is_global = lookup.find_entry(self.store, name, [None], visible)
        kind = "entry of this project" if self.project else "global entry"
        raise RecallettaError(
            f"{name!r} is no {kind}.", fix="add --global" if is_global else "recalletta kb list"
        )

    def entry_json(self, entry: EntryRow) -> Json:
        """Return an entry as JSON, without its text."""
        return entry.json(projects.names_by_id(self.store))


@contextmanager
def open_scope(
    project: str | None, is_global: bool, *, create: bool = False
) -> Iterator[EntryScope]:
    """Open the store, and yield it with the project that `-r` or `--global` chooses, else this
    folder's.

    With `create`, a folder without a project is registered as one. Giving both options raises
    UsageError.
    """
    if project is not None and is_global:
        raise UsageError("Give -r or --global, not both.")
    config = settings.load()
    with Store() as store:
        if is_global:
            project_id = None
        elif create:
            project_id = options.find_or_register_project(store, config, project).id
        else:
            project_id = options.find_project_id(store, config, project) or kb.NO_PROJECT
        yield EntryScope(store, config, project_id)
