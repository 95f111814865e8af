"""The `projects` and `aliases` tables: reading and saving projects.

An alias is a remote or a folder by which a project is found.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from recalletta.change_redaction import Redact
from recalletta.model import LocalOnly, Project
from recalletta.store import kb, merged_projects, outbox, sessions, unique_names
from recalletta.store.database import Store, placeholders
from recalletta.store.privacy import account_choices
from recalletta.store.projects import local_only_hashes
from recalletta.store.projects.remote_aliases import EXPECTED_PREFIX, REMOTE_PREFIX


def get(store: Store, project: str) -> Project | None:
    """Return the project with this id, or None."""
    return next(iter(select(store, "id = ?", project)), None)


def require(store: Store, project: str) -> Project:
    """Return the project with this id, which must exist."""
    found = get(store, project)
    assert found
    return found


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Project]:
    """Return the projects that match an SQL condition, ordered by name."""
    columns = "id, name, local_only, isolated, revision, isolation_revision"
    return [
        Project(
            id=project,
            name=name,
            aliases=store.column("SELECT alias FROM aliases WHERE project = ?", project),
            local_only=bool(local_only),
            isolated=bool(isolated),
            revision=revision,
            isolation_revision=isolation_revision,
        )
        for project, name, local_only, isolated, revision, isolation_revision in store.rows(
            f"SELECT {columns} FROM projects WHERE {condition} ORDER BY name", *values
        )
    ]


def list_private(store: Store) -> list[Project]:
    """Return the projects that are local-only or isolated, ordered by name."""
    return select(store, "local_only OR isolated")


def has_isolated(store: Store) -> bool:
    """Return whether any project is isolated."""
    return bool(select(store, "isolated"))


def names_by_id(store: Store) -> dict[str, str]:
    """Return the displayed name of each project, by its id."""
    return dict(store.rows("SELECT id, name FROM projects"))


def get_by_alias(store: Store, aliases: Sequence[str]) -> Project | None:
    """Return the project of the first of these aliases that is known, or None."""
    query = f"SELECT alias, project FROM aliases WHERE alias IN ({placeholders(aliases)})"
    found = dict(store.rows(query, *aliases))
    return next((get(store, found[alias]) for alias in aliases if alias in found), None)


def is_private(store: Store, project: str) -> bool:
    """Return whether the project with this id is local-only or isolated."""
    return bool((found := get(store, project)) and found.is_private)


def is_share_only(store: Store, project: str) -> bool:
    """Return whether a project exists only to hold a teammate's share, and has nothing of the
    user's.
    """
    return bool(
        store.value(
            f"""SELECT 1 FROM projects WHERE id = ?1 AND id IN (SELECT project FROM shares)
            AND NOT (local_only OR isolated OR is_synced)
            AND NOT EXISTS (SELECT 1 FROM aliases WHERE project = ?1 AND alias NOT GLOB ?2)
            AND NOT EXISTS (SELECT 1 FROM sessions WHERE project = ?1 AND {sessions.IS_OWN})
            AND NOT EXISTS (SELECT 1 FROM entries WHERE ifnull(project, '') = ?1 AND {kb.OWN})
            AND NOT EXISTS (SELECT 1 FROM rules WHERE project = ?1)""",
            project,
            f"{REMOTE_PREFIX}*",
        )
    )


def share_only_ids(store: Store) -> set[str]:
    """Return the ids of the projects that exist only to hold teammates' shares."""
    return {
        p for p in store.column("SELECT DISTINCT project FROM shares") if is_share_only(store, p)
    }


def get_as_change(store: Store, project: str) -> Project | None:
    """Return a project, even a merged one, as it is synced, or None if it is unknown.

    It has the name that it was given, which other projects may have too, not its unique displayed
    name.
    """
    if not (found := get(store, project)):
        return merged_projects.get(store, project)
    called = store.value("SELECT called FROM projects WHERE id = ?", project)
    return replace(found, name=called, merged_into=merged_projects.get_target(store, project))


