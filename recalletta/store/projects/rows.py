"""Project rows and their aliases, and what the user has set for them."""

from collections.abc import Sequence

from msgspec.structs import replace

from recalletta import merge as recalletta_merge
from recalletta.model import LocalOnly, Project
from recalletta.store import kb, outbox, sessions, unique_names
from recalletta.store.database import Store, placeholders
from recalletta.store.privacy import account_choices
from recalletta.store.projects import hashes, merges
from recalletta.store.projects.hashes import EXPECTED as EXPECTED
from recalletta.store.projects.hashes import REMOTE as REMOTE

# Where else a project's id is kept. Sessions and entries need more than a new id to be moved.
REFERRING = (("rules", "project"), ("tasks", "project"), ("shares", "project"))


def get(store: Store, project: str) -> Project | None:
    return next(iter(select(store, "id = ?", project)), None)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Project]:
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


def names(store: Store) -> dict[str, str]:
    return dict(store.rows("SELECT id, name FROM projects"))


def by_alias(store: Store, aliases: Sequence[str]) -> Project | None:
    query = f"SELECT alias, project FROM aliases WHERE alias IN ({placeholders(aliases)})"
    found = dict(store.rows(query, *aliases))
    return next((get(store, found[alias]) for alias in aliases if alias in found), None)


def remotes(project: Project) -> list[str]:
    return [alias.removeprefix(REMOTE) for alias in project.aliases if alias.startswith(REMOTE)]


def is_private(store: Store, project: str) -> bool:
    return bool((found := get(store, project)) and found.is_private)


def is_borrowed(store: Store, project: str) -> bool:
    """Whether it is only here to hold what a teammate shares."""
    return bool(
        store.value(
            f"""SELECT 1 FROM projects WHERE id = ?1 AND id IN (SELECT project FROM shares)
            AND NOT (local_only OR isolated OR is_synced)
            AND NOT EXISTS (SELECT 1 FROM aliases WHERE project = ?1 AND alias NOT GLOB ?2)
            AND NOT EXISTS (SELECT 1 FROM sessions WHERE project = ?1 AND {sessions.OWN})
            AND NOT EXISTS (SELECT 1 FROM entries WHERE ifnull(project, '') = ?1 AND {kb.OWN})
            AND NOT EXISTS (SELECT 1 FROM rules WHERE project = ?1)""",
            *(project, f"{REMOTE}*"),
        )
    )


def borrowed(store: Store) -> set[str]:
    return {p for p in store.column("SELECT DISTINCT project FROM shares") if is_borrowed(store, p)}


def travelling(store: Store, project: str) -> Project | None:
    """A project, merged or not, as a change: by the name it was given, which others may share."""
    if not (found := get(store, project)):
        return merges.get(store, project)
    called = store.value("SELECT called FROM projects WHERE id = ?", project)
    return replace(found, name=called, merged_into=merges.target(store, project))


def save(store: Store, project: Project) -> Project:
    """Store what the user or a folder says of a project, and queue or withdraw uploads to match.

    It never ends `local_only`, which only `local_only.withdraw` does.
    """
    with store.transaction():
        if (root := merges.survivor(store, project.id)) != project.id:  # its id was derived anew
            project = replace(_found(get(store, root)), aliases=project.aliases)
        shown, before = get(store, project.id), travelling(store, project.id)
        new = before or replace(project, revision=0, isolated=False, isolation_revision=0)
        if not shown or shown.name != project.name:
            holder = store.value("SELECT id FROM projects WHERE name = ?", project.name)
            is_taken = holder and not is_borrowed(store, holder)
            name = _marked(project.name, project.id[:6]) if is_taken else project.name
            new = replace(new, name=name, revision=new.revision + 2)  # a merge takes one step
        if new.isolated != project.isolated:
            flagged = new.isolation_revision + 1
            new = replace(new, isolated=project.isolated, isolation_revision=flagged)
        is_chosen = bool(
            hashes.covering(store, project, account_choices.in_force(store, LocalOnly))
        )
        is_local = project.local_only or is_chosen or bool(shown and shown.local_only)
        put(store, replace(new, aliases=project.aliases, local_only=is_local))
        settle_names(store)
        if is_local:
            outbox.drop_project(store, project.id)
        else:
            outbox.add_project(store, project.id)
        return _found(get(store, project.id))


def put(store: Store, project: Project) -> None:
    """Store a change as it is. `settle_names` must follow."""
    store.run(
        """INSERT INTO projects (id, name, called, local_only, isolated, revision, isolation_revision)
        VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE
        SET (called, local_only, isolated, revision, isolation_revision) = (?2, ?3, ?4, ?5, ?6)""",
        *(project.id, project.name, project.local_only, project.isolated),
        *(project.revision, project.isolation_revision),
    )
    for alias in project.aliases:
        store.run("INSERT OR REPLACE INTO aliases VALUES (?, ?)", alias, project.id)


def settle_names(store: Store) -> None:
    """Show each project by the name that it was given, or by that name with part of its id."""
    shown, called = names(store), dict(store.rows("SELECT id, called FROM projects"))
    settled = unique_names.settle(called, _marked, yielding=borrowed(store))
    moved = [(name, project) for project, name in settled.items() if name != shown[project]]
    store.db.executemany("UPDATE projects SET name = char(10) || id WHERE id = ?2", moved)
    store.db.executemany("UPDATE projects SET name = ? WHERE id = ?", moved)


