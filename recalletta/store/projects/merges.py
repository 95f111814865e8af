"""What is left of projects that were merged into others."""

import msgspec
from msgspec.structs import replace

from recalletta import merge
from recalletta.model import Project
from recalletta.store.database import Store


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Project]:
    bodies = store.column(f"SELECT body FROM merges WHERE {condition} ORDER BY pk", *values)
    return [msgspec.json.decode(body, type=Project) for body in bodies]


def get(store: Store, project: str) -> Project | None:
    return next(iter(select(store, "id = ?", project)), None)


def target(store: Store, project: str) -> str | None:
    found: str | None = store.value("SELECT target FROM merges WHERE id = ?", project)
    return found


def survivor(store: Store, project: str) -> str:
    """The project that stands for this id, which is mostly that very one."""
    return merge.survivor(project, lambda other: target(store, other))


def put(store: Store, project: Project) -> None:
    """Its aliases and its wish to stay local have gone to the survivor."""
    body = msgspec.json.encode(replace(project, aliases=[], local_only=False))
    store.run(
        """INSERT INTO merges (id, target, body) VALUES (?1, ?2, ?3)
        ON CONFLICT (id) DO UPDATE SET (target, body) = (?2, ?3)""",
        *(project.id, project.merged_into, body),
    )
