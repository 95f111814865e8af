"""Keeping each project's `local_only` flag in line with the account's choices."""

from collections.abc import Collection

from msgspec.structs import replace

from recalletta.model import LocalOnly, Project, new_id
from recalletta.store import choices, merges, outbox
from recalletta.store.database import Store
from recalletta.store.projects import hashes, places, rows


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
        found = hashes.covering(store, project, choices.in_force(store, LocalOnly))
        choices.withdraw(store, found)
        _release(store, project)
        _release_all(store, found)


def take(store: Store, received: list[LocalOnly]) -> None:
    """Apply choices from the service."""
    with outbox.muted(store, False):
        publish(store)  # first, or a flag that was set here would pass for the effect of theirs
    before = choices.in_force(store, LocalOnly)
    for choice in received:
        choices.put(store, choice)
    after = {choice.id for choice in choices.in_force(store, LocalOnly)}
    with outbox.muted(store, False):
        _release_all(store, [choice for choice in before if choice.id not in after])
        enforce(store)


def enforce(store: Store, condition: str = "TRUE", *values: object) -> None:
    """Make the projects that a choice names local-only here."""
    if not (in_force := choices.in_force(store, LocalOnly)):
        return
    for project in rows.select(store, f"NOT local_only AND {condition}", *values):
        if hashes.covering(store, project, in_force):
            with store.transaction():
                _flag(store, project)
                _flag_nested(store, project)


def publish(store: Store, foreign: Collection[str] = ()) -> None:
    """Give each local-only project a choice that holds all its hashes.

    A flag may date from 0.1.0, an import or an enclosing project. The `foreign` choices are another
    account's, so they are not uploaded and do not count.
    """

    def is_published(project: Project) -> bool:
        found = hashes.covering(store, project, own)
        return bool(found) and all(hashes.published(store, project) <= {*c.projects} for c in found)

    def in_force() -> list[LocalOnly]:
        found = choices.in_force(store, LocalOnly)
        return [choice for choice in found if choice.id not in foreign]

    own = in_force()
    if all(map(is_published, rows.select(store, "local_only"))):
        return
    with store.transaction():
        for project in rows.select(store, "local_only"):
            if not (found := hashes.covering(store, project, in_force())):
                _add_choice(store, project)
            for choice in found:
                added = sorted(hashes.published(store, project))
                choices.put(store, replace(choice, projects=added))


def _fresh(store: Store, project: Project) -> Project:
    return rows.get(store, merges.survivor(store, project.id)) or project


def _add_choice(store: Store, project: Project) -> None:
    choices.put(store, LocalOnly(id=new_id(), projects=sorted(hashes.published(store, project))))


def _flag(store: Store, project: Project) -> None:
    store.run("UPDATE projects SET local_only = 1 WHERE id = ?", project.id)
    outbox.drop_project(store, project.id)


def _flag_nested(store: Store, project: Project) -> None:
    """Flag the new projects inside one, which would have inherited a choice that came in time."""
    nested = places.shared_below(store, project)
    for other in sorted(nested, key=lambda other: places.folders_here(store, other)):
        is_new = not store.value("SELECT is_synced FROM projects WHERE id = ?", other.id)
        folders = places.folders_here(store, other)
        above = (places.enclosing(store, places.Place(f, f, None, None)) for f in folders)
        if is_new and any(outer and outer.local_only for outer in above):
            _flag(store, other)


def _release_all(store: Store, withdrawn: list[LocalOnly]) -> None:
    """Release the projects that only these choices kept local."""
    in_force = choices.in_force(store, LocalOnly)
    for project in rows.select(store, "local_only"):
        was_chosen = hashes.covering(store, project, withdrawn)
        if was_chosen and not hashes.covering(store, project, in_force):
            _release(store, project)


def _release(store: Store, project: Project) -> None:
    update = "UPDATE projects SET local_only = 0 WHERE id = ? AND local_only"
    if store.run(update, project.id).rowcount:
        outbox.add_history(store, project.id)
        outbox.accept(store)
