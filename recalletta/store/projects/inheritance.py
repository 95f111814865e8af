"""Inheritance of `local_only` and `isolated` by nested projects, and by moved or cloned
repositories.

Each flag passes from one project to another only once, so that the user can clear it again. The
record of that is in `meta`, and so is neither uploaded nor exported.
"""

import os
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from recalletta import excluded_folders, files, git
from recalletta.git import ancestry
from recalletta.model import Project, stable_id
from recalletta.store import merged_projects, meta
from recalletta.store.database import Store
from recalletta.store.projects import project_table, renamed_folders
from recalletta.store.projects.folder_aliases import FolderIndex, local_folders

# By project id: the commits that identify its repository.
_COMMITS = meta.KeyFamily[list[str]]("commits:", [])
# By project id: each (source project, flag) that it has inherited.
_INHERITED = meta.KeyFamily[Sequence[Sequence[str]]]("inherited:", ())
# The `_hash_private_projects` at which nested projects last inherited their flags.
_LAST_SIGNATURE = meta.Key[str | None]("covered", None)
_FLAGS = ("local_only", "isolated")
_IS_PRIVATE = "local_only OR isolated"
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MAX_COMMITS = 40


def any_private(store: Store) -> bool:
    """Return whether any project is local-only or isolated."""
    return bool(store.value(f"SELECT 1 FROM projects WHERE {_IS_PRIVATE}"))


def private_ids(store: Store) -> set[str]:
    """Return the ids of the projects that are local-only or isolated."""
    return set(store.column(f"SELECT id FROM projects WHERE {_IS_PRIVATE}"))


def local_private_projects(store: Store) -> list[Project]:
    """Return the private projects that have a folder on this machine.

    A session whose folder is unknown may belong to any of them.
    """
    return [p for p in project_table.select(store, _IS_PRIVATE) if any(local_folders(store, p))]


def inherit_flags(store: Store, project: Project, sources: Iterable[Project]) -> Project:
    """Save on a project the `local_only` and `isolated` flags of the sources, and return the
    project.

    Each source passes each flag only once, which is recorded, so that the user can clear it again.
    """
    offered = {(s.id, f) for s in sources for f in _FLAGS if getattr(s, f) and s.id != project.id}
    passed = {tuple(pair) for pair in _INHERITED[project.id].get(store)}
    if not (new := offered - passed):
        return project
    with store.transaction():
        _INHERITED[project.id].set(store, sorted(passed | new))
        project = project_table.get(store, project.id) or project
        flagged = replace(project, **{flag: True for _, flag in new})
        return project if flagged == project else project_table.save(store, flagged)


def flag_nested(store: Store) -> list[Project]:
    """Pass the privacy flags on to all known projects inside private ones. Return the projects that
    changed.
    """
    changed = {}
    # Repeat, since a project that inherits a flag may have other projects inside it.
    while (signature := _hash_private_projects(store)) != _LAST_SIGNATURE.get(store):
        with store.transaction():
            _forget_cleared_flags(store)
            locations = FolderIndex(store)
            for project in project_table.select(store) if signature else ():
                folders = local_folders(store, project)
                above = [
                    p for f in folders for p in locations.enclosing_projects(f, besides=project.id)
                ]
                if "" in folders:
                    above += local_private_projects(store)
                if (
                    heir := inherit_flags(store, project, above)
                ).privacy_rank != project.privacy_rank:
                    changed[heir.id] = heir
            _LAST_SIGNATURE.set(store, signature)
    return list(changed.values())


def _hash_private_projects(store: Store) -> str | None:
    """Return a hash of the private projects' flags and folders, or None if no project is private."""
    facts = [
        repr((p.id, p.privacy_rank, local_folders(store, p)))
        for p in project_table.select(store, _IS_PRIVATE)
    ]
    return stable_id(*sorted(facts)) if facts else None


def _forget_cleared_flags(store: Store) -> None:
    """Forget that a flag was inherited once its source has lost it, so that setting it again passes
    it on again.
    """
    for project in _INHERITED.list_ids(store):
        passed = _INHERITED[project].get(store)
        still_set = [
            pair for pair in passed if getattr(project_table.get(store, pair[0]), pair[1], False)
        ]
        if not still_set:
            _INHERITED[project].delete(store)
        elif still_set != passed:
            _INHERITED[project].set(store, still_set)


