"""The upsert for projects from other machines and exports, which also merges those that turn out to
be one.
"""

from msgspec.structs import replace

from recalletta import sync_conflicts
from recalletta.model import Project, stable_id
from recalletta.store import erasure, merged_projects, outbox
from recalletta.store.database import Store
from recalletta.store.projects import local_only, merge_projects, project_table
from recalletta.store.projects.remote_aliases import EXPECTED_PREFIX, REMOTE_PREFIX


def upsert_project(store: Store, remote: Project, *, is_pulled: bool) -> set[str]:
    """Merge a redacted project from the service (`is_pulled`) or an export into the store, and
    merge any projects that share a remote with it.

    It becomes local-only if the export or a choice of the account says so. A changed project is
    queued for upload unless the outbox is muted. A pulled change to a local-only project is
    declined. Return the ids for which deferred changes may now be applied.
    """
    aliases = [alias for alias in remote.aliases if "[REDACTED:" not in alias]  # they match nothing
    # Only an export sets `local_only` directly. The service sends a privacy choice instead.
    wants_local_only = remote.local_only and not is_pulled
    remote = replace(remote, aliases=aliases, local_only=False)
    stored = project_table.get_as_change(store, remote.id)
    result = sync_conflicts.merge_changes(stored and replace(stored, local_only=False), remote)
    if is_pulled and stored and stored.local_only and result.merged_into == stored.merged_into:
        outbox.record_declined(store, stored.id)
        return set()
    _save_rows(store, result)
    if stored and sync_conflicts.removes_text(stored, result):
        erasure.schedule_purge(store, was_indexed=False)
    targets = {p.merged_into for p in (stored, remote) if p and p.merged_into}
    for target in targets:
        # A placeholder, which the real change outranks.
        if not project_table.get_as_change(store, target):
            project_table.upsert(store, Project(id=target, name=result.name))
    merge_projects.apply_merges(store)
    for target in targets:  # two machines merged it into different projects, so these are one too
        _merge_pair(store, target, remote.id, None)
    for alias in aliases:
        _add_alias(store, remote.id, alias, by_path=not (is_pulled or stored))
    _merge_expected_with_clones(store)
    root = merged_projects.survivor_id(store, remote.id)
    if is_pulled:
        store.run("UPDATE projects SET is_synced = 1 WHERE id = ?", root)
    if wants_local_only and (project := project_table.get(store, root)):
        project_table.save(store, replace(project, local_only=True))
    local_only.flag_chosen(store, "id = ?", root)
    project_table.assign_unique_names(store)
    if not stored or replace(stored, local_only=False) != result:
        outbox.add_project(store, root, merged_too=True)
    return {remote.id, *targets}


def _save_rows(store: Store, project: Project) -> None:
    """Save a project's merge record and its row, as far as it has them, leaving its aliases and
    `local_only` alone.
    """
    if project.merged_into:
        merged_projects.save(store, project)
    if (here := project_table.get(store, project.id)) or not project.merged_into:
        project_table.upsert(
            store, replace(project, aliases=[], local_only=bool(here and here.local_only))
        )


def _add_alias(store: Store, project: str, alias: str, *, by_path: bool) -> None:
    """Give a project an alias, or if another project has that alias, merge the two.

    A shared remote always merges them. A shared folder does so only with `by_path`, for an import,
    since a folder may have changed hands.
    """
    root = merged_projects.survivor_id(store, project)
    holder = store.value("SELECT project FROM aliases WHERE alias = ?", alias)
    if holder is None:
        if root == project or not alias.startswith(EXPECTED_PREFIX):
            store.run("INSERT INTO aliases VALUES (?, ?)", alias, root)
    elif alias.startswith(REMOTE_PREFIX):
        _merge_pair(store, root, holder, stable_id("project", alias))
    elif by_path:
        _merge_pair(store, root, holder, holder)


def _merge_expected_with_clones(store: Store) -> None:
    """Merge each project that was only named as `owner/repo` with that repository's clone from any
    machine.
    """
    for alias, project in store.rows(
        "SELECT * FROM aliases WHERE alias GLOB ?", f"{EXPECTED_PREFIX}*"
    ):
        name = alias.removeprefix(EXPECTED_PREFIX)
        for remote, holder in store.rows(
            "SELECT * FROM aliases WHERE alias GLOB ?", f"{REMOTE_PREFIX}*"
        ):
            fits = name in (remote.removeprefix(REMOTE_PREFIX), remote.partition("/")[2])
            if fits and not project_table.is_share_only(store, holder):
                _merge_pair(store, project, holder, holder)
                break


def _merge_pair(store: Store, one: str, other: str, preferred: str | None) -> None:
    """Merge two projects and queue the merge for upload, unless they are one already.

    The `preferred` id survives if it is one of the two, and otherwise the lower, so that every
    machine picks the same survivor.
    """
    ids = sorted(
        {merged_projects.survivor_id(store, p) for p in (one, other)},
        key=lambda p: (p != preferred, p),
    )
    if len(ids) > 1:
        with outbox.muted(store, False):
            merge_projects.record_merge(store, ids[1], ids[0])
