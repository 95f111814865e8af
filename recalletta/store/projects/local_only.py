"""Keeping each project's `local_only` flag in line with the account's choices."""

from collections.abc import Collection

from msgspec.structs import replace

from recalletta.model import LocalOnly, Project, new_id
from recalletta.store import outbox
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import hashes, inheritance, merges, places, rows

_RELEASED = "released:"  # and the id of a project whose `local_only` the user has undone


def choose(store: Store, project: Project) -> None:
    """Make a project local-only on all the account's machines.

    It is always a new choice, so that it outlasts a withdrawal that is made elsewhere meanwhile.
    """
    with store.transaction():
        _add_choice(store, rows.save(store, replace(_fresh(store, project), local_only=True)))


def withdraw(store: Store, project: Project) -> None:
    """Undo, on all the account's machines, each choice that is known here to name a project."""
    with store.transaction():
        project = _fresh(store, project)
        found = hashes.covering(store, project, account_choices.in_force(store, LocalOnly))
        account_choices.withdraw(store, found)
        _release(store, project)
        _release_all(store, found)


def take(store: Store, received: list[LocalOnly]) -> None:
    """Apply choices from the service."""
    with outbox.muted(store, False):
        publish(store)  # first, or a flag that was set here would pass for the effect of theirs
    before = account_choices.in_force(store, LocalOnly)
    for choice in received:
        account_choices.put(store, choice)
    after = {choice.id for choice in account_choices.in_force(store, LocalOnly)}
    with outbox.muted(store, False):
        _release_all(store, [choice for choice in before if choice.id not in after])
        enforce(store)


def enforce(store: Store, condition: str = "TRUE", *values: object) -> None:
    """Make the projects that a choice names local-only here."""
    if not (in_force := account_choices.in_force(store, LocalOnly)):
        return
    for project in rows.select(store, f"NOT local_only AND {condition}", *values):
        if hashes.covering(store, project, in_force):
            _flag(store, project)


def enforce_on_copies(store: Store) -> None:
    """Make copies of another machine's local-only repository, which has no remote, local-only too.

    A copy gets a choice of its own, since unrelated repositories may share a commit. This runs git.
    """
    in_force = [choice for choice in account_choices.in_force(store, LocalOnly) if choice.commits]
    for project in rows.select(store, "local_only") if in_force else ():
        if places.folders_here(store, project):  # `inheritance` sees to its copies
            own = hashes.covering(store, project, in_force)
            in_force = [choice for choice in in_force if choice not in own]
    if not (wanted := {commit for choice in in_force for commit in choice.commits}):
        return
    for project in rows.select(store, "NOT local_only"):
        # One that is uploaded and has a remote may be the upstream of a private fork.
        is_synced = store.value("SELECT is_synced FROM projects WHERE id = ?", project.id)
        if (is_synced and rows.remotes(project)) or store.get(_RELEASED + project.id):
            continue
        if wanted & hashes.of_commits(inheritance.find_commits(store, project)):
            _flag(store, project)


def publish(store: Store, foreign: Collection[str] = ()) -> None:
    """Give each local-only project a choice that holds all its hashes.

    A flag may date from 0.1.0, an import or an enclosing project. The `foreign` choices are another
    account's, so they are not uploaded and do not count.
    """

    def is_published(project: Project) -> bool:
        found = hashes.covering(store, project, own)
        return bool(found) and all(_extended(store, project, c) == c for c in found)

    def in_force() -> list[LocalOnly]:
        found = account_choices.in_force(store, LocalOnly)
        return [choice for choice in found if choice.id not in foreign]

    own = in_force()
    if all(map(is_published, rows.select(store, "local_only"))):
        return
    with store.transaction():
        for project in rows.select(store, "local_only"):
            if not (found := hashes.covering(store, project, in_force())):
                _add_choice(store, project)
            for choice in found:
                account_choices.put(store, _extended(store, project, choice))


def _fresh(store: Store, project: Project) -> Project:
    return rows.get(store, merges.survivor(store, project.id)) or project


def _add_choice(store: Store, project: Project) -> None:
    account_choices.put(store, _extended(store, project, LocalOnly(id=new_id())))


def _extended(store: Store, project: Project, choice: LocalOnly) -> LocalOnly:
    """Return a choice with all of a project's hashes. Commits stand in for a missing remote."""
    commits = [] if rows.remotes(project) else inheritance.noted_commits(store, project)
    return replace(
        choice,
        projects=sorted({*choice.projects, *hashes.published(store, project)}),
        commits=sorted({*choice.commits, *hashes.of_commits(commits)}),
    )


def _flag(store: Store, project: Project) -> None:
    with store.transaction():
        store.run("UPDATE projects SET local_only = 1 WHERE id = ?", project.id)
        outbox.drop_project(store, project.id)
        inheritance.cover_nested(store)


def _release_all(store: Store, withdrawn: list[LocalOnly]) -> None:
    """Release the projects that only these choices kept local."""
    in_force = account_choices.in_force(store, LocalOnly)
    for project in rows.select(store, "local_only"):
        was_chosen = hashes.covering(store, project, withdrawn)
        if was_chosen and not hashes.covering(store, project, in_force):
            _release(store, project)


def _release(store: Store, project: Project) -> None:
    update = "UPDATE projects SET local_only = 0 WHERE id = ? AND local_only"
    if store.run(update, project.id).rowcount:
        store.set(_RELEASED + project.id, True)
        outbox.add_history(store, project.id)
        outbox.accept(store)
