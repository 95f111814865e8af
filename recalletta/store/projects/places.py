"""Which project a folder belongs to, and which folders a project has."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from msgspec.structs import replace

from recalletta import files, git
from recalletta.config import Config
from recalletta.model import Project, stable_id
from recalletta.store.database import Store
from recalletta.store.projects.rows import (
    EXPECTED,
    REMOTE,
    by_alias,
    is_borrowed,
    merge,
    remotes,
    save,
    select,
)
from recalletta.text import storable

_PATH_KINDS = ("link", "repo", "folder")  # the user's own word comes first


@dataclass(frozen=True)
class Place:
    """A working folder, as far as the disk and the transcript can tell."""

    folder: str
    root: str  # what file names are relative to
    remote: str | None
    checkout: git.Checkout | None

    @property
    def name(self) -> str:
        if self.remote:
            host, _, path = self.remote.partition("/")
            return path if host else PurePath(path).name
        return storable(
            PurePath(self.checkout.main if self.checkout else self.root).name or "unknown"
        )


def place(config: Config, cwd: str, remote: str | None = None) -> Place:
    """`remote` is what the transcript recorded, which may be all that is left of the folder."""
    folder = files.canonical(cwd) if cwd else ""
    checkout = git.locate(folder) if folder else None
    roots = [r for r in map(files.canonical, config.project_roots) if files.is_within(folder, r)]
    if (
        roots
        and (root := max(roots, key=len))
        and not (checkout and len(checkout.root) >= len(root))
    ):
        return Place(folder, root, None, None)
    if checkout:
        return Place(folder, checkout.root, remote or checkout.remote, checkout)
    return Place(folder, folder, remote, None)


def _path_aliases(store: Store, where: Place) -> list[str]:
    """A `repo:` alias also covers the folders below it, which matters once they are deleted."""
    if not where.checkout:
        return [storable(f"folder:{store.machine}:{where.root}")]
    roots = [where.checkout.main, where.checkout.root, *git.worktrees(where.checkout)]
    return [storable(f"repo:{store.machine}:{root}") for root in dict.fromkeys(roots)]


def _by_path(store: Store, where: Place) -> Project | None:
    exact = [where.checkout.main, where.root] if where.checkout else [where.root]
    aliases = [f"{kind}:{store.machine}:{path}" for kind in _PATH_KINDS for path in exact]
    if where.root and not os.path.isdir(where.root):
        aliases += [f"repo:{store.machine}:{parent}" for parent in PurePath(where.root).parents]
    return by_alias(store, [storable(alias) for alias in aliases])


def _linked(store: Store, where: Place) -> Project | None:
    """A link covers the folders below it, but no repository or other project among them."""
    if not (where.folder and store.value("SELECT 1 FROM aliases WHERE alias GLOB 'link:*'")):
        return None
    above = list(files.upwards(where.folder))
    if where.checkout or where.remote or _by_path(store, where):
        above = [folder for folder in above if files.is_within(folder, where.root)]
    if where.checkout:  # a linked worktree follows its repository
        above += [where.checkout.main + folder.removeprefix(where.root) for folder in above]
    return by_alias(store, [link_alias(store, folder) for folder in above])


def link_alias(store: Store, folder: str) -> str:
    return storable(f"link:{store.machine}:{folder}")


def enclosing(store: Store, where: Place) -> Project | None:
    """The nearest project above a place. A home folder is above everything, so it is none."""
    home = files.canonical("~")
    above = [str(p) for p in PurePath(where.root).parents if not files.is_within(home, str(p))]
    aliases = [f"{kind}:{store.machine}:{path}" for path in above for kind in _PATH_KINDS]
    return by_alias(store, [storable(alias) for alias in aliases])


def _paths(aliases: Iterable[str]) -> list[list[str]]:
    """The kind, machine and path of each alias that has them."""
    split = (alias.split(":", 2) for alias in aliases)
    return [parts for parts in split if len(parts) == 3 and parts[0] in _PATH_KINDS]


def folders(store: Store) -> set[str]:
    known = _paths(store.column("SELECT alias FROM aliases"))
    return {path for _, machine, path in known if machine == store.machine}


def shared_below(store: Store, project: Project) -> list[Project]:
    """The projects inside this one's folders that may be uploaded."""
    roots = folders_here(store, project)
    return [
        other
        for other in select(store, "NOT local_only AND id != ?", project.id)
        if any(files.is_within(path, r) for path in folders_here(store, other) for r in roots)
    ]


def restored(store: Store, project: Project) -> Project:
    """An exported project, known here too by those of its folders that exist and have no remote."""
    here = [
        f"{kind}:{store.machine}:{path}"
        for kind, _, path in _paths(project.aliases)
        if os.path.isdir(path) and not ((checkout := git.locate(path)) and checkout.remote)
    ]
    return replace(project, aliases=list(dict.fromkeys([*project.aliases, *here])))


def _has_folder_name(project: Project) -> bool:
    """Rather than a name that the user gave it."""
    name = project.name.removesuffix(f"-{project.id[:6]}")
    return name in ("unknown", *(PurePath(path).name for _, _, path in _paths(project.aliases)))


def at(store: Store, where: Place) -> Project | None:
    """The project of a place, if one is known. Writes nothing."""
    return _linked(store, where) or _met(store, where) or expected_at(store, where)


def expected_at(store: Store, where: Place) -> Project | None:
    names = [EXPECTED + where.remote, EXPECTED + where.name] if where.remote else []
    return by_alias(store, names) if names else None


def _met(store: Store, where: Place) -> Project | None:
    if where.remote and (project := by_alias(store, [REMOTE + where.remote])):
        return project
    project = _by_path(store, where)
    return None if project and where.remote and remotes(project) else project


def register(store: Store, where: Place) -> Project:
    """The project of a place, created or given new aliases as needed."""
    aliases = ([REMOTE + where.remote] if where.remote else []) + _path_aliases(store, where)
    with store.transaction():
        if linked := _linked(store, where):
            return linked
        project, here_before = _met(store, where), _by_path(store, where)
        if project and here_before and here_before.id != project.id and not remotes(here_before):
            project = merge(store, here_before, project)
        elif project is None or is_borrowed(store, project.id):
            # The id comes from the remote where there is one, so that all clones agree on it.
            project = project or Project(id=stable_id("project", aliases[0]), name=where.name)
            if here_before:  # the remote changed, which must not undo a wish for privacy
                project.local_only, project.isolated = here_before.local_only, here_before.isolated
            elif above := enclosing(store, where):
                project.local_only = above.local_only
        elif not (project.local_only or folders_here(store, project)):  # it was only pulled so far
            above = here_before or enclosing(store, where)
            if above and above.local_only:
                project = save(store, replace(project, local_only=True))
        if (expected := expected_at(store, where)) and expected.id != project.id:
            project = merge(store, expected, project)
        if not set(aliases) <= set(project.aliases):
            is_new = where.remote and not remotes(project) and _has_folder_name(project)
            name = where.name if is_new else project.name
            project = save(store, replace(project, name=name, aliases=[*project.aliases, *aliases]))
    return project


def folder_of(store: Store, project: str) -> str | None:
    """A folder of the project that is on this machine, the main checkout before its worktrees."""
    known = _paths(store.column("SELECT alias FROM aliases WHERE project = ?", project))
    here = [path for _, machine, path in known if machine == store.machine and os.path.isdir(path)]
    return min(here, key=lambda path: not os.path.isdir(os.path.join(path, ".git")), default=None)


def folders_here(store: Store, project: Project) -> list[str]:
    return sorted(
        {path for _, machine, path in _paths(project.aliases) if machine == store.machine}
    )
