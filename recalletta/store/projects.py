"""Which project a folder belongs to, and what the user has set for it."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from msgspec.structs import replace

from recalletta import files, git, times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Project, stable_id
from recalletta.store import kb, outbox, sessions
from recalletta.store.database import Store, placeholders
from recalletta.text import storable

REMOTE = "remote:"
_EXPECTED = "expected:"  # an `owner/repo` that the user has named, on a host that is not known yet
_OWNER_AND_REPO = re.compile(r"\w[\w.-]{0,99}(/[\w.-]{1,100}){1,5}")
_PATH_KINDS = ("link", "repo", "folder")  # the user's own word comes first
# Where else a project's id is kept. Sessions and entries need more than a new id to be moved.
REFERRING = (("rules", "project"), ("tasks", "project"))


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


def by_alias(store: Store, aliases: Sequence[str]) -> Project | None:
    query = f"SELECT alias, project FROM aliases WHERE alias IN ({placeholders(aliases)})"
    found = dict(store.rows(query, *aliases))
    return next((get(store, found[alias]) for alias in aliases if alias in found), None)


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
    return {path for _, _, path in _paths(store.column("SELECT alias FROM aliases"))}


def shared_below(store: Store, project: Project) -> list[Project]:
    """The projects inside this one's folders that may be uploaded."""
    roots = [path for _, _, path in _paths(project.aliases)]
    return [
        other
        for other in select(store, "NOT local_only AND id != ?", project.id)
        if any(files.is_within(path, r) for _, _, path in _paths(other.aliases) for r in roots)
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
    return _linked(store, where) or _met(store, where) or _expected(store, where)


def _expected(store: Store, where: Place) -> Project | None:
    names = [_EXPECTED + where.remote, _EXPECTED + where.name] if where.remote else []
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
        if project is None:
            # The id comes from the remote where there is one, so that all clones agree on it.
            project = Project(id=stable_id("project", aliases[0]), name=where.name)
            if here_before:  # the remote changed, which must not undo a wish for privacy
                project.local_only, project.isolated = here_before.local_only, here_before.isolated
            elif above := enclosing(store, where):
                project.local_only = above.local_only
        elif here_before and here_before.id != project.id and not remotes(here_before):
            project = merge(store, here_before, project)
        if expected := _expected(store, where):
            store.run("DELETE FROM aliases WHERE project = ?", expected.id)
            project = merge(store, replace(expected, aliases=[]), project)
        if not set(aliases) <= set(project.aliases):
            is_new = where.remote and not remotes(project) and _has_folder_name(project)
            name = where.name if is_new else project.name
            project = save(store, replace(project, name=name, aliases=[*project.aliases, *aliases]))
    return project


def expect(store: Store, spelling: str) -> Project | None:
    """A new project for an `owner/repo` or a remote that names none. Its first clone joins it."""
    remote = git.normalise_remote(spelling := storable(spelling))
    name = remote or spelling.lower().removesuffix(".git")
    if not _OWNER_AND_REPO.fullmatch(name) or _named(select(store), name):
        return None
    shown, alias = name.partition("/")[2] if remote else name, _EXPECTED + name
    new = Project(id=stable_id("project", alias), name=shown, aliases=[alias])
    return by_alias(store, [alias, _EXPECTED + shown]) or save(store, new)


def folder_of(store: Store, project: str) -> str | None:
    """A folder of the project that is on this machine, the main checkout before its worktrees."""
    known = _paths(store.column("SELECT alias FROM aliases WHERE project = ?", project))
    here = [path for _, machine, path in known if machine == store.machine and os.path.isdir(path)]
    return min(here, key=lambda path: not os.path.isdir(os.path.join(path, ".git")), default=None)


def save(store: Store, project: Project) -> Project:
    """Store a project under a new revision, and queue or withdraw its uploads to match."""
    with store.transaction():
        before = get(store, project.id)
        name = project.name
        if store.value("SELECT 1 FROM projects WHERE name = ? AND id != ?", name, project.id):
            name = f"{name}-{project.id[:6]}"
        revision = max(times.now(), project.revision + 1, before.revision + 1 if before else 0)
        store.run(
            """INSERT INTO projects (id, name, local_only, isolated, revision)
            VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (id) DO UPDATE SET (name, local_only, isolated, revision) = (?2, ?3, ?4, ?5)""",
            *(project.id, name, project.local_only, project.isolated, revision),
        )
        for alias in project.aliases:
            store.run("INSERT OR REPLACE INTO aliases VALUES (?, ?)", alias, project.id)
        if project.local_only:
            outbox.drop_project(store, project.id)
        elif before and before.local_only:
            outbox.add_history(store, project.id)
        else:
            outbox.add_project(store, project.id)
    return replace(project, name=name, revision=revision)


def merge(store: Store, source: Project, target: Project) -> Project:
    """Make two projects one, which is as private as either was."""
    with store.transaction():
        outbox.drop_project(store, source.id)
        store.run("DELETE FROM projects WHERE id = ?", source.id)
        merged = replace(
            target,
            aliases=[*target.aliases, *source.aliases],
            local_only=source.local_only or target.local_only,
            isolated=source.isolated or target.isolated,
        )
        merged = save(store, merged)
        for session in sessions.select(store, "project = ?", source.id):
            sessions.save(store, replace(session, project=target.id))
        kb.move_all(store, source.id, target.id)
        revised = "UPDATE rules SET revision = max(?, revision + 1) WHERE project = ?"
        store.run(revised, times.now(), source.id)
        for table, column in REFERRING:
            store.run(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", target.id, source.id)
    return merged


def get(store: Store, project: str) -> Project | None:
    return next(iter(select(store, "id = ?", project)), None)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Project]:
    columns = "id, name, local_only, isolated, revision"
    return [
        Project(
            id=project,
            name=name,
            aliases=store.column("SELECT alias FROM aliases WHERE project = ?", project),
            local_only=bool(local_only),
            isolated=bool(isolated),
            revision=revision,
        )
        for project, name, local_only, isolated, revision in store.rows(
            f"SELECT {columns} FROM projects WHERE {condition} ORDER BY name", *values
        )
    ]


def names(store: Store) -> dict[str, str]:
    return dict(store.rows("SELECT id, name FROM projects"))


def _named(known: list[Project], wanted: str) -> list[Project]:
    def ends_alike(project: Project) -> bool:
        known_as = (project.name.lower(), *remotes(project))
        return any(f"/{name}".endswith(f"/{wanted}") for name in known_as)

    return [p for p in known if wanted in (p.id, p.name.lower())] or [*filter(ends_alike, known)]


def find(store: Store, config: Config, spelling: str) -> Project:
    """The project that `-r` names: `owner/repo`, a remote, a slug, an id or a folder."""
    spelling = storable(spelling)
    wanted = (git.normalise_remote(spelling) or spelling).lower()
    known = select(store)
    matches = _named(known, wanted)
    is_folder = os.path.isabs(spelling) or os.path.isdir(os.path.expanduser(spelling))
    if len(matches) != 1 and is_folder and (project := at(store, place(config, spelling))):
        return project
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(project.name for project in (matches or known)[:20]) or "none yet"
    problem = "names more than one project" if matches else "names no project. The projects are"
    raise RecallettaError(f"{spelling!r} {problem}: {choices}.")


def scope(store: Store, chosen: Project | None, current: Project | None) -> sessions.Scope:
    """One project if it was chosen; else all but the isolated ones that the user is not in."""
    if chosen:
        return sessions.Scope(project=chosen.id)
    isolated = store.column("SELECT id FROM projects WHERE isolated")
    return sessions.Scope(hidden=tuple(p for p in isolated if not (current and p == current.id)))


def remotes(project: Project) -> list[str]:
    return [alias.removeprefix(REMOTE) for alias in project.aliases if alias.startswith(REMOTE)]


def folders_here(store: Store, project: Project) -> list[str]:
    return sorted(
        {path for _, machine, path in _paths(project.aliases) if machine == store.machine}
    )
