"""The hashes by which the account's other machines recognise a local-only project."""

from collections.abc import Iterable

from recalletta.model import LocalOnly, Project, stable_id
from recalletta.store import merged_projects
from recalletta.store.database import Store
from recalletta.store.projects.remote_aliases import EXPECTED_PREFIX, REMOTE_PREFIX


def hash_project(store: Store, project: Project) -> set[str]:
    """Return one-way hashes of a project's ids and repository names, by which other machines
    recognise it as local-only.
    """
    clones = (f"clone:{name}" for name in _repository_names(project))
    return _hash_names([*_possible_ids(store, project), *clones])


def hash_commits(commits: Iterable[str]) -> set[str]:
    """Return one-way hashes of commit ids, by which other machines recognise a local-only
    repository.
    """
    return _hash_names(f"commit:{commit}" for commit in commits)


def matching_choices(store: Store, project: Project, choices: list[LocalOnly]) -> list[LocalOnly]:
    """Return the choices that name a project.

    A project that was only named as `owner/repo` matches its clones, and they match it. Clones
    from two hosts do not match each other.
    """
    if not choices:
        return []
    named = (stable_id("project", EXPECTED_PREFIX + name) for name in _repository_names(project))
    clones = (f"clone:{name}" for name in _aliases_with_prefix(project, EXPECTED_PREFIX))
    hashes = _hash_names([*_possible_ids(store, project), *named, *clones])
    return [choice for choice in choices if hashes.intersection(choice.projects)]


def _possible_ids(store: Store, project: Project) -> list[str]:
    """Return a project's id, the ids that were merged into it, and the ids that its remotes would
    give it.
    """
    merged = store.column("SELECT id FROM merges")
    return [
        project.id,
        *(other for other in merged if merged_projects.survivor_id(store, other) == project.id),
        *(
            stable_id("project", REMOTE_PREFIX + remote)
            for remote in _aliases_with_prefix(project, REMOTE_PREFIX)
        ),
    ]


def _repository_names(project: Project) -> list[str]:
    """Return each of a project's remotes, both with and without its host."""
    return [
        name
        for r in _aliases_with_prefix(project, REMOTE_PREFIX)
        for name in (r, r.partition("/")[2])
    ]


def _aliases_with_prefix(project: Project, prefix: str) -> list[str]:
    """Return a project's aliases that begin with a prefix, without that prefix."""
    return [alias.removeprefix(prefix) for alias in project.aliases if alias.startswith(prefix)]


def _hash_names(names: Iterable[str]) -> set[str]:
    """Return the one-way hash of each name, so that the service never learns the name."""
    return {stable_id("local-only", name) for name in names}
