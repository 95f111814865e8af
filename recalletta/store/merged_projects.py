"""The `merges` table, which records the projects that were merged into others."""

import msgspec
from msgspec.structs import replace

from recalletta import sync_conflicts
from recalletta.model import Project
from recalletta.store.database import Store


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Project]:
    """Return the merged projects that match an SQL condition, in the order of their merges."""
    bodies = store.column(f"SELECT body FROM merges WHERE {condition} ORDER BY pk", *values)
    return [msgspec.json.decode(body, type=Project) for body in bodies]


def get(store: Store, project: str) -> Project | None:
    """Return the merged project with this id, or None if no such project was merged."""
    return next(iter(select(store, "id = ?", project)), None)


def get_target(store: Store, project: str) -> str | None:
    """Return the id of the project that this one was directly merged into, or None."""
    found: str | None = store.value("SELECT target FROM merges WHERE id = ?", project)
    return found


def survivor_id(store: Store, project: str) -> str:
    """Return the id that a project has after all merges, which is its own if it was never merged."""
    return sync_conflicts.surviving_project(project, lambda other: get_target(store, other))


def save(store: Store, project: Project) -> None:
    """Save a merged project's record, without its aliases and `local_only`, which pass to the
    survivor.
    """
    body = msgspec.json.encode(replace(project, aliases=[], local_only=False))
    store.run(
        """INSERT INTO merges (id, target, body) VALUES (?1, ?2, ?3)
        ON CONFLICT (id) DO UPDATE SET (target, body) = (?2, ?3)""",
        project.id,
        project.merged_into,
        body,
    )