def find_private_originals(
    store: Store, checkout: git.Checkout, *, moved_only: bool = False
) -> list[Project]:
    """Return the private projects that share history with a checkout.

    With `moved_only`, leave out those whose repository is still where it was.
    Raises `git.layout.UnreadableRepository` if git cannot tell.
    """
    candidates = []
    for project_id in _COMMITS.list_ids(store):
        project = project_table.get(store, merged_projects.survivor_id(store, project_id))
        if project and project.is_private and not (moved_only and _checkouts(store, project)):
            candidates.append((project, _COMMITS[project_id].get(store)))
    present = ancestry.commits_present(
        checkout, frozenset(c for _, commits in candidates for c in commits)
    )
    return [project for project, commits in candidates if present.intersection(commits)]


def lacks_commits(store: Store) -> bool:
    """Return whether any private repository has no saved commits, as when git could not be run."""
    return any(
        not _COMMITS[project.id].get(store) and _checkouts(store, project)
        for project in project_table.select(store, _IS_PRIVATE)
    )


def save_commits(store: Store, *, again: bool = False) -> None:
    """Save the commits that identify each private repository that has none saved, or with `again`
    every one.
    """
    for project in project_table.select(store, _IS_PRIVATE):
        known = _COMMITS[project.id].get(store)
        if known and not again:
            continue
        checkouts = {c.common_dir: c for c in _checkouts(store, project)}.values()
        found = [
            commit for checkout in checkouts for commit in ancestry.identifying_commits(checkout)
        ]
        commits = [*dict.fromkeys([*(found or _session_commits(store, project)), *known])]
        if commits != known:
            _COMMITS[project.id].set(store, commits[:_MAX_COMMITS])


def load_commits(store: Store, project: Project) -> list[str]:
    """Return the saved commits that identify a project's repository, without running git."""
    return list(_COMMITS[project.id].get(store))


def find_commits(store: Store, project: Project) -> list[str]:
    """Return the commits that identify a project's repository, whether or not it is private.

    If none are saved, get them from git, or else from the project's first sessions, and save them.
    """
    if saved := load_commits(store, project):
        return saved
    found = [
        c for checkout in _checkouts(store, project) for c in ancestry.identifying_commits(checkout)
    ]
    commits = [*dict.fromkeys(found or _session_commits(store, project))][:_MAX_COMMITS]
    if commits:
        _COMMITS[project.id].set(store, commits)
    return commits


def _checkouts(store: Store, project: Project) -> list[git.Checkout]:
    """Return the git checkouts that are still at a project's folders on this machine."""
    places = map(FolderIndex(store).in_every_home, local_folders(store, project))
    folders = {files.canonical(folder) for place in places for folder in place}
    return [found for f in folders if (found := git.find_checkout(f)) and found.root == f]


def _session_commits(store: Store, project: Project) -> list[str]:
    """Return the commits at which a project's first sessions began. They identify a repository that
    is gone.
    """
    commits = store.column(
        """SELECT "commit" FROM sessions WHERE project = ? AND "commit" IS NOT NULL
        GROUP BY 1 ORDER BY min(started_at) LIMIT 5""",
        project.id,
    )
    return list(filter(_HASH.fullmatch, commits))


def refresh(store: Store, *, again: bool = False) -> list[Project]:
    """Pass privacy flags to nested projects, and save the commits and inodes that identify private
    folders.

    Call this after any flag was set. With `again`, also reread the commits of repositories that
    have some saved. Return the projects that inherited a flag.
    """
    changed = flag_nested(store)
    save_commits(store, again=again)
    for project in project_table.select(store, _IS_PRIVATE):
        renamed_folders.save_identities(store, project)
    return changed


def refresh_after_upgrade(store: Store) -> None:
    """Pass on the privacy flags that an older release set, and save the commits and inodes of those
    projects' folders while they still exist.

    First record former home folders, which the agents' roots (such as `/home/ann/.claude`) reveal.
    """
    hidden = os.sep + "."
    above = {r.partition(hidden)[0] for r in store.column("SELECT path FROM roots") if hidden in r}
    excluded_folders.record_and_list_homes(
        *(home for home in above if home and not files.is_folder(home))
    )
    refresh(store)
