"""The aliases that tie this machine's folders to projects, and an index for looking them up.

The index still finds a folder that differs in case or Unicode form, or whose home has moved.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from recalletta import excluded_folders, files, git, path_resolution
from recalletta.model import Project
from recalletta.store.database import Store
from recalletta.store.projects import project_table
from recalletta.text import to_storable

FOLDER_ALIAS_KINDS = ("link", "repo", "folder")  # a link comes first, since the user made it


def make_alias(store: Store, kind: str, path: str) -> str:
    """Return the alias `kind:machine:path` for a folder on this machine. `kind` is "link", "repo"
    or "folder".
    """
    return to_storable(f"{kind}:{store.machine}:{path}")


def parse_aliases(aliases: Iterable[str]) -> list[list[str]]:
    """Return the kind, machine and path of each folder alias, and skip the other aliases."""
    split = (name.split(":", 2) for name in aliases)
    return [parts for parts in split if len(parts) == 3 and parts[0] in FOLDER_ALIAS_KINDS]


def local_folders(store: Store, project: Project) -> list[str]:
    """Return a project's folders on this machine, whether or not they still exist."""
    return sorted(
        {path for _, machine, path in parse_aliases(project.aliases) if machine == store.machine}
    )


class FolderIndex:
    """An index of all projects' folders on this machine. It reads them once, so do not keep it past
    a change.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def find(self, wanted: Sequence[tuple[str, str]]) -> Project | None:
        """Return the project that has a folder alias for the first known (alias kind, path), or
        None.

        Exact matches come before those that differ in case, Unicode form or home folder.
        """
        exact = project_table.get_by_alias(
            self._store, [make_alias(self._store, *one) for one in wanted]
        )
        return exact or next((found for one in wanted for found in self._projects_at(*one)), None)

    def enclosing_projects(self, folder: str, besides: str | None = None) -> list[Project]:
        """Return the nearest projects that contain a folder, or its place in the main checkout of a
        worktree.

        A home folder contains everything, so it never counts. Neither does the project `besides`.
        """
        found: dict[str, Project] = {}
        for place in git.equivalent_folders(folder):
            for above in files.folder_and_parents(place):
                if any(files.is_within(home, above) for home in self._homes):
                    break
                nearest = {
                    p.id: p
                    for k in FOLDER_ALIAS_KINDS
                    for p in self._projects_at(k, above)
                    if p.id != besides
                }
                found |= nearest
                if nearest:
                    break
        return list(found.values())

    def in_every_home(self, path: str) -> list[str]:
        """Return a path, and where it would be in each other home folder that the user has had."""
        if not (above := [home for home in self._homes if files.is_within(path, home)]):
            return [path]
        rest = path[len(max(above, key=len)) :]
        return list(dict.fromkeys([path, *(home + rest for home in self._homes)]))

    def _projects_at(self, kind: str, path: str) -> Iterator[Project]:
        """Yield the projects that have an alias of this kind for a path, under any of the user's
        homes.
        """
        for place in self.in_every_home(to_storable(path)):
            for known, project in self._by_folded_path.get(
                (kind, path_resolution.fold_name(place)), ()
            ):
                if files.is_within(place, known) and (
                    found := project_table.get(self._store, project)
                ):
                    yield found

    @cached_property
    def _homes(self) -> list[str]:
        """Return the user's present and former home folders."""
        return excluded_folders.record_and_list_homes()

    @cached_property
    def _by_folded_path(self) -> dict[tuple[str, str], list[tuple[str, str]]]:
        """Return the path and project of each alias of this machine, by its kind and case-folded
        path.
        """
        known: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for name, project in self._store.rows("SELECT alias, project FROM aliases"):
            for kind, machine, path in parse_aliases([name]):
                if machine == self._store.machine:
                    known.setdefault((kind, path_resolution.fold_name(path)), []).append(
                        (path, project)
                    )
        return known


def recent_folders(store: Store, limit: int) -> list[str]:
    """Return the folders of the latest sessions that ran on this machine."""
    return store.column(
        """SELECT cwd FROM sessions WHERE owner IS NULL AND NOT is_pulled AND cwd != ''
        GROUP BY cwd ORDER BY max(updated_at) DESC LIMIT ?""",
        limit,
    )
