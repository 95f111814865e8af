"""The hashes by which a local-only project is recognised on the account's other machines."""

from collections.abc import Iterable

from recalletta.model import LocalOnly, Project, stable_id
from recalletta.store.database import Store
from recalletta.store.projects import merges

REMOTE = "remote:"
EXPECTED = "expected:"  # an `owner/repo` that the user has named, on a host that is not known yet


def published(store: Store, project: Project) -> set[str]:
    """Return the hashes that a choice holds for a project."""
    clones = (f"clone:{name}" for name in _repository_names(project))
    return _hashed([*_ids(store, project), *clones])


def of_commits(commits: Iterable[str]) -> set[str]:
    return _hashed(f"commit:{commit}" for commit in commits)


def covering(store: Store, project: Project, choices: list[LocalOnly]) -> list[LocalOnly]:
    """Return the choices that name a project.

    A project that was only named as `owner/repo` matches its clones, and they match it. Clones
    from two hosts do not match each other.
    """
    if not choices:
        return []
    named = (stable_id("project", EXPECTED + name) for name in _repository_names(project))
    clones = (f"clone:{name}" for name in _aliases(project, EXPECTED))
    hashes = _hashed([*_ids(store, project), *named, *clones])
    return [choice for choice in choices if hashes.intersection(choice.projects)]


def _ids(store: Store, project: Project) -> list[str]:
    """Return its id, those that were merged into it, and those that its remotes would give it."""
    merged = store.column("SELECT id FROM merges")
    return [
        project.id,
        *(other for other in merged if merges.survivor(store, other) == project.id),
        *(stable_id("project", REMOTE + remote) for remote in _aliases(project, REMOTE)),
    ]


def _repository_names(project: Project) -> list[str]:
    return [name for r in _aliases(project, REMOTE) for name in (r, r.partition("/")[2])]


def _aliases(project: Project, kind: str) -> list[str]:
    return [alias.removeprefix(kind) for alias in project.aliases if alias.startswith(kind)]


def _hashed(names: Iterable[str]) -> set[str]:
    return {stable_id("local-only", name) for name in names}