def redact_again(store: Store, redact: recalletta_merge.Redact) -> int:
    """Bring names and other machines' folders up to a redactor. Returns how many changed.

    Remotes and this machine's folders stay, since a project is found by them.
    """
    changed = 0
    for project, called in store.rows("SELECT id, called FROM projects"):
        if (clean := redact(called)) != called:
            store.run("UPDATE projects SET called = ? WHERE id = ?", clean, project)
            outbox.add(store, "project", "id = ?", project)
            changed += 1
    for merged in merges.select(store):
        if (clean := redact(merged.name)) != merged.name:
            merges.put(store, replace(merged, name=clean))
            outbox.add(store, "merge", "id = ?", merged.id)
            changed += 1
    for alias in store.column("SELECT alias FROM aliases"):
        is_needed = alias.startswith((REMOTE, EXPECTED)) or alias.split(":")[1:2] == [store.machine]
        if not is_needed and redact(alias) != alias:
            changed += store.run("DELETE FROM aliases WHERE alias = ?", alias).rowcount
    settle_names(store)
    return changed


def _marked(name: str, mark: str) -> str:
    return f"{name}-{mark}"


def _found(project: Project | None) -> Project:
    assert project
    return project


def merge(store: Store, source: Project, target: Project) -> Project:
    """Make two projects one, which is as private as either was, and upload what that moves."""
    with store.transaction():
        if not travelling(store, target.id):  # it is new, and may take the source's name
            put(store, replace(target, revision=2, isolation_revision=int(target.isolated)))
        target = _found(get(store, merges.survivor(store, target.id)))
        if target.id == source.id:
            return target
        kept, gone = _found(travelling(store, target.id)), _found(travelling(store, source.id))
        if recalletta_merge.merged(kept, gone).name != kept.name:
            put(store, replace(kept, revision=gone.revision + 1))
        if source.local_only:
            save(store, replace(target, local_only=True))
        for session in sessions.select(store, "project = ?", source.id):
            sessions.save(store, replace(session, project=target.id))
        kb.move_all(store, source.id, target.id)
        moved = store.column("SELECT id FROM rules WHERE project = ?", source.id)
        merged = join(store, source.id, target.id)
        for rule in moved:
            store.run("UPDATE rules SET revision = revision + 1 WHERE id = ?", rule)
            outbox.add(store, "rule", "id = ?", rule)
    return merged


def join(store: Store, source: str, target: str) -> Project:
    """Record that two projects are one, for all machines. Returns what stands for both."""
    gone, kept = _found(travelling(store, source)), _found(travelling(store, target))
    if gone.isolated != kept.isolated:
        flagged = max(gone.isolation_revision, kept.isolation_revision) + 1
        put(store, kept := replace(kept, isolated=True, isolation_revision=flagged))
    if gone.merged_into and gone.merged_into < target:
        gone, kept = kept, gone  # it stands for a ring, and of two `merged_into` the lower stays
    merges.put(store, replace(gone, merged_into=kept.id))
    follow_merges(store)
    settle_names(store)
    outbox.add_project(store, kept.id, merged_too=True)
    return _found(get(store, kept.id))


def follow_merges(store: Store) -> None:
    """Move all that merged projects hold to their survivors, as every machine does by itself.

    Name and isolation are the latest of any of them, so it does not matter which one survives.
    """
    for merged in merges.select(store):
        root = _found(travelling(store, merges.survivor(store, merged.id)))
        result = recalletta_merge.merged(
            root, replace(merged, id=root.id, merged_into=root.merged_into)
        )
        # It has no row if it was taken for merged, until that proved to be a ring.
        if result != root or not get(store, root.id):
            put(store, replace(result, aliases=[], local_only=root.local_only))
    _empty_merged(store)


def _empty_merged(store: Store) -> None:
    for source in select(store, "id IN (SELECT id FROM merges)"):
        if (root := merges.survivor(store, source.id)) == source.id:
            continue
        store.run(
            """UPDATE projects SET (local_only, is_synced) = (
                SELECT max(local_only), max(is_synced) FROM projects WHERE id IN (?1, ?2)
            ) WHERE id = ?1""",
            *(root, source.id),
        )
        store.run("DELETE FROM projects WHERE id = ?", source.id)
        store.run(
            "DELETE FROM aliases WHERE project = ? AND alias GLOB ?", source.id, f"{EXPECTED}*"
        )
        store.run(
            "INSERT OR IGNORE INTO unsettled SELECT id FROM rules WHERE project = ?", source.id
        )
        for table, column in (*REFERRING, ("aliases", "project")):
            store.run(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", root, source.id)
        unplaced = "UPDATE entries SET project = ?, path = id, folded = id WHERE project = ?"
        store.run(unplaced, root, source.id)
        kb.settle_paths(store, root)
        with outbox.muted(store):
            for session in sessions.select(store, "project = ?", source.id):
                sessions.put(store, replace(session, project=root))
        if _found(get(store, root)).local_only:
            outbox.drop_project(store, root)


def scope(store: Store, chosen: Project | None, current: Project | None) -> sessions.Scope:
    """One project if it was chosen; else all but the isolated ones that the user is not in."""
    if chosen:
        return sessions.Scope(project=chosen.id)
    isolated = store.column("SELECT id FROM projects WHERE isolated")
    return sessions.Scope(hidden=tuple(p for p in isolated if not (current and p == current.id)))
