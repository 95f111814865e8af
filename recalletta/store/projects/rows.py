"""Project rows and their aliases, and what the user has set for them."""

from collections.abc import Sequence

from msgspec.structs import replace

from recalletta import times
from recalletta.model import Project
from recalletta.store import kb, outbox, sessions
from recalletta.store.database import Store, placeholders

REMOTE = "remote:"
EXPECTED = "expected:"  # an `owner/repo` that the user has named, on a host that is not known yet
# Where else a project's id is kept. Sessions and entries need more than a new id to be moved.
REFERRING = (("rules", "project"), ("tasks", "project"), ("shares", "project"))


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


def by_alias(store: Store, aliases: Sequence[str]) -> Project | None:
    query = f"SELECT alias, project FROM aliases WHERE alias IN ({placeholders(aliases)})"
    found = dict(store.rows(query, *aliases))
    return next((get(store, found[alias]) for alias in aliases if alias in found), None)


def remotes(project: Project) -> list[str]:
    return [alias.removeprefix(REMOTE) for alias in project.aliases if alias.startswith(REMOTE)]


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


def scope(store: Store, chosen: Project | None, current: Project | None) -> sessions.Scope:
    """One project if it was chosen; else all but the isolated ones that the user is not in."""
    if chosen:
        return sessions.Scope(project=chosen.id)
    isolated = store.column("SELECT id FROM projects WHERE isolated")
    return sessions.Scope(hidden=tuple(p for p in isolated if not (current and p == current.id)))