def save(store: Store, project: Project) -> Project:
    """Store a change that was made to a project on this machine, and return the stored project.

    A name that is taken gets a suffix. The project is queued for upload or, if it is local-only,
    its queued uploads are removed. This sets `local_only` if a choice of the account names the
    project, and never clears it: only `local_only.withdraw` does.
    """
    with store.transaction():
        # A merged project's id may have been derived again from its folder or remote.
        if (root := merged_projects.survivor_id(store, project.id)) != project.id:
            project = replace(require(store, root), aliases=project.aliases)
        shown = get(store, project.id)
        before = get_as_change(store, project.id)
        new = before or replace(project, revision=0, isolated=False, isolation_revision=0)
        if not shown or shown.name != project.name:
            holder = store.value("SELECT id FROM projects WHERE name = ?", project.name)
            is_taken = holder and not is_share_only(store, holder)
            name = _with_suffix(project.name, project.id[:6]) if is_taken else project.name
            new = replace(new, name=name, revision=new.revision + 2)  # a merge adds only 1
        if new.isolated != project.isolated:
            revision = new.isolation_revision + 1
            new = replace(new, isolated=project.isolated, isolation_revision=revision)
        is_chosen = bool(
            local_only_hashes.matching_choices(
                store, project, account_choices.list_active(store, LocalOnly)
            )
        )
        is_local = project.local_only or is_chosen or bool(shown and shown.local_only)
        upsert(store, replace(new, aliases=project.aliases, local_only=is_local))
        assign_unique_names(store)
        if is_local:
            outbox.remove_project(store, project.id)
        else:
            outbox.add_project(store, project.id)
        return require(store, project.id)


def upsert(store: Store, project: Project) -> None:
    """Insert or update a project and its aliases exactly as given. `assign_unique_names` must
    follow.
    """
    store.run(
        """INSERT INTO projects (id, name, called, local_only, isolated, revision, isolation_revision)
        VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE
        SET (called, local_only, isolated, revision, isolation_revision) = (?2, ?3, ?4, ?5, ?6)""",
        project.id,
        project.name,
        project.local_only,
        project.isolated,
        project.revision,
        project.isolation_revision,
    )
    for alias in project.aliases:
        store.run("INSERT OR REPLACE INTO aliases VALUES (?, ?)", alias, project.id)


def assign_unique_names(store: Store) -> None:
    """Give each project a unique displayed name: the one that it was given, with part of its id if
    that clashes.
    """
    shown = names_by_id(store)
    called = dict(store.rows("SELECT id, called FROM projects"))
    assigned = unique_names.assign(called, _with_suffix, last=share_only_ids(store))
    moved = [(name, project) for project, name in assigned.items() if name != shown[project]]
    # In two steps, since names are unique and two projects may swap theirs.
    store.db.executemany("UPDATE projects SET name = char(10) || id WHERE id = ?2", moved)
    store.db.executemany("UPDATE projects SET name = ? WHERE id = ?", moved)


def redact_names(store: Store, redact: Redact) -> int:
    """Redact project names and queue them for upload, and delete other machines' folder aliases
    that need redacting. Return how many changed.

    Remotes and this machine's folders stay, since projects are found by them.
    """
    changed = 0
    for project, called in store.rows("SELECT id, called FROM projects"):
        if (clean := redact(called)) != called:
            store.run("UPDATE projects SET called = ? WHERE id = ?", clean, project)
            outbox.add_rows(store, "project", "id = ?", project)
            changed += 1
    for source in merged_projects.select(store):
        if (clean := redact(source.name)) != source.name:
            merged_projects.save(store, replace(source, name=clean))
            outbox.add_rows(store, "merge", "id = ?", source.id)
            changed += 1
    for alias in store.column("SELECT alias FROM aliases"):
        is_needed = alias.startswith((REMOTE_PREFIX, EXPECTED_PREFIX)) or alias.split(":")[1:2] == [
            store.machine
        ]
        if not is_needed and redact(alias) != alias:
            changed += store.run("DELETE FROM aliases WHERE alias = ?", alias).rowcount
    assign_unique_names(store)
    return changed


def _with_suffix(name: str, suffix: str) -> str:
    """Return a project's name with a suffix that makes it unique."""
    return f"{name}-{suffix}"


def make_scope(store: Store, chosen: Project | None, current: Project | None) -> sessions.Scope:
    """Return the scope of the chosen project, or else of all projects but the isolated ones other
    than `current`.
    """
    if chosen:
        return sessions.Scope(project=chosen.id)
    isolated = store.column("SELECT id FROM projects WHERE isolated")
    return sessions.Scope(
        hidden_projects=tuple(p for p in isolated if not (current and p == current.id))
    )
