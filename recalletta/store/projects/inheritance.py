"""Passing `local_only` and `isolated` on to nested projects, and to moved or cloned repositories.

Each flag is passed from one project to another once, so that the user can take it off again.
What is known for that is kept in `meta`, and so is neither uploaded nor exported.
"""

import os
import re
from collections.abc import Iterable

from msgspec.structs import replace

from recalletta import files, folder_patterns, git
from recalletta.git import ancestry
from recalletta.model import Project, stable_id
from recalletta.store.database import Store
from recalletta.store.projects import inodes, merges, rows
from recalletta.store.projects.locations import Locations, folders_here

_COMMITS = "commits:"  # and a private project's id: the commits that identify its repository
_INHERITED = "inherited:"  # and a project's id: each source and flag that has been passed to it
_COVERED = "covered"  # the `_signature` at which nested projects were last looked at
_FLAGS = ("local_only", "isolated")
_PRIVATE = "local_only OR isolated"
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MOST_COMMITS = 40


def has_private(store: Store) -> bool:
    return bool(store.value(f"SELECT 1 FROM projects WHERE {_PRIVATE}"))


def private_ids(store: Store) -> set[str]:
    return set(store.column(f"SELECT id FROM projects WHERE {_PRIVATE}"))


def private_here(store: Store) -> list[Project]:
    """Return the private projects to which a session whose folder is unknown may belong."""
    return [p for p in rows.select(store, _PRIVATE) if any(folders_here(store, p))]


def inherit(store: Store, project: Project, sources: Iterable[Project]) -> Project:
    """Give a project those flags of the sources that they have not passed to it before."""
    offered = {(s.id, f) for s in sources for f in _FLAGS if getattr(s, f) and s.id != project.id}
    passed = {tuple(pair) for pair in store.get(_INHERITED + project.id, [])}
    if not (new := offered - passed):
        return project
    with store.transaction():
        store.set(_INHERITED + project.id, sorted(passed | new))
        project = rows.get(store, project.id) or project
        flagged = replace(project, **{flag: True for _, flag in new})
        return project if flagged == project else rows.save(store, flagged)


def cover_nested(store: Store) -> list[Project]:
    """Pass the flags to all known projects inside private ones. Returns those that changed."""
    changed = {}
    while (signature := _signature(store)) != store.get(_COVERED):  # an heir has others inside it
        with store.transaction():
            _drop_lifted(store)
            locations = Locations(store)
            for project in rows.select(store) if signature else ():
                folders = folders_here(store, project)
                above = [p for f in folders for p in locations.around(f, besides=project.id)]
                if "" in folders:
                    above += private_here(store)
                if (heir := inherit(store, project, above)).privacy != project.privacy:
                    changed[heir.id] = heir
            store.set(_COVERED, signature)
    return list(changed.values())


def _signature(store: Store) -> str | None:
    """Return a value that changes with the private projects' flags and folders."""
    facts = [repr((p.id, p.privacy, folders_here(store, p))) for p in rows.select(store, _PRIVATE)]
    return stable_id(*sorted(facts)) if facts else None


def _drop_lifted(store: Store) -> None:
    """Forget that a flag was passed on once its source has lost it, so that it counts anew."""
    for key in store.column("SELECT key FROM meta WHERE key GLOB ?", f"{_INHERITED}*"):
        passed = store.get(key, [])
        kept = [pair for pair in passed if getattr(rows.get(store, pair[0]), pair[1], False)]
        if kept != passed:
            store.set(key, kept or None)


def originals(store: Store, checkout: git.Checkout, *, moved_only: bool = False) -> list[Project]:
    """Return the private projects that share history with a checkout.

    With `moved_only`, leave out those whose repository is still where it was.
    Raises `git.layout.Unreadable` if git cannot tell.
    """
    candidates = []
    for key in store.column("SELECT key FROM meta WHERE key GLOB ?", f"{_COMMITS}*"):
        project = rows.get(store, merges.survivor(store, key.removeprefix(_COMMITS)))
        if project and project.is_private and not (moved_only and _checkouts(store, project)):
            candidates.append((project, store.get(key, [])))
    held = ancestry.held(checkout, frozenset(c for _, commits in candidates for c in commits))
    return [project for project, commits in candidates if held.intersection(commits)]


def has_unlearned(store: Store) -> bool:
    """Return whether a private repository has no commits noted, as when git could not be run."""
    return any(
        not store.get(_COMMITS + project.id) and _checkouts(store, project)
        for project in rows.select(store, _PRIVATE)
    )


def learn_commits(store: Store, *, again: bool = False) -> None:
    """Note the commits of each private repository that has none noted, or with `again` of all."""
    for project in rows.select(store, _PRIVATE):
        known = store.get(_COMMITS + project.id, [])
        if known and not again:
            continue
        checkouts = {c.common_dir: c for c in _checkouts(store, project)}.values()
        found = [commit for checkout in checkouts for commit in ancestry.landmarks(checkout)]
        commits = [*dict.fromkeys([*(found or _session_commits(store, project)), *known])]
        if commits != known:
            store.set(_COMMITS + project.id, commits[:_MOST_COMMITS])


def noted_commits(store: Store, project: Project) -> list[str]:
    return list(store.get(_COMMITS + project.id, []))


def find_commits(store: Store, project: Project) -> list[str]:
    """Return the commits that identify any project's repository. Git is asked only once."""
    if not (found := noted_commits(store, project)):
        found = [c for checkout in _checkouts(store, project) for c in ancestry.landmarks(checkout)]
        if found := [*dict.fromkeys(found or _session_commits(store, project))][:_MOST_COMMITS]:
            store.set(_COMMITS + project.id, found)
    return found


def _checkouts(store: Store, project: Project) -> list[git.Checkout]:
    places = map(Locations(store).in_every_home, folders_here(store, project))
    folders = {files.canonical(folder) for place in places for folder in place}
    return [found for f in folders if (found := git.locate(f)) and found.root == f]


def _session_commits(store: Store, project: Project) -> list[str]:
    """Return the commits at which its first sessions began, for a repository that is gone."""
    commits = store.column(
        """SELECT "commit" FROM sessions WHERE project = ? AND "commit" IS NOT NULL
        GROUP BY 1 ORDER BY min(started_at) LIMIT 5""",
        project.id,
    )
    return list(filter(_HASH.fullmatch, commits))


def catch_up(store: Store, *, again: bool = False) -> list[Project]:
    """Do what a new flag calls for, wherever it came from. Returns the projects that inherited."""
    changed = cover_nested(store)
    learn_commits(store, again=again)
    for project in rows.select(store, _PRIVATE):
        inodes.note(store, project)
    return changed


def upgrade(store: Store) -> None:
    """Cover what was marked under an older release, while its folders are still there.

    The agents' folders, such as `/home/ann/.claude`, show where home was if it has moved since.
    """
    hidden = os.sep + "."
    above = {r.partition(hidden)[0] for r in store.column("SELECT path FROM roots") if hidden in r}
    folder_patterns.known_homes(*(home for home in above if home and not files.is_folder(home)))
    catch_up(store)
