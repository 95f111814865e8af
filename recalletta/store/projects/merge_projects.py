"""The merge of two projects into one, whether the user asked for it or another machine made it."""

from msgspec.structs import replace

from recalletta.model import Project
from recalletta.store import kb, merged_projects, outbox, sessions
from recalletta.store.database import Store
from recalletta.store.projects import project_table
from recalletta.store.projects.remote_aliases import EXPECTED_PREFIX
from recalletta.sync_conflicts import merge_changes

# The other tables and columns that hold a project's id, apart from sessions and entries, which
# need more than a new id to be moved.
REFERRING_COLUMNS = (("rules", "project"), ("tasks", "project"), ("shares", "project"))


def merge(store: Store, source: Project, target: Project) -> Project:
    """Move everything of `source` into `target`, queue the moved data for upload, and return the
    merged project.

    The result is as private as either project was.
    """
    with store.transaction():
        # A new target is stored as it is, so that it can have the source's name.
        if not project_table.get_as_change(store, target.id):
            project_table.upsert(
                store, replace(target, revision=2, isolation_revision=int(target.isolated))
            )
        target = project_table.require(store, merged_projects.survivor_id(store, target.id))
        if target.id == source.id:
            return target
        target_change = _require_change(store, target.id)
        source_change = _require_change(store, source.id)
        if merge_changes(target_change, source_change).name != target_change.name:
            project_table.upsert(store, replace(target_change, revision=source_change.revision + 1))
        if source.local_only:
            project_table.save(store, replace(target, local_only=True))
        for session in sessions.select(store, "project = ?", source.id):
            sessions.save(store, replace(session, project=target.id))
        kb.move_all(store, source.id, target.id)
        moved = store.column("SELECT id FROM rules WHERE project = ?", source.id)
        survivor = record_merge(store, source.id, target.id)
        for rule in moved:
            store.run("UPDATE rules SET revision = revision + 1 WHERE id = ?", rule)
            outbox.add_rows(store, "rule", "id = ?", rule)
    return survivor


def record_merge(store: Store, source: str, target: str) -> Project:
    """Record that the project `source` is merged into `target`, move its contents, queue the merge
    for upload, and return the survivor.

    The survivor is isolated if either was. In a cycle of merges it may be `source`.
    """
    absorbed = _require_change(store, source)
    survivor = _require_change(store, target)
    if absorbed.isolated != survivor.isolated:
        revision = max(absorbed.isolation_revision, survivor.isolation_revision) + 1
        survivor = replace(survivor, isolated=True, isolation_revision=revision)
        project_table.upsert(store, survivor)
    if absorbed.merged_into and absorbed.merged_into < target:
        # The source survives a cycle of merges, and of two `merged_into` values the lower wins.
        absorbed, survivor = survivor, absorbed
    merged_projects.save(store, replace(absorbed, merged_into=survivor.id))
    apply_merges(store)
    project_table.assign_unique_names(store)
    outbox.add_project(store, survivor.id, merged_too=True)
    return project_table.require(store, survivor.id)


def apply_merges(store: Store) -> None:
    """Move the contents of all merged projects to their survivors, as every machine does by itself.

    A survivor gets the latest name and isolation of any of them, so it does not matter which
    survives.
    """
    for source in merged_projects.select(store):
        root = _require_change(store, merged_projects.survivor_id(store, source.id))
        result = merge_changes(root, replace(source, id=root.id, merged_into=root.merged_into))
        # The survivor has no row if it counted as merged until the merges turned out to be a cycle.
        if result != root or not project_table.get(store, root.id):
            project_table.upsert(store, replace(result, aliases=[], local_only=root.local_only))
    _move_merged_contents(store)


def _move_merged_contents(store: Store) -> None:
    """Delete each merged project's row, and move its sessions, rules, entries, tasks, shares and
    aliases to its survivor.

    If either was local-only the survivor is, and its queued uploads are removed. Moved rules are
    marked for a conflict check.
    """
    for source in project_table.select(store, "id IN (SELECT id FROM merges)"):
        if (root := merged_projects.survivor_id(store, source.id)) == source.id:
            continue
        store.run(
            """UPDATE projects SET (local_only, is_synced) = (
                SELECT max(local_only), max(is_synced) FROM projects WHERE id IN (?1, ?2)
            ) WHERE id = ?1""",
            root,
            source.id,
        )
        store.run("DELETE FROM projects WHERE id = ?", source.id)
        store.run(
            "DELETE FROM aliases WHERE project = ? AND alias GLOB ?",
            source.id,
            f"{EXPECTED_PREFIX}*",
        )
        store.run(
            "INSERT OR IGNORE INTO unsettled SELECT id FROM rules WHERE project = ?", source.id
        )
        for table, column in (*REFERRING_COLUMNS, ("aliases", "project")):
            store.run(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", root, source.id)
        unplaced = "UPDATE entries SET project = ?, path = id, folded = id WHERE project = ?"
        store.run(unplaced, root, source.id)
        kb.assign_unique_paths(store, root)
        with outbox.muted(store):
            for session in sessions.select(store, "project = ?", source.id):
                sessions.upsert(store, replace(session, project=root))
        if project_table.require(store, root).local_only:
            outbox.remove_project(store, root)


def _require_change(store: Store, project: str) -> Project:
    """Return the synced form of a project that must be known, as a row or as a merge."""
    found = project_table.get_as_change(store, project)
    assert found
    return found
